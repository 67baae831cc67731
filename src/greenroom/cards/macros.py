"""Expands the macros in an author's text. No code runs, and nothing is expanded twice."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from hashlib import sha256
from random import Random

from greenroom.cards.card import Card
from greenroom.cards.clock import format_time
from greenroom.cards.code import strip_code
from greenroom.cards.template import Macro, Parts, has_macros, parse, walk
from greenroom.errors import TooLarge

MAX_INSERTED_CHARACTERS = 4_000_000
MAX_NESTING = 32
MAX_DICE = 1_000
_CHARACTERS_FOR_A_DIE = 100
MAX_VARIABLE_CHARACTERS = 100_000

_COLONS = re.compile("::")
_COMMA = re.compile(r"(?<!\\),")
_SPACE = re.compile(r"(?<=\S)\s")
_DICE = re.compile(r"(?:(\d{0,9})d)?(\d{1,9})([+-]\d{1,9})?")
_NUMBER = re.compile(r"[+-]?\d{1,15}(\.\d{1,15})?")
_UTC_OFFSET = re.compile(r"(?:utc)?([+-]\d{1,2})")


@dataclass
class Ration:
    """What many texts may insert together, such as a card's greetings or a turn's lore."""

    characters: int = 4 * MAX_INSERTED_CHARACTERS


@dataclass
class Macros:
    """What macros stand for. The same values and text always give the same result."""

    char: str
    user: str
    persona: str = ""
    card: Card | None = None
    seed: str = ""
    """Decides `random` and `roll`."""
    pick_seed: str = ""
    """Decides `pick`. Keep it the same for a whole chat."""
    now: datetime | None = None
    """Without it, time macros are empty."""
    variables: dict[str, str] = field(default_factory=dict)
    """Read and written in place."""
    last_message: str = ""
    last_user_message: str = ""
    last_char_message: str = ""
    ration: Ration | None = None

    def expand(self, text: str, *, original: str = "") -> str:
        """`original` is what `{{original}}` stands for. Raises `TooLarge` past a limit."""
        if not has_macros(text):
            return text
        return _Expansion(self, text, original, _Allowance(self.ration or Ration())).render(
            parse(text)
        )


def unknown_macros(text: str) -> set[str]:
    """The names of the macros that `expand` would leave as they are."""
    if "{{" not in text:
        return set()
    return {
        macro.name
        for macro in walk(parse(text))
        if macro.name[:1].isalpha() and not macro.foreign and _handler(macro) is None
    }


@dataclass
class _Allowance:
    ration: Ration
    characters: int = MAX_INSERTED_CHARACTERS
    depth: int = 0

    def spend(self, characters: int) -> None:
        self.characters -= characters
        self.ration.characters -= characters
        if self.characters < 0:
            raise TooLarge(
                f"The macros in one text insert more than {MAX_INSERTED_CHARACTERS:,} characters."
                " Remove those that repeat a long field or variable, or roll thousands of dice,"
                " from the card or lore entry."
            )
        if self.ration.characters < 0:
            raise TooLarge(
                f"Together, the macros insert more than {Ration().characters:,} characters. Remove"
                " those that repeat a long field from the greetings or lore entries."
            )


@dataclass
class _Expansion:
    values: Macros
    text: str
    original: str
    allowance: _Allowance
    open_fields: frozenset[str] = frozenset()

    def render(self, parts: Parts) -> str:
        pieces: list[str] = []
        trimming = False
        for part in parts:
            if isinstance(part, Macro) and part.name == "trim" and not part.body:
                while pieces and not pieces[-1].strip("\r\n"):
                    pieces.pop()
                pieces[-1:] = [piece.rstrip("\r\n") for piece in pieces[-1:]]
                trimming = True
                continue
            piece = part if isinstance(part, str) else self._evaluate(part)
            if trimming:
                piece = piece.lstrip("\r\n")
                trimming = not piece
            pieces.append(piece)
        return "".join(pieces)

    def argument(self, macro: Macro) -> str:
        return self.render(macro.body).strip()

    def dice(self, seed: str, macro: Macro) -> Random:
        return Random(f"{seed}:{self._digest}:{macro.start}")

    @cached_property
    def _digest(self) -> str:
        return sha256(self.text.encode(errors="replace")).hexdigest()

    def _evaluate(self, macro: Macro) -> str:
        if macro.foreign:
            return ""
        self.allowance.depth += 1
        if self.allowance.depth > MAX_NESTING:
            raise TooLarge(
                f"Macros are nested more than {MAX_NESTING} deep. Simplify the card or lore entry."
            )
        handler = _handler(macro)
        value = handler(self, macro) if handler else None
        if value is None:
            value = "{{" + macro.head + self.render(macro.body) + "}}"
        self.allowance.depth -= 1
        self.allowance.spend(len(value))
        return value


_Handler = Callable[[_Expansion, Macro], str | None]
"""Gives None for arguments that it cannot read, and the macro then stays as written."""


def _handler(macro: Macro) -> _Handler | None:
    name = macro.name.replace("_", "")
    # "{{user input}}" is somebody's placeholder, not the player's name.
    return _WITH_ARGUMENTS.get(name) or (None if macro.body else _PLAIN.get(name))


def _choose(expansion: _Expansion, macro: Macro) -> str:
    values = expansion.values
    dice = expansion.dice(values.pick_seed if macro.name == "pick" else values.seed, macro)
    if len(options := macro.arguments(_COLONS)) > 1:
        return expansion.render(dice.choice(options))
    option = dice.choice(macro.arguments(_COMMA))
    unescaped = [part.replace("\\,", ",") if isinstance(part, str) else part for part in option]
    return expansion.render(unescaped).strip()


def _roll(expansion: _Expansion, macro: Macro) -> str | None:
    formula = _DICE.fullmatch(expansion.argument(macro).lower().replace(" ", ""))
    if formula is None or int(formula[2]) == 0:
        return None
    count, sides = int(formula[1] or 1), int(formula[2])
    if count > MAX_DICE:
        raise TooLarge(
            f"{{{{roll:{formula[0]}}}}} throws more than {MAX_DICE:,} dice."
            " Use fewer in the card or lore entry."
        )
    expansion.allowance.spend(count * _CHARACTERS_FOR_A_DIE)
    dice = expansion.dice(expansion.values.seed, macro)
    return str(sum(dice.randint(1, sides) for _ in range(count)) + int(formula[3] or 0))


def _clock(pattern: str | None) -> _Handler:
    def tell(expansion: _Expansion, macro: Macro) -> str:
        now = expansion.values.now
        return format_time(now, pattern or expansion.argument(macro)) if now else ""

    return tell


def _time(expansion: _Expansion, macro: Macro) -> str | None:
    now, zone = expansion.values.now, _UTC_OFFSET.fullmatch(expansion.argument(macro).lower())
    if macro.body and zone is None:
        return None
    if now and zone:
        now = (now.astimezone(UTC) if now.tzinfo else now) + timedelta(hours=int(zone[1]))
    return format_time(now, "LT") if now else ""


def _card_field(name: str, read: Callable[[Card], str]) -> _Handler:
    def insert(expansion: _Expansion, macro: Macro) -> str:
        values, allowance = expansion.values, expansion.allowance
        if values.card is None or name in expansion.open_fields:
            return ""
        allowance.spend(len(read(values.card)))
        # A field is the author's text too, so its own macros get their one expansion here.
        text = strip_code(read(values.card))
        inner = _Expansion(values, text, "", allowance, expansion.open_fields | {name})
        return inner.render(parse(text))

    return insert


def _variable(expansion: _Expansion, macro: Macro) -> str:
    operation = macro.name.replace("_", "").removesuffix("var")
    arguments = macro.arguments(_COLONS if macro.separator else _SPACE, at_most=2)
    name, value = expansion.render(arguments[0]).strip(), ""
    if len(arguments) == 2:
        value = expansion.render(arguments[1])
    if operation.endswith("global"):
        operation, name = operation.removesuffix("global"), f"global:{name}"
    variables = expansion.values.variables
    current = variables.get(name, "")
    if operation == "get":
        return current
    if operation == "has":
        return str(name in variables).lower()
    if operation in ("delete", "flush"):
        variables.pop(name, None)
        return ""
    if operation != "set":
        expansion.allowance.spend(len(current))
        value = _add(current, {"inc": "1", "dec": "-1"}.get(operation, value))
    variables[name] = value[:MAX_VARIABLE_CHARACTERS]
    return variables[name] if operation in ("inc", "dec") else ""


def _add(current: str, amount: str) -> str:
    """Numbers are summed, and anything else is appended."""
    left, right = current.strip() or "0", amount.strip()
    if _NUMBER.fullmatch(left) and _NUMBER.fullmatch(right):
        return f"{float(left) + float(right):.15g}"
    return current + amount


def _repeated(character: str) -> _Handler:
    def repeat(expansion: _Expansion, macro: Macro) -> str | None:
        count = expansion.argument(macro) or "1"
        return character * int(count) if count.isdecimal() and len(count) <= 3 else None

    return repeat


def _named(*groups: tuple[str, _Handler]) -> dict[str, _Handler]:
    return {name: handler for names, handler in groups for name in names.split()}


_CARD_FIELDS: tuple[tuple[str, Callable[[Card], str]], ...] = (
    ("description chardescription", lambda card: card.description),
    ("personality charpersonality", lambda card: card.personality),
    ("scenario charscenario", lambda card: card.scenario),
    ("mesexamples mesexamplesraw", lambda card: card.examples),
    ("greeting charfirstmessage", lambda card: "".join(card.greetings[:1])),
    ("charprompt", lambda card: card.system_prompt),
    ("charinstruction charjailbreak", lambda card: card.post_history_instructions),
    ("chardepthprompt", lambda card: card.depth_prompt.text if card.depth_prompt else ""),
    ("creatornotes charcreatornotes", lambda card: card.creator_notes),
    ("charversion version", lambda card: card.version),
)
_PLAIN = _named(
    ("char bot charifnotgroup group groupnotmuted", lambda expansion, _: expansion.values.char),
    ("user notchar", lambda expansion, _: expansion.values.user),
    ("persona", lambda expansion, _: expansion.values.persona),
    ("original", lambda expansion, _: expansion.original),
    ("lastmessage", lambda expansion, _: expansion.values.last_message),
    ("lastusermessage", lambda expansion, _: expansion.values.last_user_message),
    ("lastcharmessage", lambda expansion, _: expansion.values.last_char_message),
    ("noop trim", lambda *_: ""),
    ("date", _clock("LL")),
    ("weekday", _clock("dddd")),
    ("isotime", _clock("HH:mm")),
    ("isodate", _clock("YYYY-MM-DD")),
    *((names, _card_field(names, read)) for names, read in _CARD_FIELDS),
)
_WITH_ARGUMENTS = _named(
    ("// comment hiddenkey", lambda *_: ""),
    ("random pick", _choose),
    ("roll", _roll),
    ("reverse", lambda expansion, macro: expansion.render(macro.body)[::-1]),
    ("newline", _repeated("\n")),
    ("space", _repeated(" ")),
    ("time timeutc", _time),
    ("datetimeformat", _clock(None)),
    *(
        (f"{operation}var {operation}globalvar", _variable)
        for operation in ("get", "set", "add", "inc", "dec", "has", "delete", "flush")
    ),
)
