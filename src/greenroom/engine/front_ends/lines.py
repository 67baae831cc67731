"""A message as a front end sends it, and how it is compared with one that is stored."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from greenroom.transcript.messages import Role

_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W\u2e80-\ud7ff]+")
_BLANK_LINE = re.compile(r"\n\s*\n")
_LEAST_LETTERS_KEPT = 12
_ALIKE = 0.6


@dataclass(frozen=True)
class Line:
    role: Role
    text: str
    name: str = ""
    as_sent: str = ""
    """Where that differs from `text`, as by a name in front."""

    @cached_property
    def digest(self) -> str:
        return digest_of(self.text, self.role)

    @cached_property
    def digests(self) -> frozenset[str]:
        other = [digest_of(self.as_sent, self.role)] if self.as_sent else []
        return frozenset([self.digest, *other])


def digest_of(text: str, role: str = "") -> str:
    """Front ends tidy white space as they like, so its amount does not count."""
    plain = f"{role}:{' '.join(text.split())}"
    return hashlib.blake2b(plain.encode(), digest_size=12).hexdigest()


def paragraphs(text: str) -> list[str]:
    return [part.strip() for part in _BLANK_LINE.split(text) if part.strip()]


def trimmed(one: str, other: str) -> bool:
    """One is the other with its start or its end cut off."""
    short, long = sorted(("".join(one.split()), "".join(other.split())), key=len)
    return len(short) >= _LEAST_LETTERS_KEPT and (long.startswith(short) or long.endswith(short))


def likeness(one: str, other: str) -> float:
    """From 0, for texts that are unrelated, to 1."""
    if trimmed(one, other):
        return 1
    first, second = (set(pairwise(["", *_WORD.findall(t.casefold()), ""])) for t in (one, other))
    shared = 2 * len(first & second) / (len(first) + len(second))
    return shared if shared >= _ALIKE else 0
