"""The player's view of a story in play, and the author's. Both are JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

from greenroom.story.content import Story
from greenroom.story.deal import beat_of
from greenroom.story.envelope import Envelope
from greenroom.story.options import choices
from greenroom.story.rules import Situation
from greenroom.story.stage import stage_of
from greenroom.story.world import Roll

View = Mapping[str, Any]

_MARKS = {"open": "[ ]", "done": "[x]", "failed": "[-]"}


def player_view(story: Story, envelope: Envelope) -> dict[str, Any]:
    """It is the stage, less what the cast have not said yet."""
    world, stage = envelope.world, stage_of(story, envelope.world)
    outcome = world.outcome
    return {
        "story": story.name,
        "turn": world.turn,
        **stage.model_dump(mode="json", exclude={"player", "present"}),
        "present": [{"name": who.name, "description": who.description} for who in stage.present],
        "map": _map(Situation(story, world)),
        "heard": [
            {"who": story.cast[who].name, "topic": words.topic, "text": words.says}
            for id_, (who, words) in story.testimony.items()
            if f"heard {id_}" in world.facts
        ],
        "roll": outcome.roll.model_dump(mode="json") if outcome and outcome.roll else None,
        "surfacing": [note.model_dump() for note in outcome.surfacing] if outcome else [],
        "flags": list(outcome.flags) if outcome else [],
        "choices": [{"id": option.id, "text": option.text} for option in choices(story, world)],
        "waiting_for_acceptance": bool(world.pending),
    }


def _map(now: Situation) -> list[dict[str, Any]]:
    """The places that the player has been to, and those that they have seen the way to.

    Whether a far lock has opened is not for them to know from here.
    """
    places = now.story.places
    ways = {id_: now.exits(id_) for id_ in places if now.has_fact("visited", id_)}
    seen = dict.fromkeys([*ways, *(way.to for exits in ways.values() for way in exits)])
    return [
        {
            "name": places[id_].name,
            "here": id_ == now.place,
            "visited": id_ in ways,
            "exits": [
                {"to": places[way.to].name, "locked": id_ == now.place and not now.holds(way.needs)}
                for way in ways.get(id_, ())
            ],
        }
        for id_ in seen
    ]


def author_view(story: Story, envelope: Envelope) -> dict[str, Any]:
    """Everything, secrets included."""
    world, narrative = envelope.world, envelope.narrative
    now = Situation(story, world)
    dealt = narrative.event.objective if narrative.event else None

    def visibility(id_: str) -> str:
        return next((word for word in ("revealed", "hinted") if now.has_fact(word, id_)), "hidden")

    return {
        "player": player_view(story, envelope),
        "truths": [truth.model_dump() for truth in story.truths],
        "cast": [
            {
                "id": id_,
                "name": member.name,
                "place": world.place if now.is_here(id_) else now.usual_place(id_) or None,
                "secret": member.secret,
                "lies": [words.says for words in member.testimony.values() if not words.honest],
            }
            for id_, member in story.cast.items()
        ],
        "items": [
            {"id": id_, "name": item.name, "holder": now.holder(id_) or None}
            for id_, item in story.items.items()
        ],
        "clocks": [
            {"id": id_, "name": clock.name, "ticks": world.ticks.get(id_, 0), "size": clock.size}
            for id_, clock in story.clocks.items()
        ],
        "undercurrents": [
            {"id": id_, "secret": current.secret, "visibility": visibility(id_)}
            for id_, current in story.undercurrents.items()
        ],
        "clues": [
            {"id": id_, "text": clue.text, "known": now.has_fact("knows", id_)}
            for id_, clue in story.clues.items()
        ],
        "objectives": [
            {
                "id": id_,
                "task": objective.task,
                "kind": objective.kind,
                "status": "done" if id_ in narrative.done else "dealt" if id_ == dealt else "open",
            }
            for id_, objective in {**story.objectives, **narrative.planned}.items()
        ],
        "beat": beat_of(story, world, narrative).model_dump(mode="json"),
        "world": world.model_dump(mode="json"),
        "narrative": narrative.model_dump(mode="json"),
    }


def player_text(view: View, *, brief: bool = False) -> str:
    """For a terminal. `brief` is what to show after each reply. The choices are left out."""
    dials = [f"{dial['name']} {_dial(dial)}" for dial in view["clocks"]]
    lines = [" · ".join(filter(None, [view["place"]["name"], view["time"], *dials]))]
    if view["roll"]:
        lines.append(f"Roll: {Roll.model_validate(view['roll'])}")
    if brief:
        news = (note for note in view["surfacing"] if note["kind"] != "ending")
        lines += [
            note["text"]
            if note["kind"] in ("result", "event")
            else f"New {'secret' if note['kind'] == 'reveal' else note['kind']}: {note['text']}"
            for note in news
        ]
    else:
        lines += [
            *_row("Here", (who["name"] for who in view["present"])),
            *_row("In sight", view["items"]),
            *_row("Ways out", (w["to"] + " (barred)" * w["locked"] for w in view["exits"])),
            *_row("You carry", (item["name"] for item in view["inventory"])),
            *_block(
                "Goals", (f"{_MARKS[goal['status']]} {goal['text']}" for goal in view["goals"])
            ),
            *_block("You know", view["known"]),
            *_block("You were told", (f"{said['who']}: {said['text']}" for said in view["heard"])),
            *_block("Journal", (line["text"] for line in view.get("journal", ()))),
        ]
    if ending := view["ending"]:
        lines += [f"The end: {ending['name']}", ending["description"]]
    return "\n".join(lines)


def author_text(view: View) -> str:
    beat, narrative = view["beat"], view["narrative"]
    cast = (f"{c['name']} at {c['place'] or 'no place'}. {c['secret']}" for c in view["cast"])
    lines = [
        player_text(view["player"]),
        "",
        f"Turn {view['player']['turn']} · {beat['phase']} · {beat['emotion']}",
        *_row("Beat", filter(None, [beat["task"]])),
        *_block("Directions", beat["directions"]),
        *_block(
            "Objectives", (f"{o['id']} ({o['status']}): {o['task']}" for o in view["objectives"])
        ),
        *_row("Owed", narrative["debts"]),
        *_block("Truths", (truth["text"] for truth in view["truths"])),
        *_block("Cast", (line.strip() for line in cast)),
        *_row(
            "Items", (f"{item['name']} ({item['holder'] or 'nowhere'})" for item in view["items"])
        ),
        *_row("Clocks", (f"{clock['name']} {_dial(clock)}" for clock in view["clocks"])),
        *_block("Off stage", (f"({u['visibility']}) {u['secret']}" for u in view["undercurrents"])),
        *_block("Clues to find", (clue["text"] for clue in view["clues"] if not clue["known"])),
    ]
    return "\n".join(lines)


def _dial(clock: View) -> str:
    return f"{clock['ticks']}/{clock['size']}"


def _row(heading: str, items: Iterable[str]) -> list[str]:
    text = ", ".join(items)
    return [f"{heading}: {text}"] if text else []


def _block(heading: str, items: Iterable[str]) -> list[str]:
    lines = [f"  {item}" for item in items]
    return [f"{heading}:", *lines] if lines else []
