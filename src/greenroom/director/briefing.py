"""The state as text for a model: bounded, with what bears on the moment first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from greenroom.director.text import one_line, terms
from greenroom.director.view import View
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.fitting import clip
from greenroom.transcript.corrections import Item

_PINNED, _CORRECTED, _OWED, _HIDDEN, _SHARED_TERM = 100, 8, 4, 2, 1.5
_MOST_SHARED_TERMS = 4
_ITEMS_REMEMBERED = 4_096
_KINDS = {"fact": "", "secret": "Secret: ", "lie": "A lie: ", "guess": "Only a guess: "}


@dataclass(frozen=True, slots=True)
class Briefing:
    text: str
    shown: tuple[str, ...]
    left_out: tuple[str, ...]
    """Ids, for the receipt."""


def handles(view: View) -> dict[str, str]:
    """Short names for ids, which a model can copy without a slip."""
    lists = (view.facts, view.relationships, view.open_commitments, view.active_steering)
    return {
        item["id"]: f"{letter}{number}"
        for letter, items in zip("frcs", lists, strict=True)
        for number, item in enumerate(items, 1)
    }


def brief(
    view: View,
    about: str,
    tokens: int,
    *,
    with_handles: bool = False,
    count: Callable[[str], int] = estimate_tokens,
) -> Briefing:
    """`about` is the latest text. Items that share words with it come first."""
    scene = clip(_scene(view.scene), tokens // 2)
    chosen, shown, left_out = [], [], []
    tokens -= count(scene)
    names = handles(view) if with_handles else {}
    has_items = view.facts or view.relationships or view.commitments
    wanted = terms(about) if has_items else set()
    for _, id_, text, knowers in sorted(_scored(view, wanted), reverse=True):
        note = one_line(f"[{names[id_]}] {text}" if names else text), one_line(knowers)
        if (size := count(_line(*note)) + 1) <= tokens:
            tokens -= size
            chosen.append(note)
            shown.append(id_)
        else:
            left_out.append(id_)
    lines = filter(None, [scene, *_listed(chosen)])
    return Briefing("\n".join(lines), tuple(shown), tuple(left_out))


def _line(text: str, knowers: str) -> str:
    return f"- {text} (known only to {knowers})" if knowers else f"- {text}"


def _listed(notes: list[tuple[str, str]]) -> Iterator[str]:
    """What the same people know goes under one heading, at the place of the first of it."""
    by_knowers: dict[str, list[str]] = {}
    for text, knowers in notes:
        by_knowers.setdefault(knowers, []).append(text)
    for text, knowers in notes:
        together = by_knowers.pop(knowers, []) if knowers else [text]
        if len(together) == 1:
            yield _line(text, knowers)
        elif together:
            yield f"- Known only to {knowers}:"
            yield from (f"  - {each}" for each in together)


def _scene(scene: Item) -> str:
    parts = {"Place": scene["place"], "Time": scene["time"], "Present": ", ".join(scene["present"])}
    return one_line(" ".join(f"{label}: {value}." for label, value in parts.items() if value))


def _scored(view: View, wanted: set[str]) -> Iterator[tuple[float, str, str, str]]:
    present = view.scene["present"]
    owed = {item["text"] for item in view.open_commitments}
    for items, describe, base in (
        (view.open_commitments, _commitment, _OWED),
        ([fact for fact in view.facts if fact["text"] not in owed], _fact, 0),
        (view.relationships, _relationship, 1),
    ):
        for number, item in enumerate(items, 1):
            knowers = item.get("known_by") or ()
            known = {name.casefold() for name in knowers}
            unaware = [name for name in present if known and name.casefold() not in known]
            shared = min(len(_terms_of_item(item["text"]) & wanted), _MOST_SHARED_TERMS)
            score = (
                base
                + number / len(items)
                + _SHARED_TERM * shared
                + _HIDDEN * bool(unaware)
                + _CORRECTED * item.get("corrected", False)
                + _PINNED * item.get("pinned", False)
            )
            others = f"; not to {', '.join(unaware)}" if unaware else ""
            yield score, item["id"], describe(item), ", ".join(knowers) + others


@lru_cache(maxsize=_ITEMS_REMEMBERED)
def _terms_of_item(text: str) -> frozenset[str]:
    """Every turn ranks the same items again."""
    return frozenset(terms(text))


def _commitment(item: Item) -> str:
    parts = (("by", item["who"]), ("to", item["to"]), ("due", item["due"]))
    terms_of_it = "".join(f", {label} {value}" for label, value in parts if value)
    return f"Still owed{terms_of_it}: {item['text']}"


def _fact(item: Item) -> str:
    named = f" [{item['name']} = {item['value']}]" if item["name"] and item["value"] else ""
    return f"{_KINDS[item['kind']]}{item['text']}{named}"


def _relationship(item: Item) -> str:
    return f"{item['who']} towards {item['towards']}: {item['text']}"
