"""What a SillyTavern user's `settings.json` says of personas, books and the active preset."""

from pydantic import ValidationError

from greenroom.cards.card import Persona
from greenroom.errors import InvalidFile
from greenroom.formats.imported import ImportedPersona, ImportedPreset
from greenroom.formats.json_text import Object, as_list, as_object, as_text
from greenroom.formats.presets import read_preset

_SAMPLER_SECTIONS = {
    "textgenerationwebui": "textgenerationwebui_settings",
    "novel": "nai_settings",
    "kobold": "kai_settings",
    "koboldhorde": "kai_settings",
}


def persona_pictures(settings: Object) -> list[str]:
    """A persona is known by the file name of its picture."""
    if pictures := list(_section(settings, "power_user", "personas")):
        return pictures
    return [_active_picture(settings)] if settings.get("username") else []


def persona(settings: Object, picture: str) -> ImportedPersona:
    user = _section(settings, "power_user")
    name = _section(user, "personas").get(picture) or settings.get("username")
    description = _section(user, "persona_descriptions", picture).get("description")
    if description is None and picture == _active_picture(settings):
        description = user.get("persona_description")
    try:
        found = Persona(name=as_text(name, "name"), description=as_text(description, "description"))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidFile(
            f"The persona's {fault['loc'][0]}: {fault['msg']}. Correct it in SillyTavern."
        ) from None
    default = user.get("default_persona") or _active_picture(settings)
    return ImportedPersona(found, is_default=picture == default)


def books(settings: Object, character: str) -> tuple[str, ...]:
    """The books added to the character with this file name, then those on for every chat."""
    lore = _section(settings, "world_info_settings", "world_info")
    names = [
        name
        for link in map(as_object, as_list(lore.get("charLore")))
        if link.get("name") == character
        for name in as_list(link.get("extraBooks"))
    ]
    return tuple(dict.fromkeys([*map(str, names), *books_on_everywhere(settings)]))


def books_on_everywhere(settings: Object) -> list[str]:
    lore = _section(settings, "world_info_settings", "world_info")
    return [str(name) for name in as_list(lore.get("globalSelect"))]


def active_preset(settings: Object) -> ImportedPreset:
    """The settings in use, which may have been changed since their preset was last saved."""
    section = _SAMPLER_SECTIONS.get(str(settings.get("main_api")))
    if section is None:
        fields = _section(settings, "oai_settings")
        name = fields.get("preset_settings_openai")
    else:
        prompt = _section(settings, "power_user", "sysprompt")
        fields = _section(settings, section) | {"genamt": settings.get("amount_gen")}
        if prompt.get("enabled", True):
            fields |= {key: prompt.get(key) for key in ("content", "post_history")}
        name = fields.get("preset") or prompt.get("name")
    return read_preset(fields | {"name": name}, "SillyTavern")


def _active_picture(settings: Object) -> str:
    return str(settings.get("user_avatar") or "user-default.png")


def _section(settings: Object, *keys: str) -> Object:
    for key in keys:
        settings = as_object(settings.get(key))
    return settings
