"""The Actor's reply: tidied as it streams, and stored as it grows."""

import re
from dataclasses import replace

import sqlalchemy as sa

from greenroom.engine.opening import Opened
from greenroom.models.response import Delta
from greenroom.store import messages, tree, turns
from greenroom.store.chats import ChatRow
from greenroom.transcript.messages import MAX_MESSAGE_CHARACTERS, Message, NewMessage, Status

_NEEDS_NO_SPACE_BEFORE = re.compile(r"[\s.,;:!?…)\]}’”\u2e80-\uffef]")
_NEEDS_NO_SPACE_AFTER = re.compile(r"[\s(\[{‘“—\-\u2e80-\uffef]")


def labels(name: str) -> tuple[str, ...]:
    """The ways in which a model marks a line as somebody's."""
    return (f"{name}:", f"{name}：", f"**{name}:**", f"**{name}**:")


class Speech:
    """Collects a streamed answer. Models often open with a name label, which is no part of it."""

    def __init__(self, speaker: str, silent: str | None, follows: str = "") -> None:
        """Lines labelled as `silent` are not theirs to write. `follows` needs joining on to."""
        self._own = labels(speaker)
        self._foreign = labels(silent) if silent and silent != speaker else ()
        self._follows = follows
        self._opening: str | None = ""
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._raw: list[str] = []

    @property
    def stop(self) -> tuple[str, ...]:
        return tuple(f"\n{label}" for label in self._foreign)

    @property
    def text(self) -> str:
        return "".join(self._text).rstrip()

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning).strip()

    @property
    def raw(self) -> str:
        return "".join(self._raw)

    def add(self, delta: Delta) -> Delta:
        """Returns what the player may be shown of it."""
        self._reasoning.append(delta.reasoning)
        self._raw.append(delta.raw)
        if delta.restart:
            self._text, self._opening = [], ""
        if self._opening is not None:
            delta = replace(delta, text=self._past_label(self._opening + delta.text))
        self._text.append(delta.text)
        return delta

    def end(self) -> Delta:
        """Releases a short answer that only looked like the start of a label."""
        held, self._opening = self._opening or "", None
        text = "" if held.lstrip().startswith(self._own + self._foreign) else self._joining(held)
        self._text.append(text)
        return Delta(text=text)

    def _past_label(self, opening: str) -> str:
        self._opening, text = opening, opening.lstrip()
        if text.startswith(self._foreign):
            lines = [text.find(f"\n{label}") for label in self._own]
            text = text[min((at + 1 for at in lines if at >= 0), default=len(text)) :]
        elif any(label.startswith(text) for label in self._own + self._foreign):
            return ""
        elif not text.startswith(self._own):
            text = opening
        for label in self._own:
            if text.startswith(label):
                text = text.removeprefix(label).lstrip()
        if text:
            self._opening = None
        return self._joining(text)

    def _joining(self, text: str) -> str:
        """A model that was asked to go on, and not given a prefill, starts with no space."""
        if not (text and self._follows):
            return text
        glued = _NEEDS_NO_SPACE_AFTER.match(self._follows[-1]) or _NEEDS_NO_SPACE_BEFORE.match(text)
        return text if glued else f" {text}"


class StoredReply:
    """The reply's row. It exists from the first heartbeat, so a crash leaves the text so far.

    A write that reports an error may have landed, so only the store says what is there.
    """

    def __init__(self, opened: Opened) -> None:
        self._opened = opened
        self._revision = opened.play.chat.revision
        self._before = opened.continuing
        self._earlier: messages.Details | None = None
        self._wordings: set[int] = set()
        """Hashes of all that this turn has tried to store. Any other text is the player's."""

    def write(
        self, db: sa.Connection, chat: ChatRow, text: str, status: Status, reasoning: str, raw: str
    ) -> Message | None:
        """Returns the message as stored, or None where there is none or the player overtook it."""
        turn = turns.find(db, chat.id, self._opened.turn_id) if self._wordings else None
        saved = turn.reply_id if turn else None
        if saved is None and self._before is None:
            self._wordings.add(_wording(text))
            return self._insert(db, chat, text, status, reasoning, raw) if text else None
        ours = {_wording(self._before.text)} if self._before and not saved else self._wordings
        current = messages.find(db, chat.id, self._before.id if self._before else saved)
        if current is None or _wording(current.text) not in ours:
            return None
        if self._before is None and not text:
            tree.delete(db, chat, current)
            return None
        if self._before is not None:
            if not text and current.text == self._before.text:
                return current
            self._earlier = self._earlier or messages.details(db, chat.id, [current])[0]
            text = (self._before.text + text)[:MAX_MESSAGE_CHARACTERS]
            reasoning = f"{self._earlier.reasoning}\n\n{reasoning}".strip()
            raw = (self._earlier.raw or self._before.text) + raw
        values = {"text": text, "status": status, "reasoning": reasoning, "raw": raw}
        values["turn_id"] = self._opened.turn_id
        self._wordings.add(_wording(text))
        if saved is None or messages.children(db, chat.id, current.id):
            return tree.edit(db, chat, current, **values)
        tree.amend(db, chat, current.id, **values)
        return replace(current, text=text, status=status)

    def _insert(
        self, db: sa.Connection, chat: ChatRow, text: str, status: Status, reasoning: str, raw: str
    ) -> Message | None:
        play = self._opened.play
        if play.tip and messages.find(db, chat.id, play.tip.id) is None:
            return None
        new = NewMessage(
            "assistant", play.card.speaker, text, status=status, reasoning=reasoning, raw=raw
        )
        # If the player has moved meanwhile, the reply is saved but not selected.
        keep = chat.revision == self._revision
        return tree.add(db, chat, play.tip, new, keep=keep, turn_id=self._opened.turn_id)


def _wording(text: str) -> int:
    return hash(text.replace("\0", ""))  # The store holds no NUL.
