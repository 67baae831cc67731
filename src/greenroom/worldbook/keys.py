"""An author's key, made ready to be looked for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from greenroom.worldbook.javascript import NotJavaScript
from greenroom.worldbook.patterns import (
    Pattern,
    PatternRefused,
    escape,
    read_pattern,
    split_pattern,
)
from greenroom.worldbook.words import fold, tidy

_NAME_MACRO = re.compile(r"\{\{\s*(?:char|user|bot)\s*\}\}|<(?:char|user|bot)>", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Key:
    text: str
    pattern: Pattern | None = None
    has_macros: bool = False
    refusal: str = ""
    """Why it is a regex that is not run."""
    needles: tuple[str, ...] = ()
    """It cannot match unless one of these is in the folded text. Empty where that is unknown."""


def is_plain(key: str) -> bool:
    """A quick test that most keys pass."""
    return "/" not in key and "{{" not in key and "<" not in key


def read_key(written: str) -> Key:
    text = tidy(written).strip()
    if "{{" not in text and not _NAME_MACRO.search(text):
        return _expanded_key(text)
    if "{{" in _NAME_MACRO.sub("", text):
        return Key(text, has_macros=True)
    # A name stands where each line break is, and no needle may reach across it.
    outline = _expanded_key(_NAME_MACRO.sub("\n", text))
    if outline.pattern or outline.refusal:
        return Key(text, has_macros=True, refusal=outline.refusal, needles=outline.needles)
    longest = max(fold(outline.text).split("\n"), key=len)
    return Key(text, has_macros=True, needles=(longest,) if longest.strip() else ())


def fill_key(key: Key, expand: Callable[[str], str]) -> Key:
    """The key with its macros expanded. In a regex, a name matches only itself."""
    if split_pattern(key.text) and "{{" not in _NAME_MACRO.sub("", key.text):
        text = _NAME_MACRO.sub(lambda macro: escape(expand(macro[0])), key.text)
    else:
        text = expand(key.text)
    return _recent_key(tidy(text).strip())


def _expanded_key(text: str) -> Key:
    if parts := split_pattern(text):
        try:
            pattern = read_pattern(*parts)
            return Key(text, pattern, needles=tuple(map(fold, pattern.translation.needs)))
        except PatternRefused as error:
            return Key(text, refusal=str(error))
        except NotJavaScript:
            pass  # Plain text, as in SillyTavern. The import has said so.
    return Key(text, needles=(fold(text),))


_recent_key = lru_cache(maxsize=2048)(_expanded_key)
