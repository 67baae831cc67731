"""What is searched for."""

import re
from dataclasses import dataclass
from functools import cached_property

from greenroom.models.tokens import estimate_tokens
from greenroom.search.passages import passages
from greenroom.search.terms import terms_of

_KEPT_AT_EACH_END = 1500
_LINE_TOKENS = 30
_EMBEDDED_TOKENS = 60


@dataclass
class Query:
    """A question, or a player's message. Of a very long text, the start and the end are used."""

    text: str
    context: str = ""
    """The reply that `text` answers. Its words count for less, and it is not embedded."""
    speakers: tuple[str, ...] = ()
    """The chat's main speakers. `SearchIndex.query` fills in this and `focus`."""
    focus: tuple[int, ...] | None = None
    """The numbers of the parts that are not small talk, the most unusual for this chat first."""

    @cached_property
    def parts(self) -> list[str]:
        """A sentence each, matched apart, since often only one alludes to the past."""
        return passages(_both_ends(self.text))

    @property
    def brevity(self) -> float:
        """1 for a line, and towards 0 for long prose."""
        return min(_LINE_TOKENS / estimate_tokens(self.text), 1) if len(self.parts) > 1 else 1

    @property
    def is_question(self) -> bool:
        return self.brevity == 1 and any(mark in self.text for mark in "?？")

    @property
    def spoken_parts(self) -> dict[int, str]:
        """The parts to embed, by number: those in focus, or else all.

        Speakers say "my ring", not "Mira's ring", so their names become "I".
        """
        chosen, spent = dict(enumerate(self.parts)) if self.focus is None else {}, 0
        for number in self.focus or ():
            spent += estimate_tokens(self.parts[number])
            if spent <= _EMBEDDED_TOKENS or len(chosen) < 2:
                chosen[number] = self.parts[number]
        if not (names := "|".join(re.escape(name) for name in self.speakers if name)):
            return chosen
        named = re.compile(rf"\b(?:{names})(['’]s)?\b", re.ASCII)
        return {
            number: named.sub(lambda name: "my" if name[1] else "I", part)
            for number, part in chosen.items()
        }

    @cached_property
    def part_terms(self) -> list[list[int]]:
        return [terms_of(part) for part in self.parts]

    @cached_property
    def context_terms(self) -> list[int]:
        return terms_of(self.context[-_KEPT_AT_EACH_END:])


def _both_ends(text: str) -> str:
    if len(text) <= 2 * _KEPT_AT_EACH_END:
        return text
    return f"{text[:_KEPT_AT_EACH_END]}\n{text[-_KEPT_AT_EACH_END:]}"
