"""What is searched for."""

import re
from dataclasses import dataclass
from functools import cached_property

from greenroom.models.tokens import estimate_tokens
from greenroom.search.passages import passages
from greenroom.search.terms import terms_of

_KEPT_AT_EACH_END = 1500
_PART_TOKENS = 24
_MOST_PARTS = 10


@dataclass(frozen=True)
class Query:
    """A question, or a player's message. Of a very long text, the start and the end are used."""

    text: str
    context: str = ""
    """The reply that `text` answers. Its words count for less, and it is not embedded."""
    speakers: tuple[str, ...] = ()
    """The chat's main speakers. `SearchIndex.query` fills this in."""

    @cached_property
    def parts(self) -> list[str]:
        """A sentence or two each, matched apart, since often only one alludes to the past."""
        text = _both_ends(self.text)
        return passages(text, max(_PART_TOKENS, estimate_tokens(text) * 3 // (2 * _MOST_PARTS)))

    @cached_property
    def spoken_parts(self) -> list[str]:
        """The parts to embed. Speakers say "my ring", not "Mira's ring", so names become "I"."""
        if not (names := "|".join(re.escape(name) for name in self.speakers if name)):
            return self.parts
        named = re.compile(rf"\b(?:{names})(['’]s)?\b", re.ASCII)
        return [named.sub(lambda name: "my" if name[1] else "I", part) for part in self.parts]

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
