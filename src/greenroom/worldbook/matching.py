"""The text that one turn scans, and whether an entry's keys are in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import get_args

from greenroom.cards.macros import Macros
from greenroom.errors import TooLarge
from greenroom.worldbook.book import CardText, LoreSettings
from greenroom.worldbook.index import BookIndex, Rule
from greenroom.worldbook.keys import Key, fill_key
from greenroom.worldbook.notes import Notes, label
from greenroom.worldbook.patterns import Allowance, Pattern, PatternRefused
from greenroom.worldbook.scan import EntryId, Reason, Scan
from greenroom.worldbook.words import fold, has_word, tidy

_MARKER = "\x01"
"""Opens each passage in the text that a regex sees. Authors use it to tell who spoke."""

_LONG_RECURSION = 100

_CARD_TEXTS: dict[CardText, Callable[[Macros], str | None]] = {
    "persona": lambda macros: macros.persona,
    "description": lambda macros: macros.card.description if macros.card else None,
    "personality": lambda macros: macros.card.personality if macros.card else None,
    "depth_prompt": lambda macros: (
        macros.card.depth_prompt.text if macros.card and macros.card.depth_prompt else None
    ),
    "scenario": lambda macros: macros.card.scenario if macros.card else None,
    "creator_notes": lambda macros: macros.card.creator_notes if macros.card else None,
}


@dataclass(eq=False)
class Candidate:
    """An entry that this turn has to decide on."""

    book: str
    book_number: int
    index: BookIndex
    rule: Rule
    sticky: bool = False

    @property
    def id(self) -> EntryId:
        return self.book, self.rule.entry.uid


@dataclass(eq=False)
class Passage:
    """A message, a card's text or a fired entry's text."""

    written: str
    where: str
    messages_back: int | None = None
    entry: Candidate | None = None

    @cached_property
    def text(self) -> str:
        return tidy(self.written).replace(_MARKER, " ").strip()

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    def reason(self, key: Key) -> Reason:
        if self.entry:
            place = f"entry {label(self.entry.rule.entry)}"
        elif self.messages_back is None:
            place = f"the {self.where.replace('_', ' ')}"
        else:
            back = self.messages_back
            place = f"the message {back} before the newest" if back else "the newest message"
        via = self.entry.id if self.entry else None
        text = f'The key "{key.text}" is in {place}.'
        return Reason("key", text, key.text, self.where, self.messages_back, via)


@dataclass(eq=False)
class View:
    """The passages that the entries with the same settings see. It only grows."""

    passages: list[Passage]
    messages_seen: int = 0
    lore_seen: int = 0
    _joined: tuple[list[Passage], str] = ([], "")
    _searched: dict[tuple[str, bool, bool], tuple[int, Passage | None]] = field(
        default_factory=dict
    )

    def joined(self) -> tuple[list[Passage], str]:
        """As a regex sees them: messages from the newest, the card's texts, then lore."""
        if len(self._joined[0]) != len(self.passages):
            ordered = sorted(
                self.passages, key=lambda one: (bool(one.entry), one.where != "message")
            )
            self._joined = (ordered, "\n".join(_MARKER + passage.text for passage in ordered))
        return self._joined

    def find(self, text: str, *, case_sensitive: bool, whole_words: bool) -> Passage | None:
        """Goes on from where the last search for the same thing stopped."""
        wanted = text if case_sensitive else fold(text)
        search = (wanted, case_sensitive, whole_words)
        done, found = self._searched.get(search, (0, None))
        if found is None:
            fresh = self.passages[done:]
            # In a long recursion, the newest lore is what woke the entry.
            for passage in fresh[::-1] if self.lore_seen > _LONG_RECURSION else fresh:
                body = passage.text if case_sensitive else passage.folded
                if wanted in body and (not whole_words or has_word(body, wanted)):
                    found = passage
                    break
            self._searched[search] = (len(self.passages), found)
        return found


class Matcher:
    def __init__(self, scan: Scan, settings: LoreSettings, notes: Notes) -> None:
        self.extra_depth = 0
        """How much deeper the search for minimum activations has gone."""
        self.sees_lore = False
        self.lore: list[Passage] = []
        self._scan, self._settings, self._notes = scan, settings, notes
        self._macros = replace(scan.macros, variables=dict(scan.macros.variables))
        self._allowance = Allowance()
        self._messages: list[Passage] = []
        self._card: dict[CardText, Passage] = {}
        self._views: dict[tuple[object, ...], View] = {}
        self._filled: dict[str, Key] = {}
        self._results: dict[tuple[Pattern, View], tuple[int, Passage | None]] = {}

    def messages(self, depth: int) -> list[Passage]:
        """Newest first."""
        spoken = self._scan.messages
        for back in range(len(self._messages), min(depth, len(spoken))):
            message = spoken[-1 - back]
            name = f"{message.name}: " if self._settings.include_names and message.name else ""
            self._messages.append(Passage(name + message.text, "message", back))
        return self._messages[:depth]

    def card_text(self, name: CardText) -> Passage:
        if name not in self._card:
            self._card[name] = Passage(self._expand(_CARD_TEXTS[name](self._macros) or ""), name)
        return self._card[name]

    def book_depth(self, index: BookIndex) -> int:
        own = index.book.scan_depth
        return (self._settings.scan_depth if own is None else own) + self.extra_depth

    def view(self, candidate: Candidate) -> View:
        entry, index = candidate.rule.entry, candidate.index
        depth = self.book_depth(index) if entry.scan_depth is None else entry.scan_depth
        with_lore = self.sees_lore and index.book.recursive is not False
        name = (entry.scan_depth, index.book.scan_depth, entry.also_scan, with_lore)
        if (view := self._views.get(name)) is None:
            card = [self.card_text(text) for text in get_args(CardText) if text in entry.also_scan]
            passages = self.messages(depth) + [text for text in card if text.text]
            view = self._views[name] = View(passages, messages_seen=depth)
        if view.messages_seen < depth:
            view.passages += self.messages(depth)[view.messages_seen :]
            view.messages_seen = depth
        if with_lore:
            view.passages += self.lore[view.lore_seen :]
            view.lore_seen = len(self.lore)
        return view

    def fill(self, key: Key) -> Key:
        if not key.has_macros or key.refusal:
            return key
        if key.text not in self._filled:
            read = partial(fill_key, key, self._expand)
            try:
                is_regex = key.text.startswith("/")
                self._filled[key.text] = self._allowance.prepare(read) if is_regex else read()
            except PatternRefused as error:
                self._filled[key.text] = Key(key.text, refusal=str(error))
        return self._filled[key.text]

    def hits(self, candidate: Candidate, keys: list[Key]) -> Iterator[Reason | None]:
        """For each key in turn, where it is. A key that expands to nothing is left out."""
        entry, settings, view = candidate.rule.entry, self._settings, self.view(candidate)
        exact = settings.case_sensitive if entry.case_sensitive is None else entry.case_sensitive
        whole = settings.whole_words if entry.whole_words is None else entry.whole_words
        for key in map(self.fill, keys):
            if key.pattern or key.refusal:
                passage = self._search(candidate, key, view)
            elif key.text:
                passage = view.find(key.text, case_sensitive=exact, whole_words=whole)
            else:
                continue
            yield passage.reason(key) if passage else None

    def first_key(self, candidate: Candidate) -> Reason | None:
        return next(filter(None, self.hits(candidate, candidate.rule.keys)), None)

    def failed_key_test(self, candidate: Candidate) -> Reason | None:
        for logic, keys in candidate.rule.key_tests:
            hits = list(self.hits(candidate, keys))
            passed, wanted = {
                "and_any": (any(hits), "one"),
                "and_all": (all(hits), "all"),
                "not_any": (not any(hits), "none"),
                "not_all": (not all(hits), "not all"),
            }[logic]
            if hits and not passed:
                listed = ", ".join(f'"{key.text}"' for key in keys[:10])
                return Reason(
                    "secondary_keys", f"A key matched, but it needs {wanted} of {listed}."
                )
        return None

    def score(self, candidate: Candidate) -> int:
        """How many of its keys count for it in a scored group."""
        rule = candidate.rule
        if not rule.keys:
            return 0
        second = list(self.hits(candidate, rule.secondary_keys))
        counted = rule.entry.logic == "and_any" or (rule.entry.logic == "and_all" and all(second))
        return sum(map(bool, [*self.hits(candidate, rule.keys), *(second if counted else ())]))

    def _search(self, candidate: Candidate, key: Key, view: View) -> Passage | None:
        try:
            if key.pattern is None:
                raise PatternRefused(key.refusal)
            size, found = self._results.get((key.pattern, view), (0, None))
            if size != len(view.passages):
                passages, text = view.joined()
                head = self._allowance.search(key.pattern, text)
                found = None if head is None else passages[max(head.count(_MARKER) - 1, 0)]
                self._results[key.pattern, view] = (len(view.passages), found)
            return found
        except PatternRefused as error:
            self._notes.add(candidate.index.book.name, candidate.rule.entry, skipped(str(error)))
            return None

    def _expand(self, text: str) -> str:
        try:
            return self._macros.expand(text)
        except TooLarge:
            return text


def skipped(cause: str) -> str:
    return f"a regex key was skipped, because {cause}. Simplify it, or use plain keys"
