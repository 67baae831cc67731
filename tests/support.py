"""What tests of many parts have in common."""

import json
from contextlib import closing

import pytest
import sqlalchemy as sa

from greenroom.store.tables import metadata

on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


async def play(chat, model, *exchanges):
    """Plays turns, given as the player's text and the reply in alternation."""
    result = None
    for said, reply in zip(exchanges[::2], exchanges[1::2], strict=True):
        model.expect("act", reply)
        result = await chat.send(said)
    return result


async def texts(chat):
    return [message.text for message in await chat.messages(limit=1000)]


async def first_text(run):
    """Waits until a turn has streamed something, and goes on listening as a player would."""
    parts = aiter(run)
    await anext(parts)
    return parts


def chat_log(lines, character="Lia", user="Sam"):
    """A SillyTavern log in which the character speaks first, and the two take turns."""
    rows = [{"user_name": user, "character_name": character, "chat_metadata": {}}]
    for number, line in enumerate(lines):
        is_user = number % 2 == 1
        name = user if is_user else character
        sent = 1_700_000_000_000 + number * 60_000
        rows.append({"name": name, "is_user": is_user, "mes": line, "send_date": sent})
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def connect(settings):
    """A connection of the test's own, for looking at or damaging what is stored."""
    url = f"sqlite:///{settings.home / 'greenroom.db'}"
    if settings.database_url:
        url = settings.database_url.get_secret_value().replace("://", "+psycopg://", 1)
    return closing(sa.create_engine(url, poolclass=sa.NullPool).connect())


def everything_stored(settings):
    """Every row as text and, for SQLite, the files' bytes too."""
    with connect(settings) as db:
        rows = [repr(db.execute(table.select()).all()) for table in metadata.tables.values()]
    files = [path.read_bytes().decode("latin-1") for path in settings.home.glob("greenroom.db*")]
    return "\n".join(rows + files)
