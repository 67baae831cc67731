"""Making a chat, and changing its settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from greenroom.cards.code import strip_code
from greenroom.cards.macros import Ration
from greenroom.engine.library import Library
from greenroom.engine.preparing import VARIABLES
from greenroom.engine.services import Services
from greenroom.engine.stories import FROM_THE_CARD, Stories, give_story, story_for
from greenroom.engine.validation import validated
from greenroom.errors import InvalidInput
from greenroom.models.splitter import split_written
from greenroom.slots.settings import MAX_BOOKS, ChatSettings
from greenroom.store import chats, items, messages, records, tree
from greenroom.store.chats import ChatRow
from greenroom.story.module import StoryMode
from greenroom.transcript.messages import MAX_MESSAGE_CHARACTERS, NewMessage, Swipes
from greenroom.transcript.records import piece
from greenroom.transcript.text import storable
from greenroom.worldbook.book import LoreSettings

MAX_TITLE_CHARACTERS = 500


@dataclass(frozen=True, slots=True)
class ChatSetup:
    services: Services
    library: Library
    stories: Stories
    owner: str

    def start(
        self,
        db: sa.Connection,
        character_id: str | None,
        story_id: str | None,
        title: str | None,
        chosen: Mapping[str, Any],
    ) -> ChatRow:
        if (character_id is None) == (story_id is None):
            raise InvalidInput("A chat needs a `character` or a `story`: give the id of one.")
        if story_id is None:
            item = self.library.characters.find(db, character_id or "")
            usual = items.matching(db, self.owner, "worldbook", is_default=True, limit=MAX_BOOKS)
            chosen = {"worldbooks": [book.id for book in usual], **chosen}
        else:
            item, chosen = self.stories.find(db, story_id), {"scenario": "story", **chosen}
        chat = ChatRow(
            owner=self.owner,
            title=_title(title or item.name),
            character_id=character_id,
            character_name=item.name,
            settings=self.first_settings(db, chosen),
        )
        chats.create(db, chat)
        if story_id is not None:
            give_story(db, chat, story_id, self.stories.read_for_play(db, item))
        self.ensure_story(db, chat)
        self._greet(db, chat)
        return chat

    def first_settings(self, db: sa.Connection, chosen: Mapping[str, Any]) -> dict[str, Any]:
        persona = self.library.personas.where(db, is_default=True)
        preset = self.library.presets.where(db, is_default=True)
        usual = {
            "scenario": self.services.settings.scenario,
            "persona": persona.id if persona else {},
            "preset": preset.id if preset else None,
        }
        return self._checked(db, {}, {**usual, **chosen})

    def change(
        self, db: sa.Connection, chat_id: str, title: str | None, chosen: Mapping[str, Any]
    ) -> ChatRow:
        chat = chats.get(db, self.owner, chat_id, lock=True)
        before, chosen = chat.settings, dict(chosen)
        # What was borrowed lingers in variables and records after it has been taken away.
        chats.update(db, chat, borrowed=self.services.play(db, chat, None, []).borrowed)
        cast = chat.character_id
        if "character" in chosen:
            character = self.library.characters.find(db, chosen.pop("character"))
            chats.update(db, chat, character_id=character.id, character_name=character.name)
        settings = self._checked(db, before, chosen)
        chats.update(db, chat, settings=settings, title=_title(title or chat.title), behind=True)
        if settings["scenario"] != before["scenario"]:
            self.mark_backlog(db, chat)
        if chat.character_id != cast or any(
            settings.get(name) != before.get(name) for name in ("scenario", "worldbooks")
        ):
            self.ensure_story(db, chat, anew=True)
        if settings.get("persona") != before.get("persona") and self._only_greeted(db, chat):
            self._greet_again(db, chat)
        return chat

    def mark_backlog(self, db: sa.Connection, chat: ChatRow) -> None:
        """Catching up on all that is there now could be costly, so it gets only an allowance."""
        if leaf := messages.find(db, chat.id, chat.leaf_id):
            allowance = max(chat.backfill_calls, self.services.settings.backfill_calls)
            chats.update(
                db,
                chat,
                backlog_through=leaf.position,
                backfill_calls=allowance,
                backfill_confirmed=False,
            )

    def ensure_story(self, db: sa.Connection, chat: ChatRow, *, anew: bool = False) -> None:
        """Any card can be played in Story mode. `anew` takes up another card or other books."""
        scenario = self.services.scenarios.find(chat.settings["scenario"])
        due = chat.story_id is None or (anew and chat.story_id == FROM_THE_CARD)
        if due and scenario and scenario.module(StoryMode):
            give_story(
                db, chat, FROM_THE_CARD, story_for(db, self.services.play(db, chat, None, []))
            )

    def _checked(
        self, db: sa.Connection, before: Mapping[str, Any], chosen: Mapping[str, Any]
    ) -> dict[str, Any]:
        values = {**before, **chosen}
        if isinstance(values.get("persona"), str):
            personas = self.library.personas
            values["persona"] = personas.read(db, personas.find(db, values["persona"]))
        settings = validated(ChatSettings, values)
        lore = validated(LoreSettings, settings.lore).model_dump(exclude_unset=True)
        if "scenario" in chosen:
            self.services.scenarios.get(settings.scenario)
        if "preset" in chosen and settings.preset:
            self.library.presets.find(db, settings.preset)
        for book in set(settings.worldbooks) - set(before.get("worldbooks", ())):
            self.library.worldbooks.find(db, book)
        checked = settings.model_copy(update={"lore": lore})
        return checked.model_dump(mode="json", exclude_defaults=True)

    def _greetings(
        self, db: sa.Connection, chat: ChatRow
    ) -> list[tuple[NewMessage, dict[str, str]]]:
        """Each with the variables that it sets. They are expanded now, and never again."""
        play = self.services.play(db, chat, None, [])
        greetings, ration = [], Ration()
        for greeting in play.card.greetings:
            macros = play.macros(chat.created)
            macros.ration = ration
            raw = macros.expand(strip_code(greeting)).strip()[:MAX_MESSAGE_CHARACTERS]
            prose, reasoning = split_written(raw)
            if text := prose.strip():
                speaker, raw = play.card.speaker, raw if text != raw else ""
                message = NewMessage("assistant", speaker, text, reasoning=reasoning, raw=raw)
                greetings.append((message, macros.variables))
        return greetings

    def _greet(self, db: sa.Connection, chat: ChatRow) -> None:
        if greetings := self._greetings(db, chat):
            tree.extend(db, chat, [Swipes(tuple(message for message, _ in greetings))])
            stored = zip(messages.children(db, chat.id, None), greetings, strict=True)
            variables = [piece(VARIABLES, message, set_) for message, (_, set_) in stored if set_]
            records.save(db, chat, variables, chat.edits)

    def _only_greeted(self, db: sa.Connection, chat: ChatRow) -> bool:
        untouched = not (chat.started or chat.edits or chat.digest or chat.forked_from)
        return untouched and chat.numbered == len(messages.children(db, chat.id, None))

    def _greet_again(self, db: sa.Connection, chat: ChatRow) -> None:
        """A greeting that nobody has answered should call the player by their new name."""
        old, new = messages.children(db, chat.id, None), self._greetings(db, chat)
        if len(old) == len(new):
            for message, (greeting, _) in zip(old, new, strict=True):
                tree.amend(db, chat, message.id, text=greeting.text, raw=greeting.raw)


def _title(title: str) -> str:
    return " ".join(storable(title).split())[:MAX_TITLE_CHARACTERS]
