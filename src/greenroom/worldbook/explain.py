"""Answers an author's "why did this entry not fire?"."""

from dataclasses import dataclass

from greenroom.errors import NotFound
from greenroom.worldbook.activation import Books, Selection
from greenroom.worldbook.book import MAX_SCAN_DEPTH, LoreSettings
from greenroom.worldbook.conditions import held_back
from greenroom.worldbook.matching import Candidate, Matcher, View
from greenroom.worldbook.scan import EntryId, Reason, Scan
from greenroom.worldbook.timers import Timers


@dataclass(frozen=True, slots=True)
class Verdict:
    fired: bool
    reason: Reason


def explain(
    entry: EntryId, books: Books, scan: Scan, settings: LoreSettings, timers: Timers | None = None
) -> Verdict:
    """Give the scan more messages than it needs, and a key that is too far back is named."""
    book, uid = entry
    if book not in books or all(known.uid != uid for known in books[book].book.entries):
        raise NotFound(f'No book "{book}" with an entry {uid} is in use here. Check both ids.')
    selection = Selection(books, scan, settings, timers)
    candidate = selection.candidates.wake(book, uid)
    if candidate is None:
        return Verdict(False, Reason("disabled", "It is switched off."))
    if candidate in selection.held:
        return Verdict(False, selection.held[candidate])
    if candidate in selection.fired:
        return Verdict(True, selection.fired[candidate].reason)
    held = held_back(candidate.rule, scan, cooling=False)
    return Verdict(False, held or Reason("no_match", _near_miss(candidate, selection.matcher)))


def _near_miss(candidate: Candidate, matcher: Matcher) -> str:
    if not candidate.rule.keys:
        return "It has no keys, and is not constant."
    scanned, chat = matcher.view(candidate), View(matcher.messages(MAX_SCAN_DEPTH))
    for key in map(matcher.fill, candidate.rule.keys):
        if key.refusal:
            return f"The regex {key.text[:80]} is not run, because {key.refusal}."
        if key.pattern or not key.text:
            continue
        if scanned.find(key.text, case_sensitive=False, whole_words=True):
            return f'The key "{key.text}" is there only in another letter case.'
        if scanned.find(key.text, case_sensitive=False, whole_words=False):
            return f'The key "{key.text}" is there only inside a longer word.'
        if older := chat.find(key.text, case_sensitive=False, whole_words=True):
            return f"{older.reason(key).text} The scan does not go back that far."
    return "None of its keys is in the text that was scanned."
