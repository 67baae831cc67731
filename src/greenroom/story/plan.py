"""Plan cycle and rebranch. Their words reach the Actor, so they read only the stage."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from greenroom.cards.language import language_name
from greenroom.errors import BadModelOutput, GreenroomError
from greenroom.models.tasks import Helper, Question, Task, prompt_file
from greenroom.story.briefing import outline
from greenroom.story.content import PLANNED, Kind, Scope, Story
from greenroom.story.evidence import SURE, Evidence, clipped, find_quote
from greenroom.story.narrative import (
    Narrative,
    Planned,
    Rewrite,
    authored_directions,
    directions,
    standing_rewrite,
)
from greenroom.story.passage import plain
from greenroom.story.rules import Situation
from greenroom.story.stage import stage_of
from greenroom.story.world import World

_Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=4, max_length=400)]
_MOST_CHARACTERS_OF_A_PART = 2_400


class Idea(BaseModel):
    task: _Sentence
    outcome: _Sentence
    kind: Kind
    scope: Scope


class Plan(BaseModel):
    beats: list[Idea] = Field(min_length=1, max_length=3)


class Turning(BaseModel):
    direction: _Sentence
    bridge: _Sentence


PLAN = Task(
    name="story_plan",
    prompt=prompt_file(__package__, "plan.md"),
    output=Plan,
    max_tokens=700,
    temperature=0.6,
)
REBRANCH = Task(
    name="story_rebranch",
    prompt=prompt_file(__package__, "rebranch.md"),
    output=Turning,
    temperature=0.6,
)
VETO = Question(name="story_veto", prompt=prompt_file(__package__, "veto.md"))


@dataclass(frozen=True, slots=True)
class Replanned:
    narrative: Narrative
    """On failure, the very snapshot that was given."""
    diagnostics: tuple[str, ...] = ()


def plan_is_due(world: World, narrative: Narrative) -> bool:
    fresh = narrative.planned_on != world.turn
    return narrative.need_plan and fresh and not narrative.awaiting and not world.ending


async def plan_cycle(
    story: Story, world: World, narrative: Narrative, recent: Evidence, helper: Helper
) -> Replanned:
    """New objectives in place of the last cycle's, if a plan is due."""
    if not plan_is_due(world, narrative):
        return Replanned(narrative)
    now = Situation(story, world)
    try:
        plan = await helper.run(
            PLAN,
            directions=directions(now, narrative),
            phase=narrative.phase,
            cast=[story.cast[who].name for who in now.present()],
            **_setting(story, world, recent),
        )
        ideas = [idea for idea in plan.beats if _is_the_actors(idea, story.player_name, recent)]
        if not ideas:
            raise BadModelOutput("The helper's ideas were all told already, or the player's to do.")
        await _veto(story, " ".join(f"{idea.task} {idea.outcome}" for idea in ideas), helper)
    except GreenroomError as error:
        return Replanned(narrative, (f"No new beats could be planned. {error}",))
    rewrites = filter(None, (standing_rewrite(now, narrative, s) for s in narrative.rewrites))
    read_from = min([recent.first, *(rewrite.read_from for rewrite in rewrites)])
    planned: dict[str, Planned] = {}
    for number, idea in enumerate(ideas, 1):
        setup = tuple(planned)[:1] if idea.kind == "reward" else ()
        planned[f"{PLANNED}{world.turn}-{number}"] = Planned(
            task=idea.task,
            outcome=idea.outcome,
            kind="setup" if idea.kind == "reward" and not setup else idea.kind,
            scope=idea.scope,
            after=setup,
            when=(f"at {world.place}",),
            read_from=read_from,
        )
    update = {"planned": planned, "need_plan": False, "planned_on": world.turn}
    return Replanned(narrative.without(narrative.planned).model_copy(update=update))


async def rebranch(
    story: Story, world: World, narrative: Narrative, scope: Scope, recent: Evidence, helper: Helper
) -> Replanned:
    """Rewrites one scope's direction. Where all of that is locked, no model is called."""
    in_force = authored_directions(Situation(story, world), scope)
    loose = tuple(id_ for id_ in in_force if not story.directions[id_].locked)
    if world.ending or (in_force and not loose) or not (loose or story.improvise):
        return Replanned(narrative)
    try:
        # It starts from the author's text each time, so that no old reply lives on in a chain.
        turning = await helper.run(
            REBRANCH,
            scope=scope,
            old=[story.directions[id_].text for id_ in loose],
            locked=[story.directions[id_].text for id_ in in_force if id_ not in loose],
            **_setting(story, world, recent),
        )
        await _veto(story, f"{turning.direction} {turning.bridge}", helper)
    except GreenroomError as error:
        return Replanned(narrative, (f"The {scope} plot keeps its direction. {error}",))
    rewrite = Rewrite(
        text=turning.direction,
        replaces=loose,
        bridge=turning.bridge,
        turn=world.turn,
        read_from=recent.first,
    )
    planned = narrative.planned.items()
    after = narrative.without(
        [i for i, p in planned if p.scope == scope and i not in narrative.done]
    )
    return Replanned(after.model_copy(update={"rewrites": after.rewrites | {scope: rewrite}}))


def _is_the_actors(idea: Idea, player: str, recent: Evidence) -> bool:
    """Something new, which may befall the player but is not their deed."""
    by_player = rf"(?i)({re.escape(player)}|you|the player)(?![a-z'’的被]| (is|are)\b)"
    return not re.match(by_player, idea.outcome) and not find_quote(idea.outcome, recent.replies)


def _setting(story: Story, world: World, recent: Evidence) -> dict[str, Any]:
    stage = stage_of(story, world)
    about = [story.card.description, story.card.scenario] if story.card else []
    passage = "\n".join(map(plain, recent.replies.values()))
    return {
        "premise": clipped("\n".join([*about, story.premise]).strip(), _MOST_CHARACTERS_OF_A_PART),
        "truths": [truth.text for truth in story.truths if not truth.secret],
        "scene": outline(stage),
        "known": clipped(" ".join(stage.known), _MOST_CHARACTERS_OF_A_PART),
        "action": clipped(recent.action, _MOST_CHARACTERS_OF_A_PART),
        "passage": clipped(passage, _MOST_CHARACTERS_OF_A_PART),
        "player": story.player_name,
        "language": language_name(story.language_code),
    }


async def _veto(story: Story, plan: str, helper: Helper) -> None:
    """The one helper that reads secrets. Only its yes or no is used."""
    truths = [truth.text for truth in story.truths]
    if not truths:
        return
    try:
        contradicts = await helper.yes_probability(VETO, truths=truths, plan=plan)
    except GreenroomError as error:
        # A provider's complaint may quote the prompt, and the player reads the warning.
        raise BadModelOutput(
            f"The helper's idea could not be checked against the story's truths ({error.code})."
        ) from None
    if contradicts >= SURE:
        raise BadModelOutput("The helper's idea went against the story's locked truths.")
