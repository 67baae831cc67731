"""What each lorebook family calls an entry's fields, and how it spells their values."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from greenroom.transcript.text import storable
from greenroom.worldbook.book import MAX_SCAN_DEPTH, CardText, Logic, Position, Role, Trigger

DECORATORS_SWITCH = "greenroom_v3_decorators"
"""What a file calls `Book.v3_decorators`."""

_FLAG = TypeAdapter(bool)
_KEY_IN_LIST = re.compile(r"\s*(/(?:\\.|[^/\\])+/[a-z]*(?=\s*(?:,|$))|[^,]+)")


class UnknownChoice(ValueError):
    """A value from a list of options that is not on ours. The default stands in for it."""


def _same(value: Any) -> Any:
    return value


def text(value: Any) -> Any:
    if isinstance(value, int | float):
        return str(value)
    return storable(value) if isinstance(value, str) else value


def _keys(value: Any) -> Any:
    if isinstance(value, str):
        value = [key.strip() for key in _KEY_IN_LIST.findall(value) if key.strip()]
    return [text(key) for key in value if key is not None] if isinstance(value, list) else value


def _groups(value: Any) -> Any:
    """A blank name must not put all the entries that have it in one group."""
    names = _keys(text(value))
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return names
    return _keys(",".join(names))


def clamped(highest: int) -> Callable[[Any], Any]:
    def clamp(value: Any) -> Any:
        if not isinstance(value, int | float):
            return value
        return min(max(int(value) if isinstance(value, bool) else value, 0), highest)

    return clamp


def _flag(value: Any) -> Any:
    try:
        return _FLAG.validate_python(value)
    except ValidationError:
        return value  # The entry refuses it by name.


def _negated(value: Any) -> Any:
    return not flag if isinstance(flag := _flag(value), bool) else value


def _triggers(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    if any(kind not in get_args(Trigger) for kind in value):
        raise UnknownChoice
    return value


def _read_filter(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    names, tags = value.get("names") or (), value.get("tags") or ()
    exclude = value.get("isExclude") or False
    return {"names": names, "tags": tags, "exclude": exclude} if names or tags else None


def _write_filter(value: Any) -> Any:
    names, tags = (list(value.names), list(value.tags)) if value else ([], [])
    return {"isExclude": bool(value and value.exclude), "names": names, "tags": tags}


@dataclass(frozen=True)
class Field:
    """One of our fields. A dot in another tool's name leads into a nested object."""

    ours: str
    world: str
    """In a SillyTavern world file."""
    card: str
    """In a card's `character_book`."""
    others: tuple[str, ...] = ()
    read: Callable[[Any], Any] = _same
    write: Callable[[Any], Any] = _same
    read_as: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    """For the names whose values are spelled another way."""
    optional: bool = False
    """Written only where it is set."""


def _choice(ours: str, world: str, card: str, options: tuple[str, ...]) -> Field:
    """Files number their options, in the order of our `Literal`."""
    names = {str(number): name for number, name in enumerate(options)}
    names |= {name: name for name in options}

    def read(value: Any) -> str:
        if (name := names.get(str(value).strip().lower())) is None:
            raise UnknownChoice
        return name

    return Field(ours, world, card, read=read, write=options.index)


def _extension(ours: str, world: str, card: str = "", **how: Any) -> Field:
    """A SillyTavern setting that the card specifications do not have."""
    return Field(ours, world, f"extensions.{card or ours}", **how)


_count = clamped(1_000_000_000)
_switch = partial(_extension, read=_flag)

CARD_TEXT_SWITCHES: dict[CardText, Field] = {
    "persona": _switch("match_persona_description", "matchPersonaDescription"),
    "description": _switch("match_character_description", "matchCharacterDescription"),
    "personality": _switch("match_character_personality", "matchCharacterPersonality"),
    "depth_prompt": _switch("match_character_depth_prompt", "matchCharacterDepthPrompt"),
    "scenario": _switch("match_scenario", "matchScenario"),
    "creator_notes": _switch("match_creator_notes", "matchCreatorNotes"),
}

FIELDS = (
    Field("keys", "key", "keys", ("keywords",), _keys, list),
    Field(
        "secondary_keys",
        "keysecondary",
        "secondary_keys",
        ("secondaryKeys", "secondkey"),
        _keys,
        list,
    ),
    Field("title", "comment", "comment", ("displayName",), text),
    Field("content", "content", "content", ("text", "entry"), text),
    Field("enabled", "disable", "enabled", read_as={"disable": _negated}),
    Field("constant", "constant", "constant", ("forceActivation", "alwaysActive")),
    Field("use_secondary_keys", "selective", "selective"),
    Field("order", "order", "insertion_order", ("insertionOrder", "insertorder")),
    Field("priority", "priority", "priority", optional=True),
    _choice("logic", "selectiveLogic", "extensions.selectiveLogic", get_args(Logic)),
    _choice("position", "position", "extensions.position", get_args(Position)),
    _choice("role", "role", "extensions.role", get_args(Role)),
    _extension("depth", "depth", read=_count),
    _extension("outlet", "outletName", "outlet_name", read=text),
    _extension("semantic", "vectorized", "vectorized"),
    _extension("probability", "probability", others=("activationPercent",), read=clamped(100)),
    _extension("use_probability", "useProbability", "useProbability"),
    _extension("scan_depth", "scanDepth", read=clamped(MAX_SCAN_DEPTH)),
    _extension(
        "case_sensitive",
        "caseSensitive",
        others=("case_sensitive", "extentions.risu_case_sensitive"),
    ),
    _extension("whole_words", "matchWholeWords", "match_whole_words"),
    _extension("exclude_recursion", "excludeRecursion"),
    _extension("prevent_recursion", "preventRecursion"),
    _extension(
        "delay_until_recursion", "delayUntilRecursion", read=_count, write=lambda n: n or False
    ),
    _extension("groups", "group", "group", read=_groups, write=", ".join),
    _extension("group_override", "groupOverride"),
    _extension("group_weight", "groupWeight", read=_count),
    _extension("group_scoring", "useGroupScoring", "use_group_scoring"),
    _extension("sticky", "sticky", read=_count),
    _extension("cooldown", "cooldown", read=_count),
    _extension("delay", "delay", read=_count),
    _extension("ignore_budget", "ignoreBudget"),
    _extension("triggers", "triggers", read=_triggers, write=list),
    _extension(
        "character_filter",
        "characterFilter",
        others=("character_filter", "extensions.characterFilter"),
        read=_read_filter,
        write=_write_filter,
    ),
    _extension(
        "when",
        "extensions.greenroom_when",
        "greenroom_when",
        write=lambda when: when.model_dump(mode="json", exclude_defaults=True),
        optional=True,
    ),
    *CARD_TEXT_SWITCHES.values(),
)

KEPT_FIELDS = (
    _extension("display_index", "displayIndex"),
    _extension("automation_id", "automationId"),
)
"""Not run here, but named differently in the two exports. `extra` has them by their world name."""
