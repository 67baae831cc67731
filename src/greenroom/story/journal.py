"""What helpers have derived for a story, as items that the player can read and correct."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, StringConstraints

from greenroom.slots.module import Collection
from greenroom.slots.play import Play
from greenroom.story.coordinator import Coordinator, Standing
from greenroom.story.narrative import Narrative
from greenroom.story.passage import plain
from greenroom.transcript.corrections import Correction, Item, overlay

JOURNAL = "story_journal"
PLANS = "story_plans"


class Line(BaseModel):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1_000)]


class Journal(Collection):
    """The foreground events, in the replies' own words, and the player's notes."""

    name, fields, can_add = JOURNAL, Line, True

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator

    async def items(self, play: Play) -> list[Item]:
        corrections = await play.read(lambda path: path.corrections(JOURNAL))
        return journal(await self._coordinator.standing(play), corrections)


class Plans(Collection):
    """The beats and directions that a helper wrote. It read only the stage, so none is secret."""

    name, fields = PLANS, Line

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator

    async def items(self, play: Play) -> list[Item]:
        corrections = await play.read(lambda path: path.corrections(PLANS))
        narrative = (await self._coordinator.standing(play)).envelope.narrative
        return overlay(_plans(narrative), corrections)


def journal(standing: Standing, corrections: Mapping[str, Correction]) -> list[Item]:
    lines = (
        {"id": quote.message, "text": plain(text), "message": quote.message}
        for quote in standing.envelope.world.foreground
        if (text := quote.read(standing.texts))
    )
    return overlay(lines, corrections)


def corrected(narrative: Narrative, corrections: Mapping[str, Correction]) -> Narrative:
    """The narrative as the Actor is to be told of it."""
    if not corrections:
        return narrative
    texts = {item["id"]: item["text"] for item in overlay(_plans(narrative), corrections)}
    planned = {
        id_: plan.model_copy(update={"task": texts[id_]})
        for id_, plan in narrative.planned.items()
        if id_ in texts
    }
    rewrites = {
        scope: rewrite.model_copy(update={"text": texts[id_]})
        for scope, rewrite in narrative.rewrites.items()
        if (id_ := f"{scope}-{rewrite.turn}") in texts
    }
    return narrative.model_copy(update={"planned": planned, "rewrites": rewrites})


def _plans(narrative: Narrative) -> list[Item]:
    return [
        *(
            {"id": id_, "kind": "beat", "text": plan.task}
            for id_, plan in narrative.planned.items()
        ),
        *(
            {"id": f"{scope}-{rewrite.turn}", "kind": "direction", "text": rewrite.text}
            for scope, rewrite in narrative.rewrites.items()
        ),
    ]
