"""What the player can do now, and the few of those things that are offered as choices."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from greenroom.story.content import Story
from greenroom.story.rules import Situation
from greenroom.story.world import Intent, World

MOST_CHOICES = 7

_MOST_EXITS_WHEN_CROWDED = 3
_PHRASES = {
    "en": {
        "go": "I go to {place}.",
        "take": "I take {item}.",
        "ask": "I ask {name} about {topic}.",
        "look": "I look around.",
        "wait": "I wait a while.",
    },
    "zh": {
        "go": "我去{place}。",
        "take": "我拿起{item}。",
        "ask": "我向{name}问起{topic}。",
        "look": "我环顾四周。",
        "wait": "我等上一会儿。",
    },
}


class Appeal(IntEnum):
    NEW = 0
    FAMILIAR = 1
    IDLE = 2
    UNLISTED = 3
    """Only free text gets to it."""


@dataclass(frozen=True, slots=True)
class Option:
    intent: Intent
    text: str
    appeal: Appeal

    @property
    def id(self) -> str:
        """Opaque, as an author's ids may give a secret away."""
        return hashlib.sha256(self.intent.key.encode()).hexdigest()[:10]


def options(story: Story, world: World) -> list[Option]:
    """All that is in sight, locked or not."""
    if world.ending:
        return []
    now = Situation(story, world)
    idle = [Option(Intent(verb="look"), _phrase(story, "look"), Appeal.IDLE)]
    idle.append(Option(Intent(verb="wait"), _phrase(story, "wait"), Appeal.IDLE))
    return [*_actions(now), *_takings(now), *_questions(now), *_ways(now), *idle]


def choices(story: Story, world: World) -> list[Option]:
    """New things first, and always a way out. What does not fit takes turns."""
    listed = [option for option in options(story, world) if option.appeal < Appeal.UNLISTED]
    ways = [option for option in listed if option.intent.verb == "go"]
    deeds = [option for option in listed if option.intent.verb != "go"]
    pressing = sum(option.appeal < Appeal.IDLE for option in deeds)
    ways = _some(ways, max(MOST_CHOICES - pressing, _MOST_EXITS_WHEN_CROWDED), world.turn)
    offered = {option.id for option in [*ways, *_some(deeds, MOST_CHOICES - len(ways), world.turn)]}
    return [option for option in listed if option.id in offered]


def _some(listed: list[Option], room: int, turn: int) -> list[Option]:
    taken: list[Option] = []
    for appeal in Appeal:
        tier = [option for option in listed if option.appeal == appeal]
        left = room - len(taken)
        start = turn * left % len(tier) if len(tier) > left else 0
        taken += (tier[start:] + tier[:start])[:left]
    return taken


def _appeal(now: Situation, intent: Intent, *, unlocked: bool, new: bool) -> Appeal:
    """A lock is worth running into once."""
    if not unlocked:
        return Appeal.UNLISTED if now.has_fact("tried", intent.key) else Appeal.NEW
    return Appeal.NEW if new else Appeal.FAMILIAR


def can_try(now: Situation, action_id: str) -> bool:
    action = now.story.actions[action_id]
    retry = action.check and action.check.retry and not now.has_fact("passed", action_id)
    spent = now.has_fact("did", action_id) and not (action.repeat or retry)
    return not spent and now.holds(action.when)


def can_take(now: Situation, item: str) -> bool:
    """From the floor, or back from one of the cast."""
    holder = now.holder(item)
    lent = holder in now.story.cast and now.is_here(holder) and now.has_fact("had", item)
    in_sight = holder == now.place and item in now.items_of(holder)
    return (lent or in_sight) and not now.story.items[item].guarded


def can_ask(now: Situation, testimony: str) -> bool:
    who, words = now.story.testimony[testimony]
    return now.is_here(who) and now.holds(words.when)


def _actions(now: Situation) -> Iterator[Option]:
    for id_, action in now.story.actions.items():
        if can_try(now, id_):
            intent, new = Intent(verb="do", target=id_), not now.has_fact("passed", id_)
            appeal = _appeal(now, intent, unlocked=now.holds(action.needs), new=new)
            yield Option(intent, action.label, appeal)


def _takings(now: Situation) -> Iterator[Option]:
    for id_, item in now.story.items.items():
        if can_take(now, id_):
            text = _phrase(now.story, "take", item=item.name)
            yield Option(Intent(verb="take", target=id_), text, Appeal.NEW)


def _questions(now: Situation) -> Iterator[Option]:
    for id_, (who, words) in now.story.testimony.items():
        if can_ask(now, id_):
            intent, name = Intent(verb="ask", target=id_), now.story.cast[who].name
            text = words.label or _phrase(now.story, "ask", name=name, topic=words.topic)
            appeal = _appeal(now, intent, unlocked=now.holds(words.needs), new=True)
            yield Option(intent, text, Appeal.UNLISTED if now.has_fact("heard", id_) else appeal)


def _ways(now: Situation) -> Iterator[Option]:
    routes = now.routes()
    next_door = {way.to: way for way in reversed(now.exits())}
    for place in dict.fromkeys([*reversed(next_door), *routes]):
        intent, way = Intent(verb="go", target=place), next_door.get(place)
        # The label of a locked door must not stand for the long way round it.
        label = way.label if way and routes.get(place, [way]) == [way] else ""
        text = label or _phrase(now.story, "go", place=now.story.places[place].name)
        appeal = _appeal(
            now, intent, unlocked=place in routes, new=not now.has_fact("visited", place)
        )
        yield Option(intent, text, appeal if way else Appeal.UNLISTED)


def _phrase(story: Story, which: str, **words: str) -> str:
    stock = _PHRASES.get(story.language_code[:2], _PHRASES["en"])
    text: str = getattr(story.phrases, which) or stock[which]
    for name, word in words.items():
        text = text.replace(f"{{{name}}}", word)
    return text
