"""The director's part in a turn, and what the player sees of it. No model is called here."""

from typing import Any

from greenroom.director import stored
from greenroom.director.briefing import brief
from greenroom.director.chore import Directing
from greenroom.director.run import SummaryReader
from greenroom.director.settings import DirectorSettings
from greenroom.director.stored import Reading
from greenroom.director.text import one_line
from greenroom.director.view import FIELDS, View
from greenroom.prompt.fitting import fit
from greenroom.prompt.sections import Section, Slot
from greenroom.slots.module import Collection, Module
from greenroom.slots.play import Play
from greenroom.slots.turn import Scene, Turn
from greenroom.transcript.corrections import Item

__all__ = ["Director", "DirectorSettings"]

_HEADING = "How things stood a moment ago. Nobody acts on, or hints at, what they do not know:"
_STEERING = "The player asks this of you, out of character. Work it in without remarking on it:"
_DIRECTION = "The director suggests:"
_DAMAGED = (
    "The director's newest state is damaged, so this turn went without it. The director makes it "
    "again by itself."
)
_SINGLE = ("scene", "direction")
_SHARE_OF_THE_PROMPT = 8
_MOST_STEERS = 8
_MESSAGES_FOR_RELEVANCE = 3
_CHARACTERS_FOR_RELEVANCE = 4_000


class Director(Module):
    name = "director"
    quoting_kinds = (stored.KIND,)

    def __init__(self, settings: DirectorSettings, summary: SummaryReader | None = None) -> None:
        self._settings = settings
        self.chores = (Directing(settings, summary),)
        self.collections = tuple(_Notes(name, settings.steering_turns) for name in FIELDS)

    async def read_state(self, turn: Turn) -> None:
        reading = await stored.read(turn.play, self._settings.steering_turns)
        view, record = reading.shown, None if reading.stale else reading.record
        covers = (0, record.last) if record else None
        tokens = min(self._settings.state_tokens, turn.budget.prompt // _SHARE_OF_THE_PROMPT)
        if record is None:
            # Until a run has looked, nobody knows who is there.
            scene = view.state.scene.model_copy(update={"present": ()})
            view = view.of(view.state.model_copy(update={"scene": scene}))

        latest = turn.history[-_MESSAGES_FOR_RELEVANCE:]
        about = "\n".join(message.text[-_CHARACTERS_FOR_RELEVANCE:] for message in latest)
        count = turn.budget.tokens
        briefing = brief(view, about, tokens - count(_HEADING), count=count)
        if briefing.text:
            text = f"{_HEADING}\n{briefing.text}"
            turn.sections.append(Section("state", Slot.STATE, text, covers, optional=True))
        if turn.kind != "impersonate":
            turn.sections += _directions(view, covers, tokens)
        turn.scene = _scene(view)
        turn.warnings += _warnings(reading, turn)
        run = reading.stored.run
        turn.reports[self.name] = {
            "through": record.last if record else None,
            "withheld": reading.stale,
            "shown": list(briefing.shown),
            "left_out": list(briefing.left_out),
            "steering": [item["id"] for item in view.active_steering],
            "last_run": run and run.model_dump(mode="json", exclude={"consultations"}),
        }

    async def state(self, play: Play) -> dict[str, Any]:
        reading = await stored.read(play, self._settings.steering_turns)
        view, run = reading.shown, None if reading.stale else reading.stored.run
        # Experts read the card, and their advice may recite it.
        private = {"consultations"} if play.borrowed else None
        return {
            **{name: view.items(name) for name in FIELDS},
            "scene": view.scene,
            "through": reading.record.anchor if reading.record else None,
            "withheld": reading.stale,
            "damaged": bool(reading.damaged),
            "last_run": run and run.model_dump(mode="json", exclude=private),
        }


class _Notes(Collection):
    def __init__(self, name: str, steering_turns: int) -> None:
        self.name, self.fields, self.can_add = name, FIELDS[name], name not in _SINGLE
        self._steering_turns = steering_turns

    async def items(self, play: Play) -> list[Item]:
        return (await stored.read(play, self._steering_turns)).shown.items(self.name)


def _directions(view: View, covers: tuple[int, int] | None, tokens: int) -> list[Section]:
    sections = []
    for direction in view.direction:
        text = f"{_DIRECTION} {one_line(direction['text'])}"
        sections.append(Section("direction", Slot.DIRECTION, text, covers, optional=True))
    if wishes := [f"- {one_line(s['text'])}" for s in view.active_steering[-_MOST_STEERS:]]:
        text = "\n".join([_STEERING, *fit(wishes, tokens)])
        sections.append(Section("steering", Slot.DIRECTION, text))
    return sections


def _scene(view: View) -> Scene:
    scene = view.scene
    named = sorted((f for f in view.facts if f["name"]), key=lambda f: f.get("corrected", False))
    true = (fact for fact in named if fact["kind"] in ("fact", "secret"))
    facts = {"time": scene["time"]} if scene["time"] else {}
    facts |= {fact["name"]: fact["value"] for fact in true}
    return Scene(scene["place"] or None, tuple(scene["present"]) or None, facts)


def _warnings(reading: Reading, turn: Turn) -> list[str]:
    """A run's faults are told on the turn after it, and stay in the report until the next run."""
    record, run = reading.record, reading.stored.run
    warnings = [_DAMAGED] if reading.damaged else []
    replied = (m.position for m in reversed(turn.history) if m.role == "assistant")
    if record and run and record.last >= next(replied, 0):
        warnings += [f"director: {fault}" for fault in run.faults]
    return warnings
