"""The stage and the beat in words, for the Actor and for helpers. It never sees the story."""

from collections.abc import Iterable

from greenroom.story.deal import Beat
from greenroom.story.stage import Presence, Stage, Thing
from greenroom.story.world import Outcome

_TALKING = ("talk", "other", "ask")
_NEWS = {
    "result": "",
    "event": "",
    "ending": "",
    "item": "{player} now has ",
    "clue": "{player} learns: ",
    "hint": "A sign, to be left unexplained: ",
    "reveal": "It comes out: ",
}


def outline(stage: Stage) -> str:
    """The scene by names alone."""
    lines = [
        f"Place: {stage.place.name}" + (f", at {stage.time}" if stage.time else ""),
        _listed("Here", (person.name for person in stage.present)),
        _listed("Lying here", stage.items),
        _listed(f"{stage.player} carries", (item.name for item in stage.inventory)),
        _listed("Ways out", (way.to + " (barred)" * way.locked for way in stage.exits)),
    ]
    return _lines(lines)


def scene_text(stage: Stage, outcome: Outcome | None) -> str:
    """Answers are there only when the player talks freely, or a model would blurt them out."""
    talking = outcome is None or outcome.intent.verb in _TALKING
    asked = outcome is not None and outcome.intent.verb == "ask"
    return _lines(
        [
            outline(stage),
            stage.place.description,
            *(_person(person, talking, asked) for person in stage.present),
            _listed("Clocks", (f"{dial.name} {dial.ticks}/{dial.size}" for dial in stage.clocks)),
        ]
    )


def known_text(stage: Stage, outcome: Outcome | None) -> str:
    news = {note.text for note in outcome.surfacing} if outcome else set()
    carried = (f"{item.name}: {item.description}" for item in stage.inventory if item.description)
    facts = (fact for fact in (*stage.known, *carried) if fact not in news)
    return _bulleted(f"{stage.player} knows", facts)


def outcome_text(stage: Stage, outcome: Outcome | None) -> str:
    player = stage.player
    news = [
        _NEWS[note.kind].format(player=player) + note.text
        for note in (outcome.surfacing if outcome else ())
        if note.kind in _NEWS
    ]
    if stage.ending:
        return _ending(stage.ending, news)
    lines = []
    if stage.exits:
        lines.append(
            f"{player} goes no further this turn. Invent no way out, and no clue to a secret."
        )
    if outcome:
        lines += _verdict(stage, outcome)
    return _lines([*lines, _bulleted("This happens now. Tell all of it in your reply", news)])


def _verdict(stage: Stage, outcome: Outcome) -> list[str]:
    player, lines = stage.player, []
    if "moved" in outcome.flags:
        come = "come" if "first_visit" in outcome.flags else "come back"
        via = f", by way of {' and '.join(outcome.via)}" if outcome.via else ""
        lines.append(f"{player} has just {come} to {stage.place.name}{via}. Describe the arrival.")
    if outcome.intent.verb == "look":
        lines.append(f"Describe what {player} can see here.")
    if "refused" in outcome.flags:
        lines.append(f"What {player} tries does not work.")
    if outcome.roll:
        result = "succeeds" if outcome.roll.passed else "fails, and it costs something"
        lines.append(f"The dice have decided: {player}'s attempt {result}. Do not mention dice.")
    if outcome.escort:
        lines.append(f"Let {player} try, and have the world answer like this: {outcome.escort}")
    return lines


def beat_text(beat: Beat) -> str:
    lines = []
    if beat.bridge:
        lines.append(f"The story turns: {beat.bridge}")
    if beat.task:
        lead = (
            "If it fits, work this in" if beat.fresh else "Unless it is already told, work this in"
        )
        lines.append(f"{lead}. It is a task, not yet a fact: {beat.task}")
    lines.append(_listed("Where the story is heading", beat.directions, " "))
    lines.append(f"Phase: {beat.phase}. Mood: {beat.emotion}.")
    return _lines(lines)


def _ending(ending: Thing, news: list[str]) -> str:
    if ending.description in news:
        return _bulleted("The story ends with this reply. Tell all of this, and close", news)
    return f"The story is over, and this is its epilogue. It ended so: {ending.description}"


def _person(person: Presence, talking: bool, asked: bool) -> str:
    about = " ".join(filter(None, [person.description, person.manner]))
    answers = [
        f"- Only if asked about {answer.topic}: {answer.text or 'avoids the question.'}"
        for answer in person.answers
        if talking and (answer.heard or not asked)
    ]
    holding = _listed(f"{person.name} has", person.holding)
    return _lines([about and f"{person.name}: {about}", holding, *answers])


def _listed(heading: str, items: Iterable[str], between: str = "; ") -> str:
    text = between.join(items)
    return text and f"{heading}: {text}"


def _bulleted(heading: str, items: Iterable[str]) -> str:
    text = "".join(f"\n- {item}" for item in items)
    return text and f"{heading}:{text}"


def _lines(lines: Iterable[str]) -> str:
    return "\n".join(filter(None, lines))
