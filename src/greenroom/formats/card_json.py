"""A card's JSON in every version and spelling, as a `Card`, and back.

`Card.extra` is the file with everything that the card has a field for taken out.
"""

from typing import Any, Literal

from pydantic import ValidationError

from greenroom.cards.card import Card
from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats.imported import ImportedCard
from greenroom.formats.json_text import Object, as_count, as_object, as_text, wrong_type
from greenroom.formats.lorebooks import read_lorebook, write_character_book
from greenroom.formats.unused_code import code_warnings, script_warnings
from greenroom.worldbook.book import Book

Spec = Literal["v2", "v3"]

# The specification's name for each text, and ours.
_TEXTS = {
    "name": "name",
    "nickname": "nickname",
    "description": "description",
    "personality": "personality",
    "scenario": "scenario",
    "mes_example": "examples",
    "system_prompt": "system_prompt",
    "post_history_instructions": "post_history_instructions",
    "creator_notes": "creator_notes",
    "creator": "creator",
    "character_version": "version",
}
_OTHER_NAMES = {
    "name": ("char_name",),
    "description": ("char_persona", "context"),
    "scenario": ("world_scenario",),
    "first_mes": ("first_message", "char_greeting", "greeting"),
    "mes_example": ("example_dialogue", "example_dialogs", "sample_chat"),
    "creator_notes": ("creatorcomment",),
}
_FIELDS = (*_TEXTS, "first_mes", "alternate_greetings", "tags", "extensions", "character_book")
# Many kinds of JSON have a name and a description. Only a card has these.
_SIGNS = {"first_mes", "personality", "scenario", "mes_example", "alternate_greetings"}
_V1_FIELDS = ("name", "description", "personality", "scenario", "first_mes", "mes_example")
_ROLES = {"0": "system", "1": "user", "2": "assistant"}


def _folded(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "").strip()


_SPELLINGS = {
    _folded(spelling): field
    for field in _FIELDS
    for spelling in (field, *_OTHER_NAMES.get(field, ()))
}


def is_card(document: Any) -> bool:
    top = as_object(document)
    if str(top.get("spec")).lower().startswith("chara_card"):
        return True
    fields = {_SPELLINGS.get(_folded(key)) for key in (*top, *as_object(top.get("data")))}
    return "char_persona" in top or len(fields & _SIGNS) >= (1 if "name" in fields else 2)


def read_card(document: Object, title: str) -> ImportedCard:
    warnings: list[str] = []
    fields, extra, data_extra = _gather(document, warnings)
    values: Object = {ours: as_text(fields.get(theirs), theirs) for theirs, ours in _TEXTS.items()}
    if not values["name"].strip():
        values["name"] = title
        warnings.append(f'The card has no name, so it is called "{title}", after its file.')
    if extra.get("kind") == "character" and isinstance(extra.get("persona"), dict):
        _take_agnai_persona(extra.pop("persona"), values)
    first = as_text(fields.get("first_mes"), "first_mes")
    alternates = _texts(fields.get("alternate_greetings"), "alternate_greetings")
    values["greetings"] = [text for text in (first, *alternates) if text.strip()]
    tags = fields.get("tags")
    values["tags"] = _texts(tags.split(",") if isinstance(tags, str) else tags, "tags")

    extensions = _object(fields.get("extensions"), "extensions")
    values["depth_prompt"] = _take_depth_prompt(extensions)
    world = as_text(extensions.get("world") or "", "extensions.world")
    embedded = fields.get("character_book")
    book = _book(embedded, (world or values["name"])[:500], warnings) if embedded else None
    unused = {"extensions": extensions, "character_book": None if book else embedded}
    data_extra |= {key: value for key, value in unused.items() if value}
    card = _validated(values | {"extra": extra | ({"data": data_extra} if data_extra else {})})

    warnings += script_warnings(extensions, "kept for export, but not run")
    warnings += code_warnings(_prompt_texts(card))
    linked = world if world and not book else None
    return ImportedCard(card, book, linked_book=linked, warnings=tuple(warnings))


def card_document(card: Card, book: Book | None, spec: Spec) -> Object:
    known = {theirs: getattr(card, ours) for theirs, ours in _TEXTS.items()}
    if not card.nickname:
        del known["nickname"]
    stored = as_object(card.extra.get("data"))
    extensions = dict(as_object(stored.get("extensions")))
    if note := card.depth_prompt:
        written = {"prompt": note.text, "depth": note.depth, "role": note.role}
        extensions["depth_prompt"] = as_object(extensions.get("depth_prompt")) | written
    known |= {
        "first_mes": "".join(card.greetings[:1]),
        "alternate_greetings": list(card.greetings[1:]),
        "tags": list(card.tags),
        "extensions": extensions,
    }
    if book is not None:
        known["character_book"] = write_character_book(book)
    data = known | {key: value for key, value in stored.items() if key not in known}
    if spec == "v3":
        data.setdefault("group_only_greetings", [])
    # Tools that know only V1 read these from the top level.
    top = {"spec": f"chara_card_{spec}", "spec_version": f"{spec[1]}.0"}
    top |= {field: known[field] for field in _V1_FIELDS}
    unknown = {key: value for key, value in card.extra.items() if key not in top}
    return top | unknown | {"data": data}


def _gather(document: Object, warnings: list[str]) -> tuple[Object, Object, Object]:
    """The known fields, and the unknown ones at the top level and in `data`."""
    top, extra = _split(document)
    extra.pop("spec", None)
    version = str(extra.pop("spec_version", ""))
    if version[:1] in tuple("456789"):
        warnings.append(f"The card is of version {version[:10]}. Only its V3 fields are used.")
    data, data_extra = _split(_object(extra.pop("data", None), "data"))
    if not top and not data:
        raise InvalidFile('It says that it is a card, but has no "data". Export the card again.')
    if not data_extra.get("group_only_greetings"):
        data_extra.pop("group_only_greetings", None)
    if differing := [
        key for key in _V1_FIELDS if top.get(key) and top[key] != data.get(key, top[key])
    ]:
        warnings.append(
            f'The card gives {", ".join(differing)} twice, differently. What is in "data" is used.'
        )
    if isinstance(data.get("extensions"), dict):
        data["extensions"] = as_object(top.get("extensions")) | data["extensions"]
    return top | data, extra, data_extra


def _split(level: Object) -> tuple[Object, Object]:
    """Of two spellings of a field, the specification's wins, unless it is empty."""
    known: Object = {}
    unknown: Object = {}
    for key, value in sorted(level.items(), key=lambda item: item[0] not in _FIELDS):
        field = _SPELLINGS.get(_folded(key))
        if field is None:
            unknown[key] = value
        elif value is not None and not known.get(field):
            known[field] = value
        elif value and value != known[field]:
            unknown[key] = value
    return known, unknown


def _object(value: Any, field: str) -> Object:
    # Tools written in PHP or Lua save an empty object as an empty list.
    if value and not isinstance(value, dict):
        raise wrong_type(field, value, "an object")
    return dict(value or {})


def _texts(value: Any, field: str) -> list[str]:
    texts = (as_text(item, field) for item in (value if isinstance(value, list) else [value]))
    return [text for text in texts if text.strip()]


def _take_agnai_persona(persona: Object, values: Object) -> None:
    """Agnai's own export keeps the character in attributes, and a blurb in `description`."""
    lines = [
        ", ".join(_texts(traits, "persona")) if label == "text" else
        f"{label}: {', '.join(_texts(traits, 'persona'))}"
        for label, traits in as_object(persona.get("attributes")).items()
    ]  # fmt: skip
    values["creator_notes"] = values["creator_notes"] or values["description"]
    values["description"] = "\n".join(lines)


def _take_depth_prompt(extensions: Object) -> Object | None:
    note = extensions.get("depth_prompt")
    rest = {"prompt": note} if isinstance(note, str) else _object(note, "depth_prompt")
    if not (text := as_text(rest.pop("prompt", None), "depth_prompt.prompt")).strip():
        return None
    depth = as_count(rest.pop("depth", None), "depth_prompt.depth", default=4)
    role = as_text(rest.pop("role", None), "depth_prompt.role").strip().lower() or "system"
    extensions["depth_prompt"] = rest
    if not rest:
        del extensions["depth_prompt"]
    return {"text": text, "depth": depth, "role": _ROLES.get(role, role)}


def _book(embedded: Any, name: str, warnings: list[str]) -> Book | None:
    if not isinstance(embedded, dict | list):
        raise wrong_type("character_book", embedded, "an object")
    if (found := read_lorebook(embedded, name)) is None:
        warnings.append("The card's lorebook is in no known form: kept for export, but not used.")
        return None
    warnings += found[1]
    return found[0] if found[0].entries else None


def _validated(values: Object) -> Card:
    try:
        return Card.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        problem = f"The card's {str(fault['loc'][0]).replace('_', ' ')}: {fault['msg']}."
        if fault["type"].endswith("too_long"):
            raise TooLarge(f"{problem} Shorten that field.") from None
        raise InvalidFile(f"{problem} Correct that field.") from None


def _prompt_texts(card: Card) -> dict[str, str]:
    return {
        "description": card.description,
        "personality": card.personality,
        "scenario": card.scenario,
        "greetings": "\n".join(card.greetings),
        "examples": card.examples,
        "system prompt": card.system_prompt,
        "post-history instructions": card.post_history_instructions,
        "depth prompt": card.depth_prompt.text if card.depth_prompt else "",
    }
