"""Story's part in a turn."""

from collections.abc import Iterable
from typing import Any

from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.sections import Section, Slot
from greenroom.slots.module import Module
from greenroom.slots.play import Play
from greenroom.slots.turn import Choice, Scene, Turn
from greenroom.store.messages import find
from greenroom.story import views
from greenroom.story.briefing import beat_text, known_text, outcome_text, outline, scene_text
from greenroom.story.content import Lore, Story
from greenroom.story.coordinator import Coordinator, Standing
from greenroom.story.deal import beat_of
from greenroom.story.envelope import records_of
from greenroom.story.journal import JOURNAL, PLANS, Journal, Plans, corrected, journal
from greenroom.story.options import choices
from greenroom.story.settings import StorySettings
from greenroom.story.stage import background_of, stage_of
from greenroom.story.world import World

__all__ = ["StoryMode", "StorySettings"]

_MOST_JOURNAL_LINES = 8
_MESSAGES_SCANNED = 2
_TAKE_BACK = (
    "This reply was written with no roll, and the world has not moved. To act again by the "
    "rules, take the turn back and send it."
)


class StoryMode(Module):
    name = "story"

    def __init__(self, settings: StorySettings | None = None) -> None:
        self._settings = settings = settings or StorySettings()
        self._coordinator = coordinator = Coordinator(settings)
        self.chores = (coordinator,) if settings.look_ahead else ()
        self.collections = (Journal(coordinator), Plans(coordinator))

    async def set_stage(self, turn: Turn) -> None:
        """Only a turn that is sent moves the story. The other kinds read it."""
        play = turn.play
        if turn.kind == "send":
            standing = await self._coordinator.prepare(play, turn.picked)
            if standing.at_tip and play.tip:
                turn.records += records_of(standing.envelope, play.tip)
        else:
            standing = await self._coordinator.standing(play, in_turn=True)
        story, world = standing.story, standing.envelope.world
        if turn.kind == "impersonate":
            turn.sections.append(Section("stage", Slot.STATE, outline(stage_of(story, world))))
        else:
            await self._brief(turn, standing)
            turn.choices += _choices(story, world)
        self._add_background(turn, story, world)
        _report(turn, standing)

    async def state(self, play: Play) -> dict[str, Any]:
        """The player's view."""
        standing = await self._coordinator.standing(play)
        corrections = await play.read(lambda path: path.corrections(JOURNAL))
        view = views.player_view(standing.story, standing.envelope)
        return view | {"journal": journal(standing, corrections), "rewind_to": standing.rewind_to}

    async def author_view(self, play: Play) -> dict[str, Any]:
        """Everything, secrets included. It is for the content's owner alone."""
        standing = await self._coordinator.standing(play)
        return views.author_view(standing.story, standing.envelope)

    async def choices(self, play: Play) -> list[Choice]:
        """To pick one is to play on from an incomplete reply, so its turn counts here."""
        if play.tip and play.tip.id != play.chat.leaf_id:
            play = play.up_to(await play.store.read(find, play.chat.id, play.chat.leaf_id))
        standing = await self._coordinator.standing(play)
        return _choices(standing.story, standing.envelope.world)

    async def _brief(self, turn: Turn, standing: Standing) -> None:
        story, world = standing.story, standing.envelope.world
        noted, planned = await turn.play.read(
            lambda p: (p.corrections(JOURNAL), p.corrections(PLANS))
        )
        stage, outcome = stage_of(story, world), world.outcome if standing.at_tip else None
        narrative = corrected(standing.envelope.narrative, planned)
        dealt = standing.at_tip and not world.ending
        beat = beat_text(beat_of(story, world, narrative)) if dealt else ""
        # Last of all, and out of governance's reach; unless the task is to go on with a reply.
        slot = Slot.DIRECTION if turn.kind == "continue" else Slot.TASK
        turn.scene = Scene(stage.place.name, tuple(person.name for person in stage.present))
        last = turn.play.tip.position if turn.play.tip else 0
        first = min((written.read_from for written in narrative.written()), default=last)
        turn.sections += [
            Section("stage", Slot.STATE, scene_text(stage, outcome)),
            Section("known", Slot.STATE, known_text(stage, outcome), optional=True),
            Section("beat", Slot.DIRECTION, beat, (first, last)),
            Section("outcome", slot, outcome_text(stage, outcome), (last, last)),
        ]
        # What the Actor still has before it needs no repeating, unless the player has changed it.
        in_sight = {message.id for message in turn.history}
        lines = [
            f"- {line['text']}"
            for line in journal(standing, noted)
            if line.get("message") not in in_sight or line["id"] in noted
        ]
        if lines:
            text = "\n".join(["Earlier:", *lines[-_MOST_JOURNAL_LINES:]])
            turn.sections.append(Section("journal", Slot.STATE, text, (0, last), optional=True))

    def _add_background(self, turn: Turn, story: Story, world: World) -> None:
        room = int(turn.budget.steady_prompt * self._settings.background_share)
        texts = [message.text for message in reversed(turn.history[-_MESSAGES_SCANNED:])]
        entries = background_of(story, world, *texts)
        fixed = [lore for lore in entries if lore.is_always_there]
        constant = _within(fixed, room)
        called = _within((lore for lore in entries if not lore.is_always_there), room)
        if left_out := len(fixed) - len(constant):
            turn.warnings.append(
                f"{left_out} constant entries of the story's background were left out, as the "
                "prompt has no room for them. Shorten them, or raise `background_share`."
            )
        # Lore is in rising order of importance, as governance trims it from the top.
        lines = ["True of this world:", *reversed(called)] if called else []
        turn.sections += [
            Section("constant_background", Slot.AFTER_CHARACTER, "\n".join(constant)),
            Section("background", Slot.LORE, "\n".join(lines), optional=True),
        ]


def _choices(story: Story, world: World) -> list[Choice]:
    return [Choice(option.id, option.text) for option in choices(story, world)]


def _within(entries: Iterable[Lore], tokens: int) -> list[str]:
    kept = []
    for lore in entries:
        if (size := estimate_tokens(lore.text)) <= tokens:
            kept.append(lore.text)
            tokens -= size
    return kept


def _report(turn: Turn, standing: Standing) -> None:
    """For the player's eyes."""
    world = standing.envelope.world
    outcome = world.outcome if standing.at_tip else None
    faults = list(outcome.diagnostics) if outcome and turn.kind == "send" else []
    reworded = turn.kind == "regenerate" and not standing.at_tip and turn.play.tip is not None
    turn.warnings += [*standing.warnings, *faults, *[_TAKE_BACK] * reworded]
    turn.reports[StoryMode.name] = {
        "turn": world.turn,
        "waiting_for_acceptance": standing.at_tip,
        "intent": outcome.intent.verb if outcome else None,
        "roll": outcome.roll.model_dump(mode="json") if outcome and outcome.roll else None,
        "flags": list(outcome.flags) if outcome else ["take_back"] * reworded,
        "surfacing": [note.model_dump() for note in outcome.surfacing] if outcome else [],
        "candidate": standing.candidate,
        "unsettled_turns": max(len(world.pending) - 1, 0),
        "diagnostics": [*standing.diagnostics, *faults],
        "rewind_to": standing.rewind_to,
        "ending": standing.story.endings[world.ending].name if world.ending else None,
    }
