"""Small books and chats for the worldbook's tests."""

from greenroom.cards.macros import Macros
from greenroom.worldbook.activation import activate
from greenroom.worldbook.book import Book, Entry, LoreSettings
from greenroom.worldbook.index import BookIndex
from greenroom.worldbook.scan import Line, Scan


def entry(uid, *keys, **fields):
    return Entry(**{"uid": uid, "keys": keys, "content": "A fact.", "order": uid} | fields)


def shelf(*entries, **fields):
    return {"book": BookIndex(Book(name="Harbour", entries=entries, **fields))}


def scan(*texts, **fields):
    defaults = {
        "messages": [Line("Tobin", text) for text in texts],
        "message_count": len(texts),
        "macros": Macros("Ilse", "Tobin"),
        "budget": 1_000,
    }
    return Scan(**defaults | fields)


def play(books, *texts, settings=None, timers=None, **fields):
    return activate(books, scan(*texts, **fields), LoreSettings(**settings or {}), timers)


def uids(activation):
    return [fired.uid for fired in activation.fired]


def fired(books, *texts, **fields):
    return uids(play(books, *texts, **fields))


def causes(activation):
    return {dropped.uid: dropped.reason.cause for dropped in activation.dropped}
