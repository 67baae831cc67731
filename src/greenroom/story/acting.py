"""Carries out an intent by the rules. No model has a say here."""

from greenroom.story.content import Check, Result, Story
from greenroom.story.dice import roll
from greenroom.story.grammar import PLAYER
from greenroom.story.options import can_ask, can_take, can_try
from greenroom.story.rules import Situation
from greenroom.story.world import Intent, Note, Outcome, Pending, Roll, World

_TURNS_IN_A_WAIT = 2
_BARRED = {"en": "That cannot be done now.", "zh": "眼下还办不到。"}
_RISK = {"en": "Risk", "zh": "冒险"}


def act(story: Story, world: World, intent: Intent, seed: str, *, dice: bool = True) -> World:
    """The next turn's world. Without `dice`, a deed that needs a roll comes to nothing."""
    deed = _Deed(Situation(story, world), intent, seed if dice else None)
    now = deed.now
    now.turn += 1
    if not world.ending:
        deed.carry_out()
    moved = now.place != world.place
    flags = {
        "moved": moved,
        "first_visit": moved and f"visited {now.place}" not in world.facts,
        "ended": now.ending is not None,
    }
    outcome = Outcome(
        intent=intent,
        roll=deed.roll,
        via=tuple(story.places[place].name for place in deed.walked[:-1]),
        surfacing=(*world.untold, *now.notes),
        flags=(*deed.flags, *(flag for flag, raised in flags.items() if raised)),
    )
    walked_from = world.place if moved and intent.verb == "go" else None
    pending = Pending(
        turn=now.turn, place=now.place, present=tuple(now.present()), walked_from=walked_from
    )
    return now.snapshot(outcome=outcome, untold=(), pending=(*world.pending, pending))


class _Deed:
    def __init__(self, now: Situation, intent: Intent, seed: str | None) -> None:
        self.now, self._intent, self._seed = now, intent, seed
        self._story = now.story
        self._minutes = now.story.minutes_per_turn
        self.roll: Roll | None = None
        self.flags: list[str] = []
        self.walked: list[str] = []

    def carry_out(self) -> None:
        now, story, target = self.now, self._story, self._intent.target
        match self._intent.verb:
            # The last reply may have done it already, after the choice was offered.
            case "go" if target == now.place:
                pass
            case "take" if target in story.items and now.holder(target) == PLAYER:
                pass
            case "go":
                self._go(target)
            case "take" if target in story.items and can_take(now, target):
                now.hand(target, PLAYER)
            case "ask" if target in story.testimony and can_ask(now, target):
                self._ask(target)
            case "do" if target in story.actions and can_try(now, target):
                self._do(target)
            case "take" | "ask" | "do":
                self._refuse("")
            case "wait":
                self._minutes *= _TURNS_IN_A_WAIT
            case "risk" if self._seed is not None:
                check = Check(name=self._word(_RISK), difficulty=story.improvised_difficulty)
                self.roll = roll(now, check, "risk", self._seed)
        self._spend(self._minutes)

    def _spend(self, minutes: int) -> None:
        """A deed that is done in the last minute counts before the clock strikes."""
        self.now.run_on()
        if minutes and not self.now.ending:
            self.now.pass_time(minutes)
            self.now.run_on()

    def _go(self, place: str) -> None:
        now = self.now
        route = now.routes().get(place)
        if route is None:
            return self._refuse(next((way.locked for way in now.exits() if way.to == place), ""))
        for way in route:
            if now.ending or way not in now.exits():
                break
            if not now.holds(way.needs):
                return self._refuse(way.locked)
            now.go(way.to)
            self.walked.append(way.to)
            self._spend(self._story.minutes_per_turn if way.minutes is None else way.minutes)
        self._minutes = 0

    def _ask(self, id_: str) -> None:
        now = self.now
        who, words = self._story.testimony[id_]
        open_ = now.has_fact("heard", id_) or now.holds(words.needs)
        answer = words.says if open_ else words.evasion or "…"
        now.note(Note(kind="result", text=f"{self._story.cast[who].name}: {answer}"))
        if open_:
            now.hear(id_)
        else:
            now.mark("tried", self._intent.key)
            self.flags.append("evaded")

    def _do(self, id_: str) -> None:
        now, action = self.now, self._story.actions[id_]
        if not now.holds(action.needs):
            return self._refuse(action.locked)
        result: Result = action
        if action.check:
            if self._seed is None:
                return
            self.roll = roll(now, action.check, id_, self._seed)
            result = action if self.roll.passed else action.check.failure
        now.mark("did", id_)
        now.mark("passed" if result is action else "failed", id_)
        now.fire(result, own=True)
        if action.minutes is not None:
            self._minutes = action.minutes

    def _refuse(self, reason: str) -> None:
        self.now.mark("tried", self._intent.key)
        self.now.note(Note(kind="result", text=reason or self._word(_BARRED)))
        self.flags.append("refused")

    def _word(self, words: dict[str, str]) -> str:
        return words.get(self._story.language_code[:2], words["en"])
