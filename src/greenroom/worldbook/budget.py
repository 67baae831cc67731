"""Turns the entries that matched into text, for as long as the budget lasts."""

from dataclasses import replace

from greenroom.cards.macros import Ration
from greenroom.errors import TooLarge
from greenroom.models.tokens import estimate_tokens
from greenroom.worldbook.matching import Candidate
from greenroom.worldbook.notes import Notes
from greenroom.worldbook.scan import Fired, Reason, Scan


def importance(candidate: Candidate) -> tuple[bool, bool, bool, float]:
    """A sort key that puts the most important first."""
    rule, entry = candidate.rule, candidate.rule.entry
    rank = entry.order if entry.priority is None else entry.priority
    return not rule.stable, not (candidate.sticky and not rule.stable), not entry.constant, -rank


class Budget:
    """Takes entries from the most important down."""

    def __init__(self, scan: Scan, notes: Notes) -> None:
        self.macros = replace(scan.macros, variables=dict(scan.macros.variables), ration=Ration())
        self.full = False
        self._notes = notes
        self._total = self._left = self._left_for_stable = self._beside_stable = scan.budget

    def admit(self, candidate: Candidate, reason: Reason) -> Fired | Reason:
        rule, entry, book_name = candidate.rule, candidate.rule.entry, candidate.index.book.name
        if self.full and not entry.ignore_budget:
            return self._refuse(candidate)
        macros = self.macros
        if "{{" in rule.source:  # An entry that is dropped must leave no variable behind.
            macros = replace(macros, variables=dict(macros.variables))
        try:
            text = macros.expand(rule.source).strip()
        except TooLarge as error:
            self._notes.add(book_name, entry, f"left out. {error}".rstrip("."))
            return Reason("macros", str(error))
        tokens = estimate_tokens(text)
        free = entry.ignore_budget or entry.position == "outlet"
        if not free and not self._spend(candidate, tokens):
            return self._refuse(candidate)
        self.macros = macros
        return Fired(
            book=candidate.book,
            uid=entry.uid,
            title=entry.title,
            source=rule.source,
            text=text,
            stable=rule.stable,
            position=entry.position,
            depth=entry.depth,
            role=entry.role,
            outlet=entry.outlet,
            tokens=tokens,
            reason=reason,
        )

    def _spend(self, candidate: Candidate, tokens: int) -> bool:
        if candidate.rule.stable:
            # Judged by its unexpanded text, so that the same ones fit on every turn.
            unexpanded = estimate_tokens(candidate.rule.source)
            if unexpanded > self._left_for_stable:
                if unexpanded <= self._total:
                    self._left_for_stable = 0
                return False
            self._left_for_stable -= unexpanded
            self._beside_stable -= tokens
        elif tokens > max(self._left, 0):
            # One that could never fit does not shut out the entries below it.
            self.full = tokens <= self._beside_stable
            return False
        self._left -= tokens
        return True

    def _refuse(self, candidate: Candidate) -> Reason:
        entry, rule = candidate.rule.entry, candidate.rule
        text = f"did not fit the lore budget of {self._total:,} tokens"
        if entry.constant or rule.decorators.activate:
            cause = f"constant lore {text}. Raise the budget, or shorten the constant entries"
            self._notes.add(candidate.index.book.name, entry, cause)
        return Reason("budget", f"It {text}.")
