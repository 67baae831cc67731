"""What can hold an entry back for a whole turn, whatever the text says."""

from collections.abc import Iterable

from greenroom.cards.macros import Macros
from greenroom.slots.turn import Scene
from greenroom.worldbook.book import CharacterFilter, When
from greenroom.worldbook.index import Rule
from greenroom.worldbook.scan import Reason, Scan
from greenroom.worldbook.words import fold, has_word, tidy


def held_back(rule: Rule, scan: Scan, *, cooling: bool) -> Reason | None:
    entry, decorators = rule.entry, rule.decorators
    turn = (scan.message_count + 1) // 2
    if entry.triggers and scan.trigger not in entry.triggers:
        return Reason("trigger", f"It is only for these turns: {', '.join(entry.triggers)}.")
    if entry.character_filter and not admits(entry.character_filter, scan.macros):
        return Reason("character", f"Its character filter leaves out {scan.macros.char}.")
    if scan.message_count < entry.delay:
        return Reason("delay", f"It waits until the chat has {entry.delay} messages.")
    if cooling:
        return Reason("cooldown", "It fired recently, and is cooling down.")
    if entry.when and (unmet := _unmet(entry.when, scan.scene)):
        return Reason("condition", unmet)
    if decorators.dont_activate and not decorators.activate:
        return Reason("decorator", "It has @@dont_activate.")
    if turn < decorators.from_turn:
        return Reason("decorator", f"It waits until turn {decorators.from_turn}.")
    if decorators.every_turns and turn % decorators.every_turns:
        return Reason("decorator", f"It fires only every {decorators.every_turns} turns.")
    return None


def scene_text(scene: Scene) -> str:
    """Everything that a condition could name, folded."""
    return _plain("\n".join([scene.place or "", *(scene.present or ()), *scene.facts]))


def _plain(text: str) -> str:
    return fold(tidy(text).strip())


def _named_in(name: str, texts: Iterable[str]) -> bool:
    """A model writes the state, so "north tower" has to match "the North Tower's door"."""
    return bool(wanted := _plain(name)) and any(has_word(_plain(text), wanted) for text in texts)


def _unmet(when: When, scene: Scene) -> str | None:
    if when.places and not any(_named_in(place, [scene.place or ""]) for place in when.places):
        return f"It needs {' or '.join(when.places)}, and the place is {scene.place or 'unknown'}."
    if scene.present is None and (when.present or when.absent):
        return "It depends on who is present, and that is unknown."
    for name in when.present:
        if not _named_in(name, scene.present or ()):
            return f"It needs {name} to be present."
    for name in when.absent:
        if _named_in(name, scene.present or ()):
            return f"It needs {name} to be absent."
    facts = {_plain(name): _plain(value) for name, value in scene.facts.items() if when.facts}
    for name, value in when.facts.items():
        if facts.get(_plain(name)) != _plain(value):
            return f'It needs "{name}" to be "{value}".'
    return None


def admits(only: CharacterFilter, macros: Macros) -> bool:
    card = macros.card
    names = (macros.char, card.name) if card else (macros.char,)
    return all(
        set(map(_plain, listed)).isdisjoint(map(_plain, own)) == only.exclude
        for listed, own in ((only.names, names), (only.tags, card.tags if card else ()))
        if listed
    )
