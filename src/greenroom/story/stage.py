"""The projection of the world: the only part of it that the Actor or the player ever gets."""

from typing import Literal

from greenroom.story.content import Lore, Part, Story
from greenroom.story.grammar import PLAYER
from greenroom.story.options import can_ask
from greenroom.story.rules import Situation
from greenroom.story.world import World


class Thing(Part):
    name: str
    description: str = ""


class Answer(Part):
    """What somebody may say on a topic now: their testimony, or else their evasion."""

    topic: str
    text: str
    heard: bool = False


class Presence(Thing):
    manner: str = ""
    holding: tuple[str, ...] = ()
    answers: tuple[Answer, ...] = ()


class Way(Part):
    to: str
    locked: bool = False


class Dial(Part):
    name: str
    ticks: int
    size: int


class Aim(Part):
    text: str
    status: Literal["open", "done", "failed"]


class Stage(Part):
    player: str
    place: Thing
    time: str | None
    """None in a story where no time passes."""
    present: tuple[Presence, ...]
    exits: tuple[Way, ...]
    items: tuple[str, ...]
    inventory: tuple[Thing, ...]
    clocks: tuple[Dial, ...]
    known: tuple[str, ...]
    """Clues, hints, and secrets that have been revealed."""
    goals: tuple[Aim, ...]
    ending: Thing | None


def stage_of(story: Story, world: World) -> Stage:
    now = Situation(story, world)
    place, routes = story.places[world.place], now.routes()
    ending = story.endings[world.ending] if world.ending else None
    return Stage(
        player=story.player_name,
        place=Thing(name=place.name, description=now.described(place.description, place.details)),
        time=world.time if story.minutes_per_turn else None,
        present=tuple(_presence(now, who) for who in now.present()),
        exits=tuple(
            Way(to=story.places[to].name, locked=to not in routes)
            for to in dict.fromkeys(way.to for way in now.exits())
        ),
        items=tuple(story.items[id_].name for id_ in now.items_of(world.place)),
        inventory=tuple(
            Thing(name=story.items[id_].name, description=story.items[id_].description)
            for id_ in now.items_of(PLAYER)
        ),
        clocks=tuple(
            Dial(name=clock.name, ticks=world.ticks.get(id_, 0), size=clock.size)
            for id_, clock in story.clocks.items()
            if not clock.hidden and now.holds(clock.when)
        ),
        known=_known(now),
        goals=tuple(
            Aim(
                text=goal.text,
                status="done"
                if now.has_fact("won", id_)
                else "failed"
                if now.has_fact("lost", id_)
                else "open",
            )
            for id_, goal in story.goals.items()
            if now.has_fact("goal", id_)
        ),
        ending=Thing(name=ending.name, description=ending.text) if ending else None,
    )


def background_of(story: Story, world: World, *texts: str) -> list[Lore]:
    """What is visible and called for: the constants, then by mention, by cast and by place."""
    now = Situation(story, world)
    by_setting = story.lore_by_setting
    called = [*by_setting.get("", ())]
    for text in texts:
        called += story.lore_keys.find(text)
    for id_ in (*now.present(), world.place):
        called += by_setting.get(id_, ())
    names = [*(story.cast[who].name for who in now.present()), story.places[world.place].name]
    for name in names:
        called += story.lore_keys.find(name)
    seen = "\n".join([*texts, *names])
    return [
        lore
        for lore in (story.background[index] for index in dict.fromkeys(called))
        if now.holds(lore.when) and all(test.passes(seen) for test in lore.key_tests)
    ]


def _presence(now: Situation, who: str) -> Presence:
    member = now.story.cast[who]
    answers = []
    for id_, words in member.testimony.items():
        if can_ask(now, id_):
            heard = now.has_fact("heard", id_)
            text = words.says if heard or now.holds(words.needs) else words.evasion
            answers.append(Answer(topic=words.topic, text=text, heard=heard))
    return Presence(
        name=member.name,
        description=now.described(member.description, member.details),
        manner=" ".join(filter(None, [member.personality, member.examples])),
        holding=tuple(now.story.items[id_].name for id_ in now.items_of(who)),
        answers=tuple(answers),
    )


def _known(now: Situation) -> tuple[str, ...]:
    known = [clue.text for id_, clue in now.story.clues.items() if now.has_fact("knows", id_)]
    for id_, current in now.story.undercurrents.items():
        if now.has_fact("revealed", id_):
            known.append(current.secret)
        elif now.has_fact("hinted", id_) and current.hint:
            known.append(current.hint)
    return tuple(known)
