"""The world's rules: conditions, effects, time, and all that fires by itself."""

from collections import deque
from collections.abc import Iterable, Iterator

from greenroom.story.content import Detail, Exit, Result, Story
from greenroom.story.grammar import (
    MINUTES_A_DAY,
    PLAYER,
    Term,
    minutes_of,
    parse_condition,
    parse_effect,
)
from greenroom.story.world import Note, World

_NOWHERE = ""


def opening_world(story: Story) -> World:
    now = Situation(story, World(minute=minutes_of(story.start_time), place=story.start))
    for id_, item in story.items.items():
        if item.holder == PLAYER:
            now.mark("had", id_)
    now.run_on()
    return now.snapshot(untold=tuple(note for note in now.notes if note.kind != "goal"))


def with_objectives_done(story: Story, world: World, done: Iterable[str]) -> World:
    """Fires the effects of authored objectives. Those that a helper planned have none."""
    authored = [id_ for id_ in done if id_ in story.objectives]
    if world.ending or not authored:
        return world
    now = Situation(story, world)
    for id_ in authored:
        if now.mark("done", id_):
            now.apply(story.objectives[id_].then)
    now.run_on()
    return now.snapshot(untold=(*world.untold, *now.notes))


class Situation:
    """A working copy of a snapshot, to ask questions of or to make the next snapshot from."""

    def __init__(self, story: Story, world: World) -> None:
        self.story, self.before = story, world
        self.turn, self.minute, self.place = world.turn, world.minute, world.place
        self.ending = world.ending
        self.facts = set(world.facts)
        self.visits = dict(world.visits)
        self.ticks = dict(world.ticks)
        self.notes: list[Note] = []
        self._holders = dict(world.holders)
        self._postings = dict(world.postings)
        self._spare = dict(world.spare_minutes)
        self._moves = dict(world.moves)
        self._effects: deque[str] = deque()
        self._locating: set[str] = set()

    def snapshot(self, **changes: object) -> World:
        return self.before.model_copy(
            update={
                "turn": self.turn,
                "minute": self.minute,
                "place": self.place,
                "facts": tuple(sorted(self.facts)),
                "holders": dict(self._holders),
                "postings": dict(self._postings),
                "visits": dict(self.visits),
                "ticks": dict(self.ticks),
                "spare_minutes": dict(self._spare),
                "moves": dict(self._moves),
                "ending": self.ending,
                **changes,
            }
        )

    # Questions.

    def holds(self, conditions: Iterable[str] | None) -> bool:
        """None never holds, and an empty list always does."""
        if conditions is None:
            return False
        return all(
            any(self._is_true(term) != term.negated for term in parse_condition(condition))
            for condition in conditions
        )

    def has_fact(self, verb: str, id_: str) -> bool:
        return f"{verb} {id_}" in self.facts

    def holder(self, item: str) -> str:
        return self._holders.get(item, self.story.items[item].holder or _NOWHERE)

    def usual_place(self, who: str) -> str:
        """By effects and schedule, whatever a reply has said."""
        member = self.story.cast[who]
        place = self._postings.get(who)
        # A schedule may ask who is with the player, and so come round to itself.
        if place is None and who not in self._locating:
            self._locating.add(who)
            place = next((p.place for p in reversed(member.schedule) if self.holds(p.when)), None)
            self._locating.remove(who)
        if place is None:
            place = PLAYER if member.follows else member.place or _NOWHERE
        return self.place if place == PLAYER else place

    def is_here(self, who: str) -> bool:
        return self.visits[who] if who in self.visits else self.usual_place(who) == self.place

    def present(self) -> list[str]:
        return [who for who in self.story.cast if self.is_here(who)]

    def items_of(self, holder: str) -> list[str]:
        """Those in sight. The cast show a guarded item only if the player has had it."""
        return [
            id_
            for id_, item in self.story.items.items()
            if self.holder(id_) == holder
            and (
                self.has_fact("had", id_)
                or (self.holds(item.when) and not (item.guarded and holder in self.story.cast))
            )
        ]

    def exits(self, place: str | None = None) -> list[Exit]:
        """Those that the player knows of, locked or not."""
        return [way for way in self.story.places[place or self.place].exits if self.holds(way.when)]

    def routes(self) -> dict[str, list[Exit]]:
        """The open way to each place that the player has been to, or has seen the way to."""
        found: dict[str, list[Exit]] = {self.place: []}
        queue = deque([self.place])
        while queue:
            for way in self.exits(here := queue.popleft()):
                if way.to not in found and self.holds(way.needs):
                    found[way.to] = [*found[here], way]
                    queue.extend([way.to] * self.has_fact("visited", way.to))
        del found[self.place]
        return found

    def described(self, description: str, details: Iterable[Detail]) -> str:
        extra = (detail.text for detail in details if self.holds(detail.when))
        return " ".join(filter(None, [description, *extra]))

    def _is_true(self, term: Term) -> bool:
        match term.verb:
            case "at":
                return self.place == term.id
            case "with":
                return self.is_here(term.id)
            case "has":
                return self.holder(term.id) == PLAYER
            case "holds":
                return self.holder(term.ids[1]) == term.id
            case "clock":
                least = term.numbers[0] if term.numbers else self.story.clocks[term.id].size
                return self.ticks.get(term.id, 0) >= least
            case "clues":
                return sum(fact.startswith("knows ") for fact in self.facts) >= term.numbers[0]
            case "turn":
                return self.turn >= term.numbers[0]
            case "after":
                time, *day = term.numbers
                days = day[0] - 1 if day else time < minutes_of(self.story.start_time)
                return self.minute >= time + days * MINUTES_A_DAY
            case "between":
                start, end = term.numbers
                return (self.minute - start) % MINUTES_A_DAY < (end - start) % MINUTES_A_DAY
        return self.has_fact(term.verb, term.id)

    # Changes.

    def mark(self, verb: str, id_: str) -> bool:
        """True if it is news."""
        news = not self.has_fact(verb, id_)
        self.facts.add(f"{verb} {id_}")
        return news

    def note(self, note: Note) -> None:
        if note.text:
            self.notes.append(note)

    def fire(self, result: Result, *, own: bool = False) -> None:
        """`own` marks the result of the player's action, as against an event."""
        self.note(Note(kind="result" if own else "event", text=result.tell))
        self.apply(result.then)

    def apply(self, effects: Iterable[str]) -> None:
        """Effects that other effects cause wait their turn, so a long chain needs no stack."""
        busy = bool(self._effects)
        self._effects.extend(effects)
        while self._effects and not busy:
            self._change(parse_effect(self._effects[0]))
            self._effects.popleft()

    def go(self, place: str) -> None:
        if place != self.place:
            self.place, self.visits = place, {}

    def hand(self, item: str, holder: str) -> None:
        self._holders[item] = holder
        if holder == PLAYER and self.mark("had", item):
            found = self.story.items[item]
            self.note(
                Note(kind="item", text=": ".join(filter(None, [found.name, found.description])))
            )
            self.apply(found.then)

    def hear(self, testimony: str) -> None:
        if self.mark("heard", testimony):
            self.apply(self.story.testimony[testimony][1].then)

    def pass_time(self, minutes: int) -> None:
        for id_, clock in self.story.clocks.items():
            if clock.every_minutes and minutes and self.holds(clock.runs):
                spent = self._spare.get(id_, 0) + minutes
                ticks, self._spare[id_] = divmod(spent, clock.every_minutes)
                self._tick(id_, ticks)
        self.minute += minutes

    def run_on(self) -> None:
        """Fires all that is due. Each thing fires once, so it comes to rest."""
        while not self.ending:
            self.mark("visited", self.place)
            self.facts.update(f"met {who}" for who in self.present())
            if not any([*self._clocks(), *self._undercurrents(), *self._events_and_clues()]):
                self._goals_and_ending()
                return

    def _change(self, effect: Term) -> None:
        match effect.verb:
            case "go":
                self.go(effect.id)
            case "take" | "give" | "remove":
                others = {"take": PLAYER, "remove": _NOWHERE}
                self.hand(effect.id, others.get(effect.verb, effect.ids[-1]))
            case "send" | "follow" | "banish":
                others = {"follow": PLAYER, "banish": _NOWHERE}
                self._postings[effect.id] = others.get(effect.verb, effect.ids[-1])
                self.visits.pop(effect.id, None)
            case "release":
                self._postings.pop(effect.id, None)
            case "clear":
                self.facts.discard(f"flag {effect.id}")
            case "tick":
                self._tick(effect.id, effect.numbers[0] if effect.numbers else 1)
            case "wait":
                self.pass_time(effect.numbers[0])
            case "hint":
                self._hint(effect.id)
            case "reveal":
                self._reveal(effect.id)
            case _:
                self.mark({"set": "flag", "learn": "taught"}[effect.verb], effect.id)

    def _tick(self, clock: str, ticks: int) -> None:
        size = self.story.clocks[clock].size
        self.ticks[clock] = min(max(self.ticks.get(clock, 0) + ticks, 0), size)

    def _hint(self, id_: str) -> None:
        if self.mark("hinted", id_):
            self.note(Note(kind="hint", text=self.story.undercurrents[id_].hint))

    def _reveal(self, id_: str) -> None:
        if self.mark("revealed", id_):
            self.mark("hinted", id_)
            self.note(Note(kind="reveal", text=self.story.undercurrents[id_].secret))
            self.apply(self.story.undercurrents[id_].then)

    def _clocks(self) -> Iterator[bool]:
        for id_, clock in self.story.clocks.items():
            due = [*((chime.at, chime) for chime in clock.chimes), (clock.size, clock)]
            for number, (at, result) in enumerate(due):
                if self.ticks.get(id_, 0) >= at and self.mark("chimed", f"{id_} {number}"):
                    self.fire(result)
                    yield True

    def _undercurrents(self) -> Iterator[bool]:
        for id_, current in self.story.undercurrents.items():
            made = self._moves.get(id_, 0)
            if made < len(current.moves) and self.holds(current.moves[made].when):
                self._moves[id_] = made + 1
                self.apply(current.moves[made].then)
                yield True
            if not self.has_fact("revealed", id_) and self.holds(current.reveal_when):
                self._reveal(id_)
                yield True
            if not self.has_fact("hinted", id_) and self.holds(current.hint_when):
                self._hint(id_)
                yield True

    def _events_and_clues(self) -> Iterator[bool]:
        for id_, event in self.story.events.items():
            if not self.has_fact("happened", id_) and self.holds(event.when):
                self.mark("happened", id_)
                self.fire(event)
                yield True
        for id_, clue in self.story.clues.items():
            if self.has_fact("knows", id_):
                continue
            if (self.has_fact("taught", id_) or self.holds(clue.when)) and self.holds(clue.needs):
                self.facts.discard(f"taught {id_}")
                self.mark("knows", id_)
                self.note(Note(kind="clue", text=clue.text))
                yield True

    def _goals_and_ending(self) -> None:
        for id_, goal in self.story.goals.items():
            if self.holds(goal.when) and self.mark("goal", id_):
                self.note(Note(kind="goal", text=goal.text))
            closed = self.has_fact("won", id_) or self.has_fact("lost", id_)
            if self.has_fact("goal", id_) and not closed:
                if self.holds(goal.done_when):
                    self.mark("won", id_)
                elif self.holds(goal.failed_when):
                    self.mark("lost", id_)
        for id_, ending in self.story.endings.items():
            if self.holds(ending.when):
                self.ending = id_
                self.note(Note(kind="ending", text=ending.text))
                return
