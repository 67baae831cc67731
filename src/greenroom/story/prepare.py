"""Prepare turn: from the player's words to the world that the Actor will tell of."""

import asyncio
from dataclasses import dataclass

from pydantic import BaseModel

from greenroom.errors import GreenroomError
from greenroom.models.sizes import is_small
from greenroom.models.tasks import Helper, Task, TextTask, prompt_file
from greenroom.story.acting import act
from greenroom.story.briefing import outline
from greenroom.story.content import Story
from greenroom.story.evidence import clipped, letters
from greenroom.story.mentions import mentions
from greenroom.story.options import Option, options
from greenroom.story.passage import plain
from greenroom.story.stage import Stage, stage_of
from greenroom.story.world import Intent, Outcome, World


class Reading(BaseModel):
    option: str


INTENT = Task(
    name="story_intent",
    prompt=prompt_file(__package__, "intent.md"),
    output=Reading,
    max_tokens=200,
)
ESCORT = TextTask(name="story_escort", prompt=prompt_file(__package__, "escort.md"), max_tokens=200)

PLAIN = Intent(verb="other")
FREE_OPTIONS = {
    "I only talk.": Intent(verb="talk"),
    "I do something else, which is easy.": PLAIN,
    "I do something else, which is risky.": Intent(verb="risk"),
    "I attempt the impossible.": Intent(verb="impossible"),
    "I abandon this story.": Intent(verb="leave"),
}

_MOST_OPTIONS = 60
_MOST_CHARACTERS_OF_AN_ACTION = 2_000
_MOST_CHARACTERS_OF_A_CUE = 400
_STOCK_ESCORTS = {
    "impossible": "It does not work here. Show what comes of the attempt instead.",
    "leave": "Something in this scene gives a good reason to stay. The choice is left open.",
}


@dataclass(frozen=True, slots=True)
class Prepared:
    world: World
    outcome: Outcome
    """The flags, the surfacing, the dice and the diagnostics."""
    stage: Stage


async def prepare_turn(
    story: Story,
    world: World,
    action: str | Intent,
    *,
    turn: int,
    seed: str,
    helper: Helper | None = None,
    last_reply: str = "",
    dice: bool = True,
    seconds: float | None = None,
) -> Prepared:
    """Given the world that it made for this `turn`, it resumes that. Each call has `seconds`."""
    if world.outcome and world.turn == turn:
        return Prepared(world, world.outcome, stage_of(story, world))
    text = clipped(action, _MOST_CHARACTERS_OF_AN_ACTION) if isinstance(action, str) else ""
    flags, faults = [], []
    intent = action if isinstance(action, Intent) else intent_as_offered(story, world, action)
    if intent is None and helper and not world.ending:
        try:
            async with asyncio.timeout(seconds):
                intent = await _read_intent(story, world, text, last_reply, helper)
        except (GreenroomError, TimeoutError) as error:
            flags.append("intent_failed")
            faults.append(f"Your words were played as a plain action, with no check. {_why(error)}")
    intent = intent or PLAIN

    after = act(story, world.model_copy(update={"turn": turn - 1}), intent, seed, dice=dice)
    stage = stage_of(story, after)
    escort = "" if after.ending else _STOCK_ESCORTS.get(intent.verb, "")
    if escort:
        flags.append("escorted")
    # Asked for advice, a small model tells the scene, and has the player leave or get hurt.
    if escort and helper and text and not is_small(helper.model.name):
        try:
            async with asyncio.timeout(seconds):
                escort = await _escort(story, stage, intent, text, helper)
        except (GreenroomError, TimeoutError) as error:
            faults.append(f"The escort gave no answer, so a stock one was used. {_why(error)}")

    assert after.outcome
    outcome = after.outcome.model_copy(
        update={
            "escort": escort,
            "flags": (*after.outcome.flags, *flags),
            "diagnostics": tuple(faults),
        }
    )
    return Prepared(after.model_copy(update={"outcome": outcome}), outcome, stage)


def intent_as_offered(story: Story, world: World, text: str) -> Intent | None:
    """Words that are an option's own need no model to read them."""
    said = letters(text)
    return next((o.intent for o in options(story, world) if said and letters(o.text) == said), None)


async def _read_intent(
    story: Story, world: World, text: str, last_reply: str, helper: Helper
) -> Intent:
    meant = [option for option in options(story, world) if _may_mean(story, option, text)]
    menu = {option.text: option.intent for option in meant[:_MOST_OPTIONS]} | FREE_OPTIONS
    by_letters = {letters(label): intent for label, intent in menu.items()}

    def check(reading: Reading) -> None:
        if letters(reading.option) not in by_letters:
            raise ValueError('"option" must be one line of the list, copied exactly')

    schema = {
        "type": "object",
        "properties": {"option": {"type": "string", "enum": list(menu)}},
        "required": ["option"],
        "additionalProperties": False,
    }
    scene = outline(stage_of(story, world))
    # "Yes, let's" means nothing alone. A small model is given only what it must match.
    cue = "" if is_small(helper.model.name) else plain(last_reply)[-_MOST_CHARACTERS_OF_A_CUE:]
    reading = await helper.run(
        INTENT, check=check, schema=schema, scene=scene, menu=menu, cue=cue, text=text
    )
    return by_letters[letters(reading.option)]


def _may_mean(story: Story, option: Option, text: str) -> bool:
    keys = story.actions[option.intent.target].keys if option.intent.verb == "do" else ()
    return not keys or mentions(text, keys)


async def _escort(story: Story, stage: Stage, intent: Intent, text: str, helper: Helper) -> str:
    return await helper.write(
        ESCORT,
        premise=clipped(story.premise, _MOST_CHARACTERS_OF_AN_ACTION),
        scene=outline(stage),
        place=stage.place.description,
        text=text,
        leaving=intent.verb == "leave",
    )


def _why(error: Exception) -> str:
    return str(error) or "The helper model took too long."
