"""Rewrites a JavaScript regular expression for the `regex` package, and weighs it."""

import re
from dataclasses import dataclass
from functools import lru_cache

import regex

MAX_NESTING = 40
MAX_SIZE = 5_000
"""Parts of a pattern once its counted repeats are written out, as `regex` does to compile it."""

_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_SETS = {"d": "0-9", "w": "A-Za-z0-9_", "s": _SPACE}
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r"}
_ANY = r"(?s:.)"
_IN_LINE = r"[^\n\r\u2028\u2029]"
_SYNTAX = frozenset("^$\\.*+?()[]{}|/")

_QUANTIFIER = re.compile(r"(?:([*+?])|\{([0-9]+)(,([0-9]*))?\})(\??)")
_NAME = r"((?:[^\W\d]|\$)[\w$]*)"
_GROUP = re.compile(rf"\((?:\?(?:(:|<?[=!])|<{_NAME}>))?")
_CAPTURES = re.compile(rf"\\.|\[(?:\\.|[^\]\\])*+\]?|(\((?!\?)|\(\?<{_NAME}>)", re.DOTALL)
_REFERENCE = re.compile(rf"\\(?:([1-9][0-9]*)|k<{_NAME}>)")
_PROPERTY = re.compile(r"\\[pP]\{(\w+(?:=\w+)?)\}", re.ASCII)
_HEX = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4}))")
_WIDE_HEX = re.compile(r"\\u\{([0-9a-fA-F]+)\}")
_PAIR = re.compile(r"\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_OCTAL = re.compile(r"\\([0-3][0-7]{0,2}|[4-7][0-7]?)")
_NUL = re.compile(r"\\(0)(?![0-9])")
_CONTROL_LETTER = re.compile(r"\\c([A-Za-z])")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


class NotJavaScript(ValueError):
    """JavaScript would not compile it."""


class TooCostly(ValueError):
    """Compiling it would take too much time or memory."""


@dataclass(frozen=True, slots=True)
class Translation:
    source: str
    size: int = 1
    needs: tuple[str, ...] = ()
    """Every match holds one of these texts. Empty where that cannot be said."""
    choices: int = 0
    """Its alternatives and open repeats."""
    risky: bool = False
    """It repeats a choice, which can take exponential time."""
    character: str = ""
    """Set where it is one plain character."""


def translate(source: str, flags: str) -> Translation:
    if len(set(flags)) < len(flags):
        raise NotJavaScript("a flag is repeated")
    return _Reader(source if "u" in flags else as_code_units(source), flags).whole()


def as_code_units(text: str) -> str:
    """Without the `u` flag, JavaScript sees an emoji as two characters."""

    def halves(found: re.Match[str]) -> str:
        high, low = divmod(ord(found[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return text if text.isascii() else _ASTRAL.sub(halves, text)


def _spelled(character: str) -> str:
    return character if character.isalnum() else f"\\U{ord(character):08x}"


@lru_cache(maxsize=4096)
def _plain(character: str) -> Translation:
    searchable = character >= " " and not "\ud800" <= character <= "\udfff"
    return Translation(_spelled(character), character=character if searchable else "")


def _joined(parts: list[Translation], between: str, needs: tuple[str, ...]) -> Translation:
    return Translation(
        between.join(part.source for part in parts),
        sum(part.size for part in parts) + 1,
        needs,
        sum(part.choices for part in parts) + (len(parts) > 1 and between == "|"),
        any(part.risky for part in parts),
    )


def _best_needs(parts: list[Translation]) -> tuple[str, ...]:
    runs = "".join(part.character or "\n" for part in parts).split("\n")
    options = [(run,) for run in runs if run] + [part.needs for part in parts if part.needs]
    return max(options, key=lambda texts: min(map(len, texts)), default=())


class _Reader:
    def __init__(self, text: str, flags: str) -> None:
        self.text, self.flags, self.at = text, flags, 0
        self.unicode = "u" in flags
        self.names = [found[2] for found in _CAPTURES.finditer(text) if found[1]]
        self.open_groups: list[int] = []
        self.groups = 0

    def whole(self) -> Translation:
        named = [name for name in self.names if name]
        if len(set(named)) < len(named):
            raise NotJavaScript("two groups have the same name")
        whole = self.alternatives()
        if self.at < len(self.text):
            raise NotJavaScript("a ) closes nothing")
        if whole.size > MAX_SIZE:
            raise TooCostly("its counted repeats are too large")
        return whole

    def take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self.text, self.at):
            self.at = found.end()
        return found

    def skip(self, text: str) -> bool:
        if there := self.text.startswith(text, self.at):
            self.at += len(text)
        return there

    def alternatives(self) -> Translation:
        options = [self.sequence()]
        while self.skip("|"):
            options.append(self.sequence())
        known = all(option.needs for option in options)
        needs = tuple(text for option in options for text in option.needs) if known else ()
        return _joined(options, "|", needs)

    def sequence(self) -> Translation:
        parts = []
        while self.at < len(self.text) and self.text[self.at] not in "|)":
            parts.append(self.anchor() or self.repeated(self.atom()))
        return _joined(parts, "", _best_needs(parts))

    def anchor(self) -> Translation | None:
        if self.text[self.at] not in "^$\\(":
            return None
        if self.skip("^"):
            # \x01 opens each message. A pattern that rules text out must see all of them.
            marker = r"\A\x01" if "(?!" in self.text else r"\x01"
            start = f"(?<!{_IN_LINE})" if "m" in self.flags else r"\A"
            return Translation(f"(?:{start}|(?<={marker}))", 4)
        if self.skip("$"):
            return Translation(f"(?!{_IN_LINE})" if "m" in self.flags else r"\Z", 2)
        word = f"[{_SETS['w']}]"
        if self.skip(r"\b"):
            return Translation(f"(?:(?<!{word})(?={word})|(?<={word})(?!{word}))", 8)
        if self.skip(r"\B"):
            return Translation(f"(?:(?<={word})(?={word})|(?<!{word})(?!{word}))", 8)
        fixed = ("(?<=", "(?<!", "(?=", "(?!") if self.unicode else ("(?<=", "(?<!")
        return self.group() if self.text.startswith(fixed, self.at) else None

    def atom(self) -> Translation:
        first = self.text[self.at]
        if first == "(":
            return self.group()
        if self.skip("["):
            return self.bracket()
        if self.skip("."):
            return Translation(_ANY if "s" in self.flags else _IN_LINE)
        if first in _SYNTAX:
            if _QUANTIFIER.match(self.text, self.at) or (self.unicode and first in "{}]"):
                raise NotJavaScript(f"nothing comes before {first}")
            if reference := self.reference():
                return reference
            if members := self.named_set():
                return Translation(members)
        return _plain(self.character(in_bracket=False))

    def repeated(self, part: Translation) -> Translation:
        if not (found := self.take(_QUANTIFIER)):
            return part
        sign, least, comma, most, lazy = found.groups()
        low = int(least) if least else int(sign == "+")
        high = 1 if sign == "?" else int(most) if most else None if sign or comma else low
        if high is not None and high < low:
            raise NotJavaScript("a repeat's numbers are out of order")
        limit = "" if high is None or high > 1_000_000_000 else high
        needs = (part.character,) if part.character else part.needs
        return Translation(
            f"(?:{part.source}){{{low},{limit}}}{lazy}",
            part.size * (low + (high != low)) + part.size * (high == 0) + 1,
            needs if low else (),
            part.choices + (high != low),
            part.risky or (part.choices > 0 and high != 1),
        )

    def group(self) -> Translation:
        opening = self.take(_GROUP)
        kind = opening[1] if opening else None
        if len(self.open_groups) >= MAX_NESTING:
            raise TooCostly(f"its groups are nested more than {MAX_NESTING} deep")
        self.groups += kind is None
        self.open_groups.append(0 if kind else self.groups)
        inner = self.alternatives()
        self.open_groups.pop()
        if not self.skip(")"):
            raise NotJavaScript("a ( is not closed")
        source = f"(?{kind}{inner.source})" if kind else f"({inner.source})"
        needs = () if kind in ("!", "<!") else inner.needs
        return Translation(source, inner.size, needs, inner.choices, inner.risky)

    def reference(self) -> Translation | None:
        if not (found := _REFERENCE.match(self.text, self.at)):
            return None
        named = self.names.index(found[2]) + 1 if found[2] and found[2] in self.names else 0
        number = int(found[1] or named)
        if not 0 < number <= len(self.names):
            return None
        self.at = found.end()
        # In JavaScript, a group that has captured nothing yet matches the empty text.
        source = "" if number in self.open_groups else rf"(?({number})\g<{number}>|)"
        return Translation(f"(?:{source})", 3)

    def named_set(self) -> str:
        if self.unicode and (found := self.take(_PROPERTY)):
            try:
                regex.compile(rf"\p{{{found[1]}}}")
            except regex.error:
                raise NotJavaScript(f"{found[1]} is no Unicode property") from None
            return found[0]
        escape = self.text[self.at : self.at + 2]
        if escape[:1] != "\\" or escape[1:].lower() not in _SETS:
            return ""
        self.at += 2
        return f"[{'^' * escape.isupper()}{_SETS[escape[1].lower()]}]"

    def bracket(self) -> Translation:
        negated = self.skip("^")
        members, sets = [], []
        while not self.skip("]"):
            ends = [self.member()]
            if not self.text.startswith("-]", self.at) and self.skip("-"):
                ends += ["-", self.member()]
            if len(ends) == 3 and len(ends[0]) == len(ends[2]) == 1:
                if ends[0] > ends[2]:
                    raise NotJavaScript("a range is out of order")
                members.append(f"{_spelled(ends[0])}-{_spelled(ends[2])}")
            elif len(ends) == 3 and self.unicode:
                raise NotJavaScript("a range ends in a class")
            else:
                members += [_spelled(end) for end in ends if len(end) == 1]
                sets += [end for end in ends if len(end) > 1]
        if any(end.replace("[^", "[", 1) in sets for end in sets if end.startswith("[^")):
            return Translation("(?!)" if negated else _ANY)  # Such as [\s\S].
        if not members and not sets:
            return Translation(_ANY if negated else "(?!)")
        return Translation(f"[{'^' * negated}{''.join(members + sets)}]", len(members + sets))

    def member(self) -> str:
        """One character, or the source of a set."""
        if self.at >= len(self.text):
            raise NotJavaScript("a [ is not closed")
        return self.named_set() or self.character(in_bracket=True)

    def character(self, *, in_bracket: bool) -> str:
        if self.text[self.at] != "\\":
            self.at += 1
            return self.text[self.at - 1]
        if (code := self.code_point()) is not None:
            return chr(code)
        if not (escaped := self.text[self.at + 1 : self.at + 2]):
            raise NotJavaScript("it ends in a backslash")
        self.at += 2
        if escaped in _CONTROLS or (in_bracket and escaped in "b-"):
            return (_CONTROLS | {"b": "\b", "-": "-"})[escaped]
        if (self.unicode and escaped not in _SYNTAX) or (escaped == "k" and any(self.names)):
            raise NotJavaScript(f"\\{escaped} means nothing here")
        if escaped == "c":
            self.at -= 1
            return "\\"
        return escaped

    def code_point(self) -> int | None:
        if self.unicode and (found := self.take(_PAIR)):
            return 0x10000 + (int(found[1], 16) - 0xD800) * 0x400 + int(found[2], 16) - 0xDC00
        if self.unicode and (found := self.take(_WIDE_HEX)):
            if int(found[1], 16) > 0x10FFFF:
                raise NotJavaScript("a code point is too large")
            return int(found[1], 16)
        if found := self.take(_HEX):
            return int(found[1] or found[2], 16)
        if found := self.take(_CONTROL_LETTER):
            return ord(found[1]) % 32
        found = self.take(_NUL if self.unicode else _OCTAL)
        return int(found[1], 8) if found else None
