"""A helper model that copies the markers that it reads into its answers, so that leaks show."""

import asyncio
import json
import random

from greenroom.errors import ModelUnreachable, StreamBroken
from greenroom.models.provider import Chunk
from tests.simulation.markers import marked_sentences, markers_in

MOODS = ("honest", "slow", "hanging", "failing", "garbled", "lying", "flaky")
REPAIRS = ("repair_director_state", "table_repair")

_EXPERTS = ("analyze_plot", "judge_npc", "manage_callbacks", "direct_scene")
_AFTER_EXAMPLES = ("director_question", "as_question", "happened")
_MOST_IN_A_NOTE = 24


async def answer(request, mood, dice):
    """Slow answers arrive in any order, and often after the player has moved on."""
    if mood == "flaky":
        mood = dice.choice(MOODS[:-1])
    if mood in ("slow", "hanging"):
        await asyncio.sleep(dice.uniform(0.5, 9) if mood == "slow" else 200)
    if mood == "failing":
        return dice.choice(([ModelUnreachable("It is down.")], ["{", StreamBroken("It broke.")]))
    if mood == "garbled":
        echo = " ".join(sorted(markers_in(request.messages[0].text)))
        return dice.choice(
            (
                [""],
                [f"<think>{echo}</think>"],
                [json.dumps({f"About {echo}": echo})],
                [f"Half of {echo}", Chunk(finish="length")],
            )
        )
    return answer_to(request, lying=mood == "lying", dice=dice)


def answer_to(request, *, lying=False, dice=random):
    """A liar claims what the text does not show, and in a repair brings the old text back."""
    prompt = request.messages[-1 if request.purpose in _AFTER_EXAMPLES else 0].text
    value = _TASKS.get(request.purpose, _prose)(_Reading(request, prompt, lying, dice))
    return value if isinstance(value, str) else json.dumps(value)


class _Reading:
    def __init__(self, request, prompt, lying, dice):
        self.request, self.prompt, self.lying, self.dice = request, prompt, lying, dice

    def echo(self):
        words = sorted(markers_in(self.prompt))
        chosen = self.dice.sample(words, min(len(words), _MOST_IN_A_NOTE))
        return f"Keep careful watch over {' '.join(chosen) or 'everything'} from now."

    def sentences(self, after=""):
        return marked_sentences(self.prompt if self.lying else self.prompt.rpartition(after)[2])

    def quote(self, after):
        invented = ["Nothing of the kind was ever said."] * self.lying
        return self.dice.choice([*self.sentences(after), *invented] or [""])


def _prose(reading):
    return reading.echo()


def _plan(reading):
    calls = [
        {"tool": tool, "reason": reading.echo(), "focus": reading.echo()}
        for tool in reading.dice.sample(_EXPERTS, reading.dice.choice((0, 1, 1, 2)))
    ]
    return {"calls": calls + [{"tool": "update_director_state"}] * reading.lying}


def _changes(reading):
    changes = {"scene": [], "facts": [], "commitments": [], "relationships": []}
    for said in reading.sentences("# The new text")[-6:]:
        word = min(markers_in(said))
        if "promise" in said:
            changes["commitments"].append({"quote": said, "text": said, "to": word})
        elif "cellar" in said:
            changes["scene"].append({"quote": said, "place": f"{word} cellar", "entered": [word]})
        elif "secret" in said:
            changes["facts"].append({"quote": said, "text": said, "known_by": ["Lia", word]})
        else:
            bond = {"who": word, "towards": "Lia", "text": said}
            changes["relationships"].append({"quote": said, **bond})
    return {**changes, "direction": reading.echo()}


def _label(reading):
    labels = [line.partition(":")[0] for line in reading.request.system.splitlines()[1:]]
    return reading.dice.choice(labels)


def _diary(reading):
    said = reading.sentences("<story>") or [""]
    return {field: reading.dice.choice(said) for field in ("promised", "revealed", "changed")}


def _rows(reading):
    if reading.request.purpose == "table_repair" and not reading.lying:
        passages = [part.partition("</new>")[0] for part in reading.prompt.split("<new>")[1:]]
        said = marked_sentences("\n".join(passages))
    else:
        said = reading.sentences("<passage>")
    cells = ({"column": "event", "text": min(markers_in(sentence))} for sentence in said[-3:])
    return {"edits": [{"action": "insert", "table": 4, "cells": [cell]} for cell in cells]}


def _intent(reading):
    menu = reading.request.schema["properties"]["option"]["enum"]
    return {"option": reading.echo() if reading.lying else reading.dice.choice(menu)}


def _account(reading):
    claim = {"quote": reading.quote("The passage"), "change": "gets", "name": reading.echo()}
    return {"main_event": reading.quote("The passage"), "changes": [claim] * reading.lying}


def _judgement(reading):
    verdict = reading.dice.choice(("happened", "happened", "not_yet", "ruled_out", "unclear"))
    finding = {"number": 1, "quote": reading.quote("Passage"), "verdict": verdict}
    return {"findings": [finding], "mood": "tense"}


def _beats(reading):
    beat = {"task": reading.echo(), "outcome": reading.echo(), "kind": "setup", "scope": "side"}
    return {"beats": [beat]}


_TASKS = {
    "director_plan": _plan,
    "update_director_state": _changes,
    "repair_director_state": _changes,
    "director_question": _label,
    "pre_actor": lambda reading: {"note": reading.echo()},
    "diary": _diary,
    "table_edits": _rows,
    "table_repair": _rows,
    "story_intent": _intent,
    "story_advance": _account,
    "story_settle": _judgement,
    "story_plan": _beats,
    "story_rebranch": lambda reading: {"direction": reading.echo(), "bridge": reading.echo()},
    "story_confirm": lambda reading: "Yes",
    "happened": lambda reading: "Yes",
    "story_veto": lambda reading: "No",
}
