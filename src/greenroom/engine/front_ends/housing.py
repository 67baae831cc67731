"""The stored chat of a front end: its title, names, card, scenario and story."""

from typing import Any

import sqlalchemy as sa

from greenroom.cards.card import MAX_FIELD_CHARACTERS, MAX_NAME_CHARACTERS, Card
from greenroom.engine.front_ends import marks
from greenroom.engine.front_ends.casting import Casting
from greenroom.engine.front_ends.reading import Sent
from greenroom.engine.setup import ChatSetup
from greenroom.engine.stories import give_story
from greenroom.errors import Conflict
from greenroom.store import chats
from greenroom.store.chats import ChatRow

_UNNAMED = "Character"
_TITLE_CHARACTERS = 100


def new_chat(
    db: sa.Connection,
    setup: ChatSetup,
    chat_id: str,
    name: str | None,
    sent: Sent,
    casting: Casting,
) -> ChatRow:
    """The library's default persona and preset stay out of it: the front end has its own."""
    chosen: dict[str, Any] = {"scenario": casting.scenario, "persona": {}, "preset": None}
    chat = ChatRow(
        id=chat_id,
        owner=setup.owner,
        title=_title(sent),
        character_id=None,
        character_name=_name(sent.character) or _UNNAMED,
        external_id=name,
        settings=setup.first_settings(db, chosen),
    )
    chats.create(db, chat)
    return chat


def furnish(
    db: sa.Connection, setup: ChatSetup, chat: ChatRow, sent: Sent, casting: Casting
) -> ChatRow:
    """Brings the chat into line with the request. Background helpers read its card."""
    if chat.character_id is None and chat.story_id is None:
        _give_card(db, chat, sent)
    if casting.story and casting.story != chat.story_id:
        if chat.story_id:
            raise Conflict("That chat plays another story. Name a new chat to play this one.")
        story = setup.stories.read_for_play(db, setup.stories.find(db, casting.story))
        give_story(db, chat, casting.story, story)
    if changes := _changed_settings(chat, sent, casting):
        chat = setup.change(db, chat.id, None, changes)
    setup.ensure_story(db, chat)
    return chat


def _give_card(db: sa.Connection, chat: ChatRow, sent: Sent) -> None:
    stored = chats.content(db, chat.id)[1]
    name = _name(sent.character) or chat.character_name
    # The front end's summary may retell text that was dropped since.
    own = (text for text in sent.before if not marks.FRONT_ENDS_SUMMARY.match(text))
    card = Card(name=name, description="\n\n".join(own)[:MAX_FIELD_CHARACTERS])
    if stored and not sent.before:
        card = Card.model_validate_json(stored).model_copy(update={"name": name})
    if (written := card.model_dump_json(exclude_defaults=True)) != stored:
        chats.give_card(db, chat, written)
    if name != chat.character_name and not sent.group:
        chats.update(db, chat, character_name=name)


def _changed_settings(chat: ChatRow, sent: Sent, casting: Casting) -> dict[str, Any]:
    own, persona = chat.settings, chat.settings.get("persona", {})
    changes: dict[str, Any] = {}
    if casting.scenario != own["scenario"]:
        changes["scenario"] = casting.scenario
    if casting.book and casting.book not in own.get("worldbooks", ()):
        changes["worldbooks"] = [casting.book]
    if (player := _name(sent.player)) and player != persona.get("name", "User"):
        changes["persona"] = {**persona, "name": player}
    if sent.group and not own.get("name_speakers"):
        changes["name_speakers"] = True
    return changes


def _name(name: str) -> str:
    return " ".join(name[:MAX_NAME_CHARACTERS].split())


def _title(sent: Sent) -> str:
    """It quotes no message, since a title outlives a delete."""
    who = " and ".join(filter(None, map(_name, (sent.character, sent.player))))
    return f"{who[:_TITLE_CHARACTERS] or 'A chat'} (front end)"
