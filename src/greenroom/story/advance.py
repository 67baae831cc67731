"""Advance world: what the kept reply changed, as far as the rules allow it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field

from greenroom.errors import GreenroomError
from greenroom.models.sizes import is_small
from greenroom.models.tasks import Helper, Task, prompt_file
from greenroom.search.terms import stem
from greenroom.story.briefing import outline
from greenroom.story.content import Story
from greenroom.story.evidence import Evidence, confirmed, find_quote, letters, to_sentence_end
from greenroom.story.grammar import PLAYER
from greenroom.story.mentions import Mentions, mentions
from greenroom.story.options import can_ask
from greenroom.story.rules import Situation
from greenroom.story.stage import stage_of
from greenroom.story.world import Pending, World

MOST_FOREGROUND = 12

_MOST_CLAIMS = 4
_MOST_CHARACTERS_OF_A_QUOTE = 400
_SHORT_QUOTE = 80
_MOST_TAKERS_TRIED = 2
_WORD = re.compile(r"[^\W_]+")


class Claim(BaseModel):
    quote: str
    change: Literal["goes_to", "is_stopped", "gets", "loses", "arrives", "leaves", "tells"]
    name: str


class Account(BaseModel):
    main_event: str
    changes: list[Claim] = Field(max_length=_MOST_CLAIMS)


ADVANCE = Task(
    name="story_advance",
    prompt=prompt_file(__package__, "advance.md"),
    output=Account,
    max_tokens=600,
)


@dataclass(frozen=True, slots=True)
class Advanced:
    status: Literal["settled", "pending"]
    world: World
    """While it is pending, the very snapshot that was given."""
    diagnostics: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _Change:
    statement: str
    apply: Callable[[], object]


class _Illegal(Exception):
    """Its text names only what the player has seen."""


async def advance_world(story: Story, world: World, evidence: Evidence, helper: Helper) -> Advanced:
    """Settles the oldest pending turn from its whole saved reply."""
    if not world.pending or world.ending or not evidence.replies:
        return Advanced("settled", without_oldest_pending(world))
    now = Situation(story, world)
    stage = stage_of(story, _scene_of(world.pending[0], now).snapshot())
    foreground, diagnostics = world.foreground, []
    try:
        account = await helper.run(
            ADVANCE,
            schema=_schema_for((await helper.model.info()).name),
            scene=outline(stage),
            topics=[a.topic for who in stage.present for a in who.answers if not a.heard],
            player=story.player_name,
            reply=await evidence.text_for(helper),
        )
        for claim in account.changes:
            if refusal := await _settle(now, world.pending[0], claim, evidence, helper):
                diagnostics.append(f"A claim about the last reply was not applied: {refusal}.")
    except GreenroomError as error:
        return Advanced("pending", world, (f"The world has not settled a reply yet. {error}",))
    if quote := find_quote(account.main_event[:_MOST_CHARACTERS_OF_A_QUOTE], evidence.replies):
        foreground = (*foreground, to_sentence_end(quote, evidence.replies))[-MOST_FOREGROUND:]
    now.run_on()
    settled = now.snapshot(foreground=foreground, untold=(*world.untold, *now.notes))
    return Advanced("settled", without_oldest_pending(settled), tuple(dict.fromkeys(diagnostics)))


def without_oldest_pending(world: World) -> World:
    return world.model_copy(update={"pending": world.pending[1:]})


def _schema_for(model: str) -> dict[str, Any]:
    schema = Account.model_json_schema()
    if is_small(model):
        # It fills whatever room it is given, and each claim costs a question.
        schema["properties"]["changes"]["maxItems"] = 1
        schema["properties"]["main_event"]["maxLength"] = _SHORT_QUOTE
        for field in ("quote", "name"):
            schema["$defs"]["Claim"]["properties"][field]["maxLength"] = _SHORT_QUOTE
    return schema


async def _settle(
    now: Situation, pending: Pending, claim: Claim, evidence: Evidence, helper: Helper
) -> str | None:
    """Applies the claim, or says why not."""
    quote = find_quote(claim.quote, evidence.replies)
    if quote is None:
        return "its quote is not in the reply"
    try:
        changes = _lawful(now, pending, claim)
    except _Illegal as illegal:
        return str(illegal)
    for change in changes:
        if await confirmed(helper, now.story, change.statement, quote, evidence.replies):
            change.apply()
            return None
    return "a second reading did not confirm it" if changes else None


def _scene_of(pending: Pending, now: Situation) -> Situation:
    """To ask questions of: the world as it is, in the place and company of that turn."""
    if pending.turn == now.turn:
        return now
    visits = {who: who in pending.present for who in now.story.cast}
    return Situation(now.story, now.snapshot(place=pending.place, visits=visits))


def _lawful(now: Situation, pending: Pending, claim: Claim) -> list[_Change]:
    """What the claim may mean, to try in order. Nothing where it is so already, or overtaken."""
    if claim.change in ("gets", "loses"):
        return _item(now, _scene_of(pending, now), claim)
    if claim.change == "tells":
        return _testimony(now, _scene_of(pending, now), claim)
    if pending.turn != now.turn:
        return []
    if claim.change in ("arrives", "leaves"):
        return _visit(now, claim)
    return _walk(now, pending, claim)


def _walk(now: Situation, pending: Pending, claim: Claim) -> list[_Change]:
    places, player, origin = now.story.places, now.story.player_name, pending.walked_from
    if claim.change == "is_stopped":
        if origin is None:
            return []
        statement = f"{player} is stopped before getting to {places[now.place].name}."
        return [_Change(statement, lambda: now.go(origin))]
    routes = now.routes()
    known = [now.place, *routes, *(way.to for way in now.exits())]
    place = _named(claim.name, {id_: [places[id_].name] for id_ in known})
    if place is None:
        raise _Illegal("no known way leads to that place")
    if place == now.place:
        return []
    if place not in routes:
        raise _Illegal(f"the way to {places[place].name} is barred")
    return [_Change(f"{player} goes to {places[place].name}.", lambda: now.go(place))]


def _item(now: Situation, scene: Situation, claim: Claim) -> list[_Change]:
    items, player = now.story.items, now.story.player_name
    at_hand = [
        id_ for holder in (PLAYER, scene.place, *scene.present()) for id_ in scene.items_of(holder)
    ]
    item = _named(claim.name, {id_: [items[id_].name, *items[id_].aliases] for id_ in at_hand})
    if item is None:
        raise _Illegal("nobody here holds such an item")
    if (now.holder(item) == PLAYER) == (claim.change == "gets"):
        return []
    name = items[item].name
    if items[item].guarded:
        raise _Illegal(f"{name} changes hands only by the story's rules")
    if claim.change == "gets":
        return [_Change(f"{player} gets {name}.", lambda: now.hand(item, PLAYER))]
    # Whoever the quote names may only be looking on, so the question must name them too.
    cast, present = now.story.cast, scene.present()
    named = Mentions(list(_cast_names(now, present).values())).find(claim.quote)
    takers = [present[index] for index in named[:_MOST_TAKERS_TRIED]]
    statements = [(who, f"{cast[who].name} gets {name} from {player}.") for who in takers]
    statements.append((scene.place, f"{player} parts with {name}."))
    return [_Change(statement, partial(now.hand, item, to)) for to, statement in statements]


def _visit(now: Situation, claim: Claim) -> list[_Change]:
    met = [who for who in now.story.cast if now.has_fact("met", who)]
    who, arrives = _named(claim.name, _cast_names(now, met)), claim.change == "arrives"
    if who is None or now.is_here(who) == arrives:
        return []  # The Actor may bring on extras, who are no business of the world's.
    name = now.story.cast[who].name
    near = {now.place, *(way.to for way in now.exits() if now.holds(way.needs))}
    if arrives and now.usual_place(who) not in near:
        raise _Illegal(f"{name} cannot be here now")
    statement = f"{name} arrives." if arrives else f"{name} goes away."
    return [_Change(statement, lambda: now.visits.update({who: arrives}))]


def _testimony(now: Situation, scene: Situation, claim: Claim) -> list[_Change]:
    testimony = now.story.testimony
    topics = {
        id_: [words.topic]
        for id_, (_, words) in testimony.items()
        if can_ask(scene, id_) and scene.holds(words.needs) and not now.has_fact("heard", id_)
    }
    if (told := _named(claim.name, topics)) is None:
        return []
    who, words = testimony[told]
    return [_Change(f"{now.story.cast[who].name} says this: {words.says}", lambda: now.hear(told))]


def _cast_names(now: Situation, ids: list[str]) -> dict[str, list[str]]:
    return {who: [now.story.cast[who].name, *now.story.cast[who].aliases] for who in ids}


def _named(text: str, names: Mapping[str, list[str]]) -> str | None:
    """The one thing that a model means by a name, which it may have cut short or padded."""
    said, words = letters(text), _stemmed(text)
    exact = [id_ for id_, own in names.items() if said in map(letters, own)]
    found = exact or [
        id_
        for id_, own in names.items()
        if any(mentions(words, [name]) or mentions(name, [words]) for name in map(_stemmed, own))
    ]
    return found[0] if said and len(found) == 1 else None


def _stemmed(name: str) -> str:
    return " ".join(map(stem, _WORD.findall(name.casefold())))
