"""Which tool wrote a lorebook, and what that tool means beyond its field names."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from greenroom.formats.lorebooks.fields import FIELDS, KEPT_FIELDS, Field
from greenroom.worldbook.patterns import escape, split_pattern

Row = dict[str, Any]
Adjust = Callable[[Row, Row], None]
"""Takes our values for an entry and the file's fields that no name matched, and edits ours."""

_KEY_NAMES = {"key", "keys", "keywords", "constant", "alwaysActive", "forceActivation"}
_TEXT_NAMES = {"content", "text", "entry"}


def _names(world_first: bool) -> dict[str, tuple[Field, int, Callable[[Any], Any]]]:
    """Every name of every family, ranked for the files that give one field under two."""
    names = {}
    for known in (*FIELDS, *KEPT_FIELDS):
        own = (known.world, known.card) if world_first else (known.card, known.world)
        for rank, name in enumerate(dict.fromkeys((*own, *known.others))):
            names[name] = (known, rank, known.read_as.get(name, known.read))
    return names


@dataclass(frozen=True)
class Family:
    adjust: Adjust
    names: dict[str, tuple[Field, int, Callable[[Any], Any]]] = field(
        default_factory=lambda: _names(world_first=False)
    )


def _secondary_keys_are_opt_in(values: Row) -> None:
    if values.get("secondary_keys"):
        values.setdefault("use_secondary_keys", False)


def _world(values: Row, rest: Row) -> None:
    _secondary_keys_are_opt_in(values)
    if values.get("probability", 100) != 100:
        values.setdefault("use_probability", False)


def _card(values: Row, rest: Row) -> None:
    _secondary_keys_are_opt_in(values)
    values.setdefault("position", "after_char")


def _camel_case(values: Row, rest: Row) -> None:
    """Its names say it all."""


def _risu(values: Row, rest: Row) -> None:
    _secondary_keys_are_opt_in(values)
    if rest.get("mode") == "constant":
        values["constant"] = True


def _rewrite_keys(values: Row, rewrite: Callable[[str], str]) -> None:
    if isinstance(keys := values.get("keys"), list):
        values["keys"] = [
            rewrite(key) if isinstance(key, str) and not split_pattern(key) else key for key in keys
        ]


def _all_words(key: str) -> str:
    """NovelAI's `a & b` asks for both, anywhere in the text."""
    parts = [escape(part.strip()) for part in key.split(" & ")]
    if len(parts) == 1:
        return key
    return "/^" + "".join(rf"(?=.*(?<!\w){part}(?!\w))" for part in parts) + "/is"


def _novelai(values: Row, rest: Row) -> None:
    _rewrite_keys(values, _all_words)
    if isinstance(config := rest.get("contextConfig"), dict):
        values.setdefault("order", config.get("budgetPriority") or 0)


def _wildcards(key: str) -> str:
    """In Agnai, `*` is any run of letters and `?` is one."""
    parts = re.split(r"([*?])", key.strip())
    if len(parts) == 1:
        return key
    body = "".join({"*": r"\w*", "?": r"\w"}.get(part) or escape(part) for part in parts)
    return rf"/(?<!\w){body}(?!\w)/i"


def _agnai(values: Row, rest: Row) -> None:
    _rewrite_keys(values, _wildcards)
    if (weight := rest.pop("weight", None)) is not None:
        values.setdefault("order", weight)


WORLD = Family(_world, _names(world_first=True))
CARD = Family(_card)
_MARKED = (
    ({"keywords", "entry"}, Family(_agnai)),
    ({"contextConfig", "forceActivation", "searchRange", "displayName"}, Family(_novelai)),
    ({"insertorder", "alwaysActive", "secondkey"}, Family(_risu)),
    ({"insertionOrder", "secondaryKeys"}, Family(_camel_case)),
)


def family_of(row: Row) -> Family:
    if "key" in row and ("uid" in row or isinstance(row["key"], list)):
        return WORLD
    if "insertion_order" in row:
        return CARD
    unmarked = CARD if "keys" in row else WORLD
    return next((family for marks, family in _MARKED if not marks.isdisjoint(row)), unmarked)


def find_entries(data: Any) -> tuple[Row, Any] | None:
    """A lorebook's own fields and its entries, out of any envelope. None for other JSON."""
    if isinstance(data, list):
        return ({}, data) if any(map(_is_entry, data)) else None
    if not isinstance(data, dict):
        return None
    if data.get("spec") == "lorebook_v3" and isinstance(data.get("data"), dict):
        head = _without(data, "spec", "data") | _without(data["data"], "entries")
        return head, data["data"].get("entries")
    if data.get("type") == "risu" and "data" in data:
        return _without(data, "type", "ver", "data"), data["data"]
    if "entries" not in data:
        return None
    entries = data["entries"]
    rows = list(entries.values()) if isinstance(entries, dict) else entries
    marked = "lorebookVersion" in data or data.get("kind") == "memory"
    if marked or (isinstance(rows, list) and (not rows or any(map(_is_entry, rows)))):
        # SillyTavern would export `originalData`, its copy of a card's book, over any edit.
        return _without(data, "entries", "originalData"), entries
    return None


def _is_entry(row: Any) -> bool:
    if not isinstance(row, dict):
        return False
    return not _KEY_NAMES.isdisjoint(row) and ("uid" in row or not _TEXT_NAMES.isdisjoint(row))


def _without(row: Row, *names: str) -> Row:
    return {name: value for name, value in row.items() if name not in names}
