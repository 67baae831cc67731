"""Checking a whole store, and rebuilding what is derived in it. Neither calls a model."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from greenroom.compact import checkpoint, shelf
from greenroom.director import stored as director
from greenroom.engine import preparing, receipts, window
from greenroom.engine.setup import ChatSetup
from greenroom.errors import StoreError
from greenroom.memory.diary import entries as diary
from greenroom.memory.recall import stored as index
from greenroom.memory.remote import shadow
from greenroom.memory.table import reading as table
from greenroom.memory.table.rows import Table, View
from greenroom.prompt.budget import Calibration
from greenroom.slots.settings import ChatSettings
from greenroom.store import changes, chats, checking, records
from greenroom.store.checking import ChatCheck, Flaw
from greenroom.store.messages import END
from greenroom.story import envelope as story
from greenroom.transcript.records import Record
from greenroom.worldbook.module import TIMERS
from greenroom.worldbook.timers import Timers

_SUMMARY = shelf.kind_of(0)
_RECORDS: dict[str, TypeAdapter[Any]] = {
    window.KIND: TypeAdapter(window.Window),
    preparing.VARIABLES: TypeAdapter(dict[str, str]),
    TIMERS: TypeAdapter(Timers),
    checkpoint.KIND: TypeAdapter(checkpoint.Checkpoint),
    _SUMMARY: TypeAdapter(shelf.StoredSummary),
    director.KIND: TypeAdapter(director.Stored),
    diary.KIND: TypeAdapter(diary.Entry),
    table.KIND: TypeAdapter(Table),
    table.SEEN: TypeAdapter(View),
    shadow.KIND: TypeAdapter(shadow.Comparison),
    story.ENVELOPE: TypeAdapter(story.Envelope),
    story.CANDIDATE: TypeAdapter(story.Candidate),
    story.WORDS: TypeAdapter(dict[str, dict[str, str]]),
}
_DOCUMENTS: dict[str, Callable[[Any], object]] = {
    "settings": ChatSettings.model_validate,
    "failures": TypeAdapter(dict[str, str]).validate_python,
    "calibration": lambda value: value == {} or Calibration.model_validate(value),
    "receipt": receipts.check_stored,
}
_PAID_FOR = (_SUMMARY, diary.KIND, director.KIND, table.KIND)


@dataclass(frozen=True, slots=True)
class Finding:
    chat: str | None
    """None for the database as a whole."""
    problem: str
    count: int = 1
    mendable: bool = False


@dataclass(slots=True)
class StoreReport:
    chats: int = 0
    findings: list[Finding] = field(default_factory=list)
    awaiting_consent: list[str] = field(default_factory=list)
    """The chats that lost more than their allowance of calls can make again."""


async def check_store(setup: ChatSetup, *, rebuild: bool = False) -> StoreReport:
    """Every user's chats, each in one transaction, so a server may go on running.

    With `rebuild`, what is `mendable` has been mended. A damaged record is removed, and catch-up
    makes it again once its chat is played or waited on. Sound ones are never touched.
    """
    store = setup.services.store
    try:
        in_the_file = await store.read(checking.in_the_file)
    except StoreError as error:  # SQLite gives up on a page that it cannot read at all.
        in_the_file = [str(error)]
    report = StoreReport(findings=[Finding(None, problem) for problem in in_the_file])
    if in_the_file:
        return report  # Its rows cannot be trusted, and writing to it could make it worse.
    for owner, chat_id in await store.read(checking.all_chats):
        flaws = await store.read(_flaws, chat_id)
        mending = rebuild and any(flaw.mend for flaw in flaws)
        if mending and await store.write(_mend, setup, owner, chat_id):
            report.awaiting_consent.append(chat_id)
        counts = Counter((flaw.problem, flaw.mend is not None) for flaw in flaws)
        report.findings += [Finding(chat_id, what, n, can) for (what, can), n in counts.items()]
        report.chats += 1
    return report


def _flaws(db: sa.Connection, chat_id: str, *, lock: bool = False) -> list[Flaw]:
    if not checking.exists(db, chat_id, lock=lock):
        return []
    check = ChatCheck(db, chat_id)
    flaws = [*check.tree(), *check.counts(), *check.documents(_DOCUMENTS), *check.anchors()]
    damaged = list(check.records(_is_sound))
    if any(map(_is_envelope, damaged)) and not _has_sound_envelope(db, chat_id):
        # Story replays its turns where it finds a damaged envelope, and with none begins anew.
        lost = Flaw("its story state is damaged; playing a turn replays what it can")
        return [*flaws, *(flaw for flaw in damaged if not _is_envelope(flaw)), lost]
    return flaws + damaged


def _mend(db: sa.Connection, setup: ChatSetup, owner: str, chat_id: str) -> bool:
    """True where making the lost records again needs the player's consent."""
    flaws = _flaws(db, chat_id, lock=True)
    for flaw in flaws:
        if flaw.mend:
            flaw.mend(db)
    unreadable = any(flaw.problem == checking.NO_SETTINGS for flaw in flaws)
    if unreadable or (chat := chats.find(db, owner, chat_id)) is None:
        return False
    # A running server's caches go by the count of edits, and nothing is spent until it is played.
    # Only a purge does not wait for that.
    purging = changes.holds_deleted_text(db, chat_id)
    chats.update(db, chat, edits=chat.edits + 1, behind=True, started=purging)
    paid = sum(_shape_name(flaw.record.kind) in _PAID_FOR for flaw in flaws if flaw.record)
    if paid > setup.services.settings.backfill_calls:
        setup.mark_backlog(db, chat)
        return True
    return False


def _is_sound(record: Record) -> bool:
    if record.kind == index.KIND:
        return index.from_record(record, 0) is not None
    if (shape := _RECORDS.get(_shape_name(record.kind))) is None:
        return True  # Another module's, which alone knows its shape.
    try:
        shape.validate_python(record.data)
    except ValueError:
        return False
    return True


def _shape_name(kind: str) -> str:
    return _SUMMARY if kind.startswith(shelf.ROLL_UPS) else kind


def _is_envelope(flaw: Flaw) -> bool:
    return flaw.record is not None and flaw.record.kind == story.ENVELOPE


def _has_sound_envelope(db: sa.Connection, chat_id: str) -> bool:
    last = END
    while found := records.pieces(db, chat_id, story.ENVELOPE, 0, last, 50, newest=True):
        if any(map(_is_sound, found)):
            return True
        last = found[0].last - 1
    return False
