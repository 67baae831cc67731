"""Chooses a turn's lore: scan the chat, then the lore that fired, then older messages."""

from collections.abc import Mapping
from random import Random
from typing import Literal

from greenroom.worldbook.book import MAX_SCAN_DEPTH, Entry, LoreSettings
from greenroom.worldbook.budget import Budget, importance
from greenroom.worldbook.candidates import Candidates
from greenroom.worldbook.conditions import held_back
from greenroom.worldbook.groups import group_losers
from greenroom.worldbook.index import BookIndex, needs_no_key
from greenroom.worldbook.matching import Candidate, Matcher, Passage, skipped
from greenroom.worldbook.notes import Notes
from greenroom.worldbook.scan import Activation, Dropped, Fired, Reason, Scan
from greenroom.worldbook.timers import Running, Timers

Books = Mapping[str, BookIndex]
"""By id. Between entries of equal order, the earlier book's is the more important."""

OLDEST_SEARCHED = 100
"""How far back minimum activations look, unless the settings say."""
NOTE_DEPTH = 4
"""Where the author's note sits, and so the entries at its top and bottom."""

_Step = Literal["chat", "lore", "older"]
_ABOVE_THE_CHAT = ("before_char", "after_char", "before_examples", "after_examples")
_AT_ONE_DEPTH = ("assistant", "user", "note_top", "note_bottom", "system")


def messages_needed(books: Books, settings: LoreSettings) -> int:
    """How many of the newest messages a `Scan` has to carry."""
    depths = [0]
    for index in books.values():
        own = index.book.scan_depth
        depth = settings.scan_depth if own is None else own
        if settings.min_activations:
            depth += max(_deepest_search(settings) - settings.scan_depth, 0)
        depths += [depth, index.deepest_scan]
    return min(max(depths), MAX_SCAN_DEPTH)


def activate(
    books: Books, scan: Scan, settings: LoreSettings, timers: Timers | None = None
) -> Activation:
    return Selection(books, scan, settings, timers).activation()


def _deepest_search(settings: LoreSettings) -> int:
    return settings.min_activations_max_depth or OLDEST_SEARCHED


def _precedence(candidate: Candidate) -> tuple[bool, float, int, int]:
    entry, sticky = candidate.rule.entry, candidate.sticky and not candidate.rule.stable
    return not sticky, -entry.order, candidate.book_number, entry.uid


def _place_in_prompt(entry: Entry) -> tuple[int, int, int, float]:
    if entry.position in _ABOVE_THE_CHAT:
        return _ABOVE_THE_CHAT.index(entry.position), 0, 0, entry.order
    in_note = entry.position in ("note_top", "note_bottom")
    depth, slot = (NOTE_DEPTH, entry.position) if in_note else (entry.depth, entry.role)
    return len(_ABOVE_THE_CHAT), -depth, _AT_ONE_DEPTH.index(slot), entry.order


class Selection:
    """One turn's choice, made when it is constructed."""

    def __init__(
        self, books: Books, scan: Scan, settings: LoreSettings, timers: Timers | None
    ) -> None:
        self._books, self._scan, self._settings = books, scan, settings
        self._notes = Notes()
        self._timers = Running(timers or Timers(), scan.message_count, self._entry)
        self._budget = Budget(scan, self._notes)
        self._semantic = set(scan.semantic_hits)
        self._holders: dict[str, Candidate] = {}
        levels = {level for index in books.values() for level in index.recursion_levels}
        self._levels = sorted(levels, reverse=True)
        """The last is the one that is open."""
        self.matcher = Matcher(scan, settings, self._notes)
        self.candidates = Candidates(books, scan, self.matcher, self._timers)
        self.fired: dict[Candidate, Fired] = {}
        self.held: dict[Candidate, Reason] = {}
        self._run()

    def activation(self) -> Activation:
        for index in self._books.values():
            for cause, uids in index.refused.items():
                for uid in uids:
                    self._notes.add(index.book.name, index.entry(uid), skipped(cause))
        # Of two entries with the same place and order, the one chosen first comes last.
        ordered = list(reversed(self.fired))
        ordered.sort(key=lambda one: _place_in_prompt(one.rule.entry))
        placed = [self.fired[one] for one in ordered if one not in self.held]
        dropped = [
            Dropped(*one.id, one.rule.entry.title, self.held[one])
            for one in sorted(self.held, key=_precedence)
        ]
        return Activation(
            fired=tuple(entry for entry in placed if entry.position != "outlet"),
            outlets=tuple(entry for entry in placed if entry.position == "outlet"),
            dropped=tuple(dropped),
            warnings=tuple(self._notes.lines()),
            timers=self._timers.after(
                (one.book, one.rule.entry) for one in self.fired if not one.rule.stable
            ),
            variables=self._budget.macros.variables,
        )

    def _entry(self, book: str, uid: int) -> Entry | None:
        rule = self._books[book].rule(uid) if book in self._books else None
        return rule.entry if rule else None

    def _run(self) -> None:
        step: _Step | None = "chat"
        steps = 0
        while step:
            self.matcher.sees_lore = step == "lore"
            fired = self._fire(self._matches(step))
            steps += 1
            if self._budget.full or steps == self._settings.max_recursion_steps:
                return
            step = self._next_step(step, fired)

    def _next_step(self, step: _Step, fired: list[Candidate]) -> _Step | None:
        settings, matcher = self._settings, self.matcher
        if settings.recursive:
            feeding = [one for one in fired if not one.rule.entry.prevent_recursion]
            for one in feeding:
                if text := "\n".join([self.fired[one].text, *one.rule.hidden_keys]):
                    matcher.lore.append(Passage(text, "entry", entry=one))
                    self.candidates.read_lore(matcher.lore[-1])
            if feeding or (step == "older" and matcher.lore):
                return "lore"
        depth = settings.scan_depth + matcher.extra_depth
        more_to_read = depth < _deepest_search(settings) and depth <= len(self._scan.messages)
        if len(self.fired) < settings.min_activations and more_to_read:
            self.candidates.read_one_message_more()
            return "older"
        if settings.recursive and self.fired and len(self._levels) > 1:
            self._levels.pop()
            return "lore"
        return None

    def _matches(self, step: _Step) -> dict[Candidate, Reason]:
        matches = {}
        for candidate in sorted(self.candidates.open.values(), key=_precedence):
            if not (reason := self._call_for(candidate)):
                continue
            cooling = candidate.id in self._timers.cooldown and not candidate.sticky
            if held := held_back(candidate.rule, self._scan, cooling=cooling):
                self._settle(candidate, held)
            elif held := self._out_of_step(candidate, step):
                self.held.setdefault(candidate, held)
            elif reason.cause == "key" and (held := self.matcher.failed_key_test(candidate)):
                self.held[candidate] = held
            else:
                matches[candidate] = reason
        return matches

    def _call_for(self, candidate: Candidate) -> Reason | None:
        entry = candidate.rule.entry
        if candidate.rule.decorators.activate:
            return Reason("decorator", "It has @@activate.")
        if entry.constant:
            return Reason("constant", "It is constant.")
        if needs_no_key(entry):
            return Reason("condition", "Its conditions hold.")
        if candidate.sticky:
            return Reason("sticky", "It fired recently, and is sticky.")
        if entry.semantic and candidate.id in self._semantic:
            return Reason("semantic", "The chat is close to it in meaning.")
        return self.matcher.first_key(candidate)

    def _out_of_step(self, candidate: Candidate, step: _Step) -> Reason | None:
        entry = candidate.rule.entry
        if candidate.sticky:
            return None
        level = entry.delay_until_recursion
        if level and (step != "lore" or level > self._levels[-1]):
            return Reason("recursion", f"It waits for recursion, at level {level}.")
        if step == "lore" and entry.exclude_recursion:
            return Reason("recursion", "Other entries may not fire it.")
        return None

    def _fire(self, matches: dict[Candidate, Reason]) -> list[Candidate]:
        losers = group_losers(
            list(matches),
            self._holders,
            self.matcher.score,
            scoring=self._settings.group_scoring,
            seed=self._scan.seed,
        )
        self.held |= losers  # They stay open: their group's winner may yet fail.
        admitted: dict[Candidate, Fired] = {}
        for candidate in sorted((one for one in matches if one not in losers), key=importance):
            outcome = self._bad_luck(candidate) or self._budget.admit(candidate, matches[candidate])
            if isinstance(outcome, Reason):
                self._settle(candidate, outcome)
                continue
            admitted[candidate] = outcome
            self._holders |= dict.fromkeys(candidate.rule.entry.groups, candidate)
            blank = not (outcome.source if outcome.stable else outcome.text)
            self._settle(candidate, Reason("empty", "It has no prose.") if blank else None)
        fired = [candidate for candidate in matches if candidate in admitted]
        self.fired.update((candidate, admitted[candidate]) for candidate in fired)
        return fired

    def _bad_luck(self, candidate: Candidate) -> Reason | None:
        entry = candidate.rule.entry
        if candidate.sticky or not entry.use_probability or entry.probability == 100:
            return None
        roll = Random(f"{self._scan.seed}:{candidate.book}:{entry.uid}").random() * 100
        if roll < entry.probability:
            return None
        return Reason("probability", f"It lost its {entry.probability:g}% chance.")

    def _settle(self, candidate: Candidate, held: Reason | None) -> None:
        del self.candidates.open[candidate.id]
        if held:
            self.held[candidate] = held
        else:
            self.held.pop(candidate, None)
