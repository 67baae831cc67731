"""Warnings that name what an import keeps but does not run."""

from collections.abc import Mapping

from greenroom.cards.code import code_kinds, strip_code
from greenroom.cards.macros import unknown_macros
from greenroom.formats.json_text import Object, as_list, as_object

_MOST_NAMED = 10
_FOUND_CODE = "Found {kind} in the {where}: kept for export, never run or sent to a model."
_FOUND = {
    "HTML": "There is HTML in the {where}. A model reads only its text.",
    "branches": "Of each conditional in the {where}, a model reads only the opening branch.",
}


def code_warnings(texts: Mapping[str, str]) -> list[str]:
    """Takes each text by what the player would call it."""
    places: dict[str, list[str]] = {}
    macros: set[str] = set()
    for place, text in texts.items():
        kinds = code_kinds(text)
        for kind in sorted(kinds):
            places.setdefault(kind, []).append(place)
        macros |= unknown_macros(strip_code(text) if kinds else text)
    warnings = [
        _FOUND.get(kind, _FOUND_CODE).format(kind=kind, where=listed(where))
        for kind, where in places.items()
    ]
    if macros:
        names = listed([f"{{{{{name[:40]}}}}}" for name in sorted(macros)])
        warnings.append(f"Unknown macros stay as written: {names}.")
    return warnings


def script_warnings(extensions: Object, fate: str) -> list[str]:
    risu = as_object(extensions.get("risuai"))
    helper = as_object(extensions.get("tavern_helper"))
    scripts = {
        "regex script": (extensions.get("regex_scripts"), risu.get("customScripts")),
        "trigger script": (risu.get("triggerscript"),),
        "Tavern Helper script": (extensions.get("TavernHelper_scripts"), helper.get("scripts")),
    }
    counts = {kind: sum(len(as_list(found)) for found in lists) for kind, lists in scripts.items()}
    return [
        f"{count} {kind}{' is' if count == 1 else 's are'} {fate}."
        for kind, count in counts.items()
        if count
    ]


def listed(names: list[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMED])
    return f"{shown} and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else shown
