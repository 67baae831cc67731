"""Deferred acceptance: a reply counts only once the player has played on from it."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import lru_cache

from greenroom.slots.module import Job, Quote
from greenroom.slots.play import Play
from greenroom.story.casting import for_player, story_from_card
from greenroom.story.content import Story
from greenroom.story.envelope import Envelope, Move, records_of
from greenroom.story.moves import NotingTable, moves_in, restore_moves
from greenroom.story.options import options
from greenroom.story.past import Past, read_past
from greenroom.story.settings import StorySettings
from greenroom.story.settling import Settling, Table, answered

_MOST_REMEMBERED = 512
_MOST_MOVES = 10_000
_MOST_UNSAVED = 3
_LATE = "The last reply is not settled yet, as the helper model took too long. It stays pending."
_DAMAGED = "A stored state of the story is damaged, so it was rebuilt from the one before."
_OLD_EDIT = (
    "An earlier message has changed, and the story does not settle it again. To play on from "
    "the new text, rewind to that message."
)


@lru_cache(maxsize=32)
def _parsed(story_json: str, player: str) -> Story:
    return for_player(Story.model_validate_json(story_json), player)


def story_of(play: Play) -> Story:
    """The chat's own story or, where it has none, an open one around its card."""
    return _parsed(play.story or story_from_card(play.card).model_dump_json(), play.persona.name)


@dataclass
class Standing:
    """Where the story stands at a play's tip."""

    story: Story
    envelope: Envelope
    texts: dict[str, str]
    at_tip: bool = False
    """The envelope was prepared for the tip, and not for a turn before it."""
    candidate: str | None = None
    """Whether the last reply's settlement was "ready", "computed" or "late"."""
    warnings: list[str] = field(default_factory=list)
    diagnostics: list[str] = field(default_factory=list)
    rewind_to: str | None = None


class Coordinator:
    """A turn commits its own envelope. What is remembered here is checked by key."""

    name = "story"
    priority = 0

    def __init__(self, settings: StorySettings) -> None:
        self._settings = settings
        self._settlings: OrderedDict[str, Settling] = OrderedDict()
        self._drafts: OrderedDict[str, tuple[str, Envelope]] = OrderedDict()
        self._moves: OrderedDict[str, Move] = OrderedDict()

    async def standing(self, play: Play, *, in_turn: bool = False) -> Standing:
        """As far as it is known without a model: words that none has read are a plain action."""
        table, past = await self._read(play, in_turn)
        envelope, own = answered(past.envelope, past.own), past.own
        turns = [
            *past.unplayed,
            *([past.live] if in_turn and past.live and past.live.intent else []),
        ]
        while turns and not turns[-1].rolled:
            turns.pop()  # Until the player plays on from it, it has not moved the world.
        for exchange in turns:
            envelope, own = await table.replay(envelope, exchange, None), exchange
        at_tip = bool(own and play.tip and own.said.id == play.tip.id)
        return self._reported(Standing(table.story, envelope, past.texts, at_tip), past)

    async def prepare(self, play: Play, picked: str | None) -> Standing:
        """Settles what was kept and prepares the turn at the tip, or resumes that."""
        table, past = await self._read(play, in_turn=True)
        if past.live and past.own and past.unsaved >= _MOST_UNSAVED:
            # The player has played on from these replies, and may never let one finish.
            await play.save(*records_of(past.envelope, past.own.said, past.record))
            table, past = await self._read(play, in_turn=True)
        standing = self._reported(Standing(table.story, past.envelope, past.texts), past)
        if past.live is None:
            standing.at_tip = past.own is not None and not past.own.replies
            return standing
        candidate, standing.candidate = past.candidate, "ready"
        if candidate is None:
            settling, standing.candidate = self._settling(play, table, past), "computed"
            try:
                async with asyncio.timeout(self._settings.candidate_seconds):
                    candidate = await settling.finish(past, play.helper)
            except TimeoutError:
                candidate, standing.candidate = await settling.so_far(past), "late"
                standing.warnings.append(_LATE)
        # The choice was offered before the settlement, which may since have ruled it out.
        worlds = (past.envelope.world, candidate.envelope.world) if picked else ()
        offered = (option for world in worlds for option in options(table.story, world))
        intent = next((option.intent for option in offered if option.id == picked), None)
        envelope = await table.play(candidate.envelope, past.live, play.helper, intent=intent)

        standing.envelope = envelope.model_copy(update={"edits": play.chat.edits})
        standing.at_tip = True
        standing.warnings += candidate.warnings
        standing.diagnostics += candidate.diagnostics
        _remember(self._drafts, past.live.said.id, (past.live.key, standing.envelope))
        return standing

    async def next_job(self, play: Play) -> Job | None:
        tip = play.tip
        if tip is None or tip.role != "assistant" or tip.hidden:
            return None
        table, past = await self._read(play)
        if past.candidate:
            return None

        async def look_ahead() -> None:
            candidate = await self._settling(play, table, past).finish(past, play.helper)
            moves = moves_in(past, self._moves)
            record = candidate.model_copy(update={"moves": moves}).record(tip)
            record.replaces = next(
                (old.id for old in past.cached if old.first == record.first), None
            )
            await play.save(record)

        return Job(past.key, look_ahead, tip.position)

    async def backlog(self, play: Play) -> Quote:
        """A story begins where it is first played, so an imported past costs nothing."""
        return Quote()

    async def _read(self, play: Play, in_turn: bool = False) -> tuple[Table, Past]:
        story = story_of(play)
        past = await play.read(
            lambda path: read_past(path, story, play.tip, self._drafts, in_turn=in_turn)
        )
        while len(self._moves) > _MOST_MOVES:
            self._moves.popitem(last=False)
        restore_moves(past, self._moves)
        return NotingTable(story, self._settings, play.chat.seed, self._moves), past

    def _settling(self, play: Play, table: Table, past: Past) -> Settling:
        key = f"{play.chat.id} {past.key} {len(past.unplayed)}"
        return _remember(self._settlings, key, self._settlings.get(key) or Settling(table, past))

    def _reported(self, standing: Standing, past: Past) -> Standing:
        if past.damaged:
            standing.warnings.append(_DAMAGED)
        if past.old_changes:
            standing.warnings.append(_OLD_EDIT)
            standing.rewind_to = past.old_changes[0].message
        return standing


def _remember[T](recent: OrderedDict[str, T], key: str, value: T) -> T:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > _MOST_REMEMBERED:
        recent.popitem(last=False)
    return value
