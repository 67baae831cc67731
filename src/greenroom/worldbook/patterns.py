"""Keys written as JavaScript regular expressions, and the limits that they run under."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from time import thread_time

import regex

from greenroom.worldbook.javascript import (
    NotJavaScript,
    TooCostly,
    Translation,
    as_code_units,
    translate,
)

MAX_PATTERN_CHARACTERS = 2_000
MAX_KEPT_SIZE = 200
"""A compiled pattern larger than this, and than its own text, is not kept between turns."""
SECONDS_A_PATTERN = 0.05
SECONDS_A_TURN = 0.15
"""For each of three jobs: tame patterns, risky ones, and reading those with macros."""

_LITERAL = re.compile(r"/((?:[^/]|(?<=\\)/)++)/([gimsuy]*)")


class PatternRefused(ValueError):
    """The pattern is not run. The message says why."""


def split_pattern(key: str) -> tuple[str, str] | None:
    """The source and flags of a key written `/like this/i`."""
    found = _LITERAL.fullmatch(key.strip()) if "/" in key else None
    return (found[1], found[2]) if found else None


def escape(text: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text)


@dataclass(eq=False)
class Pattern:
    """Compiled when first run, so that a book pays only for the patterns that come close."""

    translation: Translation
    flags: str
    timed_out: bool = False
    _compiled: regex.Pattern[str] | None = field(default=None, repr=False)

    @property
    def risky(self) -> bool:
        return self.timed_out or self.translation.risky or self.translation.choices > 8

    def search(self, text: str) -> str | None:
        """The text up to the end of the first match."""
        compiled = self._compiled or self._compile()
        text = text if "u" in self.flags else as_code_units(text)
        run = compiled.match if "y" in self.flags else compiled.search
        try:
            # Holding the interpreter's lock keeps other threads' work off this pattern's clock.
            found = run(text, timeout=SECONDS_A_PATTERN, concurrent=False)
        except TimeoutError, MemoryError:
            self.timed_out = True
            raise PatternRefused("it ran out of time") from None
        return text[: found.end()] if found else None

    def _compile(self) -> regex.Pattern[str]:
        source = self.translation.source
        flags = regex.VERSION1 | (regex.IGNORECASE if "i" in self.flags else 0)
        try:
            compiled = regex.compile(f"(?-f){source}", flags, cache_pattern=False)
        except (regex.error, RecursionError) as error:
            raise PatternRefused(f"it cannot be compiled ({error})") from None
        if self.translation.size <= max(MAX_KEPT_SIZE, len(source)):
            self._compiled = compiled
        return compiled


def read_pattern(source: str, flags: str) -> Pattern:
    """Raises `NotJavaScript` or `PatternRefused`."""
    if len(source) > MAX_PATTERN_CHARACTERS:
        raise PatternRefused(f"it is longer than {MAX_PATTERN_CHARACTERS:,} characters")
    try:
        return Pattern(translate(source, flags), flags)
    except TooCostly as error:
        raise PatternRefused(str(error)) from None


def pattern_fault(key: str) -> str | None:
    """What is wrong with a key that is written as a regex, if anything."""
    try:
        if parts := split_pattern(key):
            read_pattern(*parts)
    except NotJavaScript as error:
        return f"is matched as plain text, because it is not valid JavaScript: {error}"
    except PatternRefused as error:
        return f"is not run, because {error}"
    return None


class Allowance:
    """One turn's time for patterns. Risky ones have their own, and cannot starve the rest."""

    def __init__(self) -> None:
        self._seconds = dict.fromkeys(("tame", "risky", "reading"), SECONDS_A_TURN)
        self._failed: dict[Pattern, str] = {}

    def search(self, pattern: Pattern, text: str) -> str | None:
        if pattern in self._failed:
            raise PatternRefused(self._failed[pattern])
        try:
            return self._spend("risky" if pattern.risky else "tame", lambda: pattern.search(text))
        except PatternRefused as error:
            self._failed[pattern] = str(error)
            raise

    def prepare[T](self, read: Callable[[], T]) -> T:
        """For a pattern that has macros, and so cannot be read before the turn."""
        return self._spend("reading", read)

    def _spend[T](self, purpose: str, work: Callable[[], T]) -> T:
        if self._seconds[purpose] <= 0:
            raise PatternRefused("this turn's time for regexes ran out")
        start = thread_time()
        try:
            return work()
        finally:
            self._seconds[purpose] -= thread_time() - start
