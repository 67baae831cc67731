"""A book arranged so that a turn touches only the entries that its text comes close to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ahocorasick_rs import AhoCorasick

from greenroom.cards.code import strip_code
from greenroom.worldbook.book import Book, CardText, Entry, Logic, When
from greenroom.worldbook.decorators import Decorators, read_decorators, without_decorators
from greenroom.worldbook.keys import Key, is_plain, read_key
from greenroom.worldbook.words import fold, tidy

MAX_REGEX_CHARACTERS = 300_000
"""In all the regex keys of one book."""

# Together these bound the matches of one search, even for keys such as "a", "aa", "aaa".
_NEEDLE = 32
_WINDOW = 16_384
_UNDECORATED = Decorators()
_HIDDEN_KEY = re.compile(r"\{\{hidden_key:++([^{}]*+)\}\}", re.IGNORECASE)


class Needles:
    """Finds any number of texts in one pass. Each has the uids of the entries that it wakes."""

    def __init__(self, owners: dict[str, list[int]]) -> None:
        self.owners = owners
        self._automaton = AhoCorasick(list(owners), store_patterns=True)

    def find(self, folded: str) -> set[str]:
        found: set[str] = set()
        for start in range(0, len(folded), _WINDOW):
            window = folded[start : start + _WINDOW + _NEEDLE]
            found.update(self._automaton.find_matches_as_strings(window, overlapping=True))
        return found


class Rule:
    """An enabled entry as activation sees it, with its decorators applied."""

    def __init__(self, entry: Entry, decorators: Decorators, index: BookIndex) -> None:
        self.entry = entry
        self.decorators = decorators
        self.keys = index.read_keys(entry.keys)
        self.secondary_keys = index.read_keys(entry.secondary_keys)
        tests = [(logic, index.read_keys(keys)) for logic, keys in decorators.key_tests]
        if entry.use_secondary_keys:
            tests.append((entry.logic, self.secondary_keys))
        self.key_tests: list[tuple[Logic, list[Key]]] = [test for test in tests if test[1]]

    @cached_property
    def source(self) -> str:
        """Its text with no decorators and no code. Macros are still in it."""
        return strip_code(without_decorators(self.entry.content.replace("\r\n", "\n"))).strip()

    @cached_property
    def hidden_keys(self) -> list[str]:
        """Words that no model reads, and that fire other entries all the same."""
        return _HIDDEN_KEY.findall(self.source)

    @cached_property
    def stable(self) -> bool:
        """Nothing that happens in a chat can keep it from firing."""
        entry, decorators = self.entry, self.decorators
        return (decorators.activate or (entry.constant and not decorators.dont_activate)) and not (
            (entry.when and _condition_names(entry.when))
            or (entry.use_probability and entry.probability < 100)
            or (entry.groups or entry.triggers or entry.delay_until_recursion)
            or (entry.cooldown or entry.delay)
            or (decorators.from_turn or decorators.every_turns)
        )


def _condition_names(when: When) -> list[str]:
    return [*when.places, *when.present, *when.absent, *when.facts]


def needs_no_key(entry: Entry) -> bool:
    if entry.constant or entry.when is None:
        return entry.constant
    keyless = not entry.semantic and not any(key.strip() for key in entry.keys)
    return keyless and bool(_condition_names(entry.when))


class BookIndex:
    """Build one for each version of a book. Any number of chats may share it."""

    def __init__(self, book: Book) -> None:
        self.book = book
        self.always: list[int] = []
        """The entries that no text can rule out beforehand."""
        self.deepest_scan = 0
        """Of the entries that set their own."""
        self.card_texts: set[CardText] = set()
        self.recursion_levels: set[int] = set()
        self._entries: dict[int, Entry] = {}
        self._decorators: dict[int, Decorators] = {}
        self._rules: dict[int, Rule] = {}
        self._keys: dict[str, Key] = {}
        self._regex_characters = 0
        self._by_key: defaultdict[str, list[int]] = defaultdict(list)
        self._by_scene: defaultdict[str, list[int]] = defaultdict(list)
        self.by_macro_key: defaultdict[str, list[int]] = defaultdict(list)
        """The keys of which nothing is known until a turn expands them."""
        self.refused: defaultdict[str, list[int]] = defaultdict(list)
        """The entries with a regex that is never run, by cause."""
        for entry in book.entries:
            if entry.enabled:
                self._add(entry)
        self.keys = Needles(dict(self._by_key))
        self.scenes = Needles(dict(self._by_scene))

    def rule(self, uid: int) -> Rule | None:
        if uid not in self._rules and uid in self._entries:
            decorators = self._decorators.get(uid, _UNDECORATED)
            self._rules[uid] = Rule(self._entries[uid], decorators, self)
        return self._rules.get(uid)

    def entry(self, uid: int) -> Entry:
        return self._entries[uid]

    def read_keys(self, written: Iterable[str]) -> list[Key]:
        return [self.read_key(key) for key in written if key.strip()]

    def read_key(self, written: str) -> Key:
        if written not in self._keys:
            if is_regex := written.lstrip().startswith("/"):
                self._regex_characters += len(written)
            if is_regex and self._regex_characters > MAX_REGEX_CHARACTERS:
                cause = f"the book has more than {MAX_REGEX_CHARACTERS:,} characters of regexes"
                self._keys[written] = Key(written, refusal=cause)
            else:
                self._keys[written] = read_key(written)
        return self._keys[written]

    def _add(self, entry: Entry) -> None:
        uid, decorators = entry.uid, _UNDECORATED
        if entry.content.startswith("@@"):
            decorators = self._decorators[uid] = read_decorators(entry, v3=self.book.v3_decorators)
            entry = entry.model_copy(update=decorators.changes)
        self._entries[uid] = entry
        if entry.scan_depth:
            self.deepest_scan = max(self.deepest_scan, entry.scan_depth)
        if entry.also_scan:
            self.card_texts.update(entry.also_scan)
        if entry.delay_until_recursion:
            self.recursion_levels.add(entry.delay_until_recursion)
        if decorators.activate or needs_no_key(entry):
            self._add_keyless(entry)
        else:
            for key in entry.keys:
                self._add_key(key, uid)

    def _add_keyless(self, entry: Entry) -> None:
        when = entry.when
        names = (when.places or when.present[:1] or tuple(when.facts)[:1]) if when else ()
        needles = [fold(tidy(name).strip()) for name in names]
        if needles and all(needles):
            for needle in needles:
                self._by_scene[needle[:_NEEDLE]].append(entry.uid)
        else:
            self.always.append(entry.uid)

    def _add_key(self, written: str, uid: int) -> None:
        if is_plain(written):
            if needle := fold(tidy(written).strip()):
                self._by_key[needle[:_NEEDLE]].append(uid)
            return
        key = self.read_key(written)
        if key.refusal:
            self.refused[key.refusal].append(uid)
        elif key.needles:
            for needle in key.needles:
                self._by_key[needle[:_NEEDLE]].append(uid)
        elif key.has_macros:
            self.by_macro_key[written].append(uid)
        else:
            self.always.append(uid)
