"""One chat, as a module sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import sqlalchemy as sa

from greenroom.cards.card import Card, Persona
from greenroom.cards.language import detect_language, language_name
from greenroom.cards.macros import Macros
from greenroom.errors import Forbidden
from greenroom.models.model import Model
from greenroom.models.provider import ModelInfo
from greenroom.models.response import Meter
from greenroom.models.tasks import Helper
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.authored import Instructions, authored_templates
from greenroom.prompt.budget import Budget, Calibration
from greenroom.prompt.sections import Section, Template
from greenroom.slots.settings import ChatSettings
from greenroom.store import chats, records
from greenroom.store.chats import ChatRow
from greenroom.store.database import Store
from greenroom.store.items import Item
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Record


@dataclass(kw_only=True)
class Play:
    """A snapshot. Its reads all see the path to `tip`, or raise `PathMoved`."""

    chat: ChatRow
    settings: ChatSettings
    card: Card
    story: str | None
    """The JSON of the story that the chat began with."""
    preset: Instructions
    books: tuple[Item, ...]
    tip: Message | None
    """The newest message that counts: what a turn answers, or what catch-up may read up to."""
    helper: Helper
    meter: Meter
    """For an embedder, which may be an endpoint that charges."""
    store: Store
    actor: Model
    budget_tokens: int
    reply_tokens: int | None
    tier: str = "owner"
    """The tier of the chat's user."""
    uses_shared: bool = False
    in_turn: bool = False
    """A player is waiting, so its reads are small and are made at once."""

    @property
    def borrowed(self) -> bool:
        """It uses, or has used, another user's content, whose text its player may not read."""
        return self.chat.borrowed or self.uses_shared

    def check_author(self, what: str) -> None:
        if self.borrowed:
            raise Forbidden(
                f"{what} is for the author alone, and this chat has used something that was "
                "shared with you. Ask its author."
            )

    @property
    def persona(self) -> Persona:
        return self.settings.persona

    async def read[T](self, query: Callable[[KeptPath], T]) -> T:
        """Runs `query` in one transaction."""
        read = self.store.glance if self.in_turn else self.store.read
        return await read(lambda db: query(KeptPath(db, self.chat.id, self.tip)))

    async def save(self, *new: Record) -> bool:
        """All or none. False if their text has changed, or another writer got there first."""

        def write(db: sa.Connection) -> bool:
            chat = chats.get(db, self.chat.owner, self.chat.id, lock=True)
            return records.save(db, chat, new, self.chat.edits)

        return await self.store.write(write)

    @property
    def may_backfill(self) -> bool:
        return self.chat.backfill_confirmed or self.chat.backfill_calls > 0

    def language(self, messages: Sequence[Message]) -> str:
        """The language in which a helper should write about those messages, by name."""
        for text in (" ".join(message.text for message in messages[-8:]), self.card.description):
            if code := detect_language(text):
                return language_name(code)
        return "the language of the chat"

    def macros(self, at: float, seed: str = "") -> Macros:
        return Macros(
            char=self.card.speaker,
            user=self.persona.name,
            persona=self.persona.description,
            card=self.card,
            seed=f"{self.chat.seed}:{seed}",
            pick_seed=self.chat.seed,
            now=datetime.fromtimestamp(at).astimezone(),
        )

    @cached_property
    def templates(self) -> tuple[Template, ...]:
        own = self.settings
        return tuple(
            authored_templates(
                self.card,
                self.persona,
                self.preset,
                own,
                note=own.note,
                speak_for_player=own.speak_for_player,
            )
        )

    @cached_property
    def authored(self) -> tuple[Section, ...]:
        """The instructions, card, persona and notes, as they read when the chat began."""
        macros = self.macros(self.chat.created)
        return tuple(template.render(macros) for template in self.templates)

    def authored_text(self, name: str) -> str:
        """One of those by name, such as "card" or "persona", for a helper's prompt."""
        return "\n\n".join(s.text for s in self.authored if s.name == name and s.text)

    async def calibration(self, info: ModelInfo) -> Calibration:
        model = f"{info.name} with a window of {info.window}"
        if self.chat.calibration.get("model") == model:
            return Calibration(**self.chat.calibration)
        newest = self.tip.text if self.tip and not self.tip.hidden else ""
        sample = "\n".join([self.authored_text("card"), newest])
        counted = await self.actor.count_tokens(sample)
        return Calibration(model=model).counted(estimate_tokens(sample), counted or 0)

    async def budget(self, calibration: Calibration | None = None) -> Budget:
        """The Actor's. It waits for the model to be ready."""
        info = await self.actor.info()
        learned = calibration or await self.calibration(info)
        window = min(filter(None, (info.window, learned.window)), default=None)
        preset = self.preset.reply_tokens
        if preset and window:  # It may have been written for a far larger model.
            preset = min(preset, window // 2)
        budget = Budget.of(
            window=window,
            reply=self.settings.reply_tokens or preset or self.reply_tokens,
            preferred=self.budget_tokens,
            scale=learned.scale,
        )
        return budget.with_room_for(budget.size(self.authored))

    def up_to(self, tip: Message | None) -> Play:
        return replace(self, tip=tip)
