"""A card's books as a story's background, which knows mentions and turns but no director."""

from collections.abc import Iterable, Iterator

from greenroom.cards.card import MAX_NAME_CHARACTERS, Card
from greenroom.cards.macros import Macros
from greenroom.story.content import KeyTest, Lore
from greenroom.story.fields import MAX_TERMS
from greenroom.worldbook.book import MAX_KEYS, Book, When
from greenroom.worldbook.conditions import admits
from greenroom.worldbook.index import BookIndex, Rule, needs_no_key
from greenroom.worldbook.keys import Key
from greenroom.worldbook.patterns import split_pattern

_FOUND = {"and_any": "any", "and_all": "all", "not_any": "none", "not_all": "not_all"}
_SHORTEST_WORD_BYTES = 3
_LAST_TURN = 99_999


def as_background(books: Iterable[Book], card: Card) -> list[Lore]:
    return [
        _lore(rule)
        for index in map(BookIndex, books)
        for entry in index.book.entries
        if (rule := index.rule(entry.uid)) and _can_fire(rule, card)
    ]


def _can_fire(rule: Rule, card: Card) -> bool:
    """An entry that waits for one of the director's facts must not come out without it."""
    entry, decorators = rule.entry, rule.decorators
    only = entry.character_filter
    return (
        bool(rule.source)
        and entry.position != "outlet"
        and (decorators.activate or not decorators.dont_activate)
        and (not entry.triggers or "normal" in entry.triggers)
        and (only is None or admits(only, Macros(card.speaker, "", card=card)))
        and not (entry.when and entry.when.facts)
    )


def _lore(rule: Rule) -> Lore:
    entry, title = rule.entry, rule.entry.title[:MAX_NAME_CHARACTERS]
    constant = rule.decorators.activate or needs_no_key(entry)
    keys = _words(rule.keys)
    if title and (not keys or any(key.pattern for key in rule.keys)):
        keys.append(title)  # So that an entry with no plain key can still be called up.
    # The greeting is a message too, so turn N answers the message number 2N.
    first_turn = min(max((entry.delay + 1) // 2, rule.decorators.from_turn), _LAST_TURN)
    return Lore(
        title=title,
        text=rule.source,
        keys=tuple(dict.fromkeys(keys)),
        constant=constant,
        when=(f"turn {first_turn}",) if first_turn > 1 else (),
        key_tests=tuple(_key_tests(rule, constant))[:MAX_TERMS],
    )


def _key_tests(rule: Rule, constant: bool) -> Iterator[KeyTest]:
    """A place or a person that a condition names counts as there while the text names it."""
    when = rule.entry.when or When()
    tests = [
        ("any", _labels(when.places)),
        ("all", _labels(when.present)),
        ("none", _labels(when.absent)),
        *((_FOUND[logic], _words(keys)) for logic, keys in rule.key_tests if not constant),
    ]
    for found, keys in tests:
        if keys:
            yield KeyTest.model_validate({"keys": keys, "found": found})


def _words(keys: Iterable[Key]) -> list[str]:
    """For a regular expression, the words of which every match holds one."""
    words: list[str] = []
    for key in keys:
        if key.pattern or key.refusal or (key.has_macros and split_pattern(key.text)):
            words += [text for text in key.needles if len(text.encode()) >= _SHORTEST_WORD_BYTES]
        else:
            words.append(key.text)
    return _labels(words)


def _labels(texts: Iterable[str]) -> list[str]:
    return [text[:MAX_NAME_CHARACTERS] for text in texts if text.strip()][:MAX_KEYS]
