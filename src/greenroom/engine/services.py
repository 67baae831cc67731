"""What every chat of one engine shares."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial

import sqlalchemy as sa

from greenroom.cards.card import Card
from greenroom.engine import limits
from greenroom.engine.connecting import Models
from greenroom.engine.gates import Gates
from greenroom.engine.scenarios import Scenarios
from greenroom.engine.settings import Settings
from greenroom.engine.tab import Tabs
from greenroom.errors import InvalidInput, StoreError
from greenroom.models.response import Call, CallLog
from greenroom.models.tasks import Helper
from greenroom.prompt.authored import Instructions, Preset
from greenroom.slots.module import Module
from greenroom.slots.play import Play
from greenroom.slots.settings import ChatSettings
from greenroom.slots.turn import Choice
from greenroom.store import chats, items, messages, users
from greenroom.store.chats import ChatRow
from greenroom.store.database import Store
from greenroom.story.module import StoryMode
from greenroom.transcript.messages import Message

_parse_card = lru_cache(maxsize=64)(Card.model_validate_json)
_parse_preset = lru_cache(maxsize=16)(Preset.model_validate_json)


@dataclass(slots=True)
class Services:
    settings: Settings
    store: Store
    models: Models
    scenarios: Scenarios
    gates: Gates
    tabs: Tabs = field(init=False)

    def __post_init__(self) -> None:
        self.tabs = Tabs(self.store)

    def play(
        self, db: sa.Connection, chat: ChatRow, tip: Message | None, calls: list[Call]
    ) -> Play:
        """The chat with its card and books as they are now. Helper calls are added to `calls`."""
        settings = ChatSettings.model_validate(chat.settings)
        wanted = filter(None, [chat.character_id, settings.preset, *settings.worldbooks])
        found = items.by_ids(db, chat.owner, list(wanted))
        character = found.get(chat.character_id or "")
        book_ids = list(settings.worldbooks)
        if character and character.book_id:
            # A shared character brings its book, which need not be shared itself.
            found |= items.by_ids(db, chat.owner, [character.book_id], anyones=True)
            book_ids.insert(0, character.book_id)
        preset = found.get(settings.preset or "")
        scenario = self.scenarios.find(settings.scenario)
        story, card = None, items.data(db, character.id) if character else None
        if chat.story_id or not character:
            story, own_card = chats.content(db, chat.id)
            card = card or own_card
        user = None if chat.owner == users.OWNER else users.find(db, chat.owner)
        return Play(
            chat=chat,
            settings=settings,
            card=_parse_card(card) if card else Card(name=chat.character_name),
            story=story,
            preset=_parse_preset(items.data(db, preset.id)) if preset else Instructions(),
            books=tuple(found[book] for book in dict.fromkeys(book_ids) if book in found),
            tip=tip,
            helper=Helper(self.models.helper, calls.append),
            meter=partial(self.meter, chat.owner, chat),
            store=self.store,
            actor=self.models.actor.recovering(scenario.recovery if scenario else None),
            budget_tokens=self.settings.budget_tokens,
            reply_tokens=self.settings.reply_tokens,
            tier=user.tier if user else users.OWNER,
            uses_shared=not all(item.mine for item in found.values()),
        )

    def snapshot(
        self,
        db: sa.Connection,
        owner: str,
        chat_id: str,
        calls: list[Call],
        *,
        settled: bool = True,
    ) -> Play:
        """Up to the leaf, unless that is a reply which is incomplete or not yet `settled`."""
        chat = chats.get(db, owner, chat_id)
        tip = messages.find(db, chat.id, chat.leaf_id)
        if tip and tip.role == "assistant" and (tip.incomplete or not settled):
            tip = messages.find(db, chat.id, tip.parent)
        return self.play(db, chat, tip, calls)

    def module[M: Module](self, play: Play, kind: type[M]) -> M:
        scenario = self.scenarios.get(play.settings.scenario)
        if module := scenario.module(kind):
            return module
        others = ", ".join(other.name for other in self.scenarios if other.module(kind))
        raise InvalidInput(
            f"The {scenario.name} scenario has no {kind.name}. Change the chat's scenario to one "
            f"that has: {others}."
        )

    def settle_seconds(self, chat: ChatRow) -> float:
        """Story looks ahead while the player reads, and has no other time, so it starts sooner."""
        scenario = self.scenarios.find(chat.settings["scenario"])
        return self.settings.settle_seconds / (3 if scenario and scenario.module(StoryMode) else 1)

    async def choices(self, play: Play) -> list[Choice]:
        modules = self.scenarios.get(play.settings.scenario).modules
        return [choice for module in modules for choice in await module.choices(play)]

    async def check_daily_cap(self, owner: str) -> None:
        await limits.check_tokens(self.store, self.settings, owner)

    @asynccontextmanager
    async def meter(self, owner: str, chat: ChatRow | None = None) -> AsyncIterator[CallLog]:
        """For calls that no turn or job keeps a tab of."""
        await self.check_daily_cap(owner)
        calls: list[Call] = []
        chat_id, turn_id = (chat.id, chat.turn_id) if chat else (None, None)
        tab = self.tabs.open(owner, chat_id, turn_id, calls)
        try:
            yield calls.append
        finally:
            with suppress(StoreError):  # The lines are written once the store takes them.
                await tab.close(lambda db, lines: None)
