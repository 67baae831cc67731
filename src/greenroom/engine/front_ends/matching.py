"""Finds where a front end's history lies in one stored chat. It reads no more than was sent."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sqlalchemy as sa

from greenroom.engine.front_ends import evidence, injections, names
from greenroom.engine.front_ends.aligning import Alignment, Held, Pair, align, fit_of
from greenroom.engine.front_ends.lines import Line, digest_of, likeness
from greenroom.engine.front_ends.reading import Sent, with_prefill
from greenroom.store import fingerprints, messages
from greenroom.store.chats import ChatRow
from greenroom.transcript.messages import Message

_NEWEST = 6
_OPENING = 4
_MOST_ANCHORS = 6
_LONGEST_PREFILL = 200
_SLACK = 24
_LONGEST_DELETE = 500


@dataclass(frozen=True, slots=True)
class Match:
    chat: ChatRow | None
    """None where the history starts a new chat."""
    sent: Sent
    """With what the chat has taught about the request."""
    alignment: Alignment
    injections: frozenset[str] = frozenset()
    """The digests of injected paragraphs that this request gave away."""
    convincing: bool = False
    rank: tuple[int, ...] = ()


def unmatched(sent: Sent) -> Match:
    return Match(None, _settled(sent, Alignment()), Alignment())


def _settled(sent: Sent, found: Alignment) -> Sent:
    """A last line in the Actor's role is a reply to continue, or the start of a new one."""
    if sent.wish != "continue_or_prefill":
        return sent
    new = len(sent.history) - found.first_new
    is_reply = new == 0 or len(sent.history) < 2 or len(sent.history[-1].text) > _LONGEST_PREFILL
    follows_new_words = bool(found.pairs) and new == 2 and sent.history[-2].role == "user"
    if is_reply and not follows_new_words:
        return replace(sent, wish="continue")
    return with_prefill(sent)


class StoredChat:
    """Lives for one transaction."""

    def __init__(self, db: sa.Connection, chat: ChatRow, sent: Sent) -> None:
        self._db, self._chat, self._sent = db, chat, sent
        self._wanted = {digest for line in sent.history for digest in line.digests}
        self._held_by_id: dict[str, Held] = {}

    @cached_property
    def newest(self) -> list[Message]:
        return messages.newest(self._db, self._chat.id, _NEWEST)

    def is_a_front_ends(self) -> bool:
        return bool(fingerprints.of(self._db, self._chat, [m.id for m in self.newest]))

    def match(self, hits: Collection[str], *, reach: int = _NEWEST) -> Match:
        """`hits` are messages that the history may hold. The last `reach` kept ones may be too."""
        db, chat = self._db, self._chat
        near = self.newest if reach == _NEWEST else messages.newest(db, chat.id, reach)
        others = messages.by_ids(db, chat.id, hits) if set(hits) - {m.id for m in near} else {}
        anchors = self._held([*reversed(near), *others.values()])
        persona = chat.settings.get("persona", {}).get("name", "")
        spoken = names.unlabelled(self._sent.history, {persona, chat.character_name})
        known = fingerprints.injections(db, chat) if anchors else set()
        lines, notes = injections.without(spoken, known)
        found = self._best(lines, anchors)
        if learnt := injections.moved(lines, found) - known:
            lines, notes = injections.without(spoken, known | learnt)
            found = self._best(lines, anchors)
        notes += [lines[at].text for at in found.injected]
        sent = replace(self._sent, history=tuple(lines), notes=(*self._sent.notes, *notes))
        if not found.pairs:
            return Match(chat, _settled(sent, found), found)

        kept_through = self._kept_through(found.pairs[-1].message)
        at_once = not evidence.shares_a_past(found.pairs, kept_through)
        convincing = evidence.is_convincing(lines, found, self.newest, branches_at_once=at_once)
        plain = evidence.goes_straight_on(lines, found, self.newest)
        rank: tuple[int, ...] = (plain, found.points)
        if evidence.starts_at_root(found):  # The whole past is the same, so nothing can cross.
            is_kept = kept_through == found.pairs[-1].message.position
            rank += (is_kept, evidence.ends_at_leaf(found, self.newest))
        elif plain:  # A next turn in one chat may be a swipe in another, and neither is likelier.
            rank = (plain,)
        return Match(chat, _settled(sent, found), found, frozenset(learnt), convincing, rank)

    def _best(self, lines: Sequence[Line], anchors: Sequence[Held]) -> Alignment:
        """Words repeat, so the newest line that is stored need not be where the history lies."""
        places: dict[str, list[int]] = {}
        for at, line in enumerate(lines):
            for digest in line.digests:
                places.setdefault(digest, []).append(at)
        starts = [
            (at, held.message)
            for held in anchors
            for digest in held.digests
            for at in places.get(digest, [])[-2:]
        ]
        starts.sort(key=lambda start: -start[0])
        # Words that recur could use up every try, and miss the one branch that has the rest.
        uses = Counter(at for at, _ in starts)
        rare = next((at for at in uses if uses[at] == 1), None)
        tried: list[Alignment] = []
        seen: set[tuple[int, str]] = set()
        for at, message in starts:
            if (at, message.id) not in seen and (len(tried) < _MOST_ANCHORS or at == rare):
                tried.append(found := self._through(lines, at, message))
                seen.add((at, message.id))
                if not (found.gaps or found.injected):
                    seen |= {(pair.at, pair.message.id) for pair in found.pairs}
        plausible = [found for found in tried if not _skips_a_message(lines, found, anchors)]
        return max(plausible or tried, key=lambda found: found.points, default=Alignment())

    def _through(self, lines: Sequence[Line], at: int, anchor: Message) -> Alignment:
        for slack in (_SLACK, _LONGEST_DELETE):
            path = self._held(self._ancestry(anchor, at + 1 + slack))
            found = align(lines[: at + 1], path, (), self._sent)
            if path[0].message.parent is None or _opens_with_a_match(found):
                break
        if not _opens_with_a_match(found):
            first = self._held(messages.oldest(self._db, self._chat.id, _OPENING))
            opening = {digest for held in first for digest in held.digests}
            found = align(lines[: at + 1], path, opening, self._sent)
        if found.first_new == at + 1:
            while found.first_new < len(lines) and (step := self._next(lines, found.pairs[-1])):
                found.pairs += step
        return found

    def _next(self, lines: Sequence[Line], last: Pair) -> list[Pair]:
        """What follows a match, where that is stored: a swipe, perhaps trimmed or edited."""
        at = last.at + 1
        line, is_last = lines[at], at == len(lines) - 1
        children = messages.children(self._db, self._chat.id, last.message.id)
        options = self._held([child for child in reversed(children) if child.role == line.role])
        options.sort(key=lambda held: not self._is_kept(held.message))
        pairs = [Pair(at, held.message, fit_of(line, held)) for held in options]
        if same := [pair for pair in pairs if pair.fit == "same"]:
            return same[:1]
        for pair in pairs[:1] if not is_last else ():
            after = self._held(messages.children(self._db, self._chat.id, pair.message.id))
            for held in after:
                fit = fit_of(lines[at + 1], held)
                if held.message.role == lines[at + 1].role and fit in ("same", "trimmed"):
                    return [pair, Pair(at + 1, held.message, fit)]
        if line.role == "user":
            return []  # A new wording is a branch, so the old one keeps its replies.
        if alike := [pair for pair in pairs if pair.fit != "rewritten"]:
            return [max(alike, key=lambda pair: likeness(line.text, pair.message.text))]
        may_be_a_prefill = is_last and self._sent.wish == "continue_or_prefill"
        return [p for p in pairs if p.message.id == self._chat.leaf_id and not may_be_a_prefill]

    def _ancestry(self, message: Message, limit: int) -> list[Message]:
        db, chat_id = self._db, self._chat.id
        if self._is_kept(message):
            return messages.newest(db, chat_id, limit, last=message.position)
        line = [node.id for node in messages.climb(db, chat_id, message.id)][-limit:]
        by_id = messages.by_ids(db, chat_id, line)
        branch = [by_id[id_] for id_ in line]
        if len(branch) == limit or branch[0].parent is None:
            return branch
        return messages.newest(db, chat_id, limit - len(branch), 0, branch[0].position - 1) + branch

    def _kept_through(self, message: Message) -> int:
        """The last position at which the path to `message` is the kept one."""
        if self._is_kept(message):
            return message.position
        fork = messages.climb(self._db, self._chat.id, message.id)[0]
        return (
            fork.position
            if messages.is_kept(self._db, self._chat.id, fork.id, fork.position)
            else -1
        )

    def _is_kept(self, message: Message) -> bool:
        if self.newest and message.position >= self.newest[0].position:
            return any(kept.id == message.id for kept in self.newest)
        return messages.is_kept(self._db, self._chat.id, message.id, message.position)

    def _held(self, stored: Sequence[Message]) -> list[Held]:
        """A gate or an edit in the web app may have changed words that the front end still has."""
        fresh = [message for message in stored if message.id not in self._held_by_id]
        own = {message.id: digest_of(message.text, message.role) for message in fresh}
        unsent = [id_ for id_, digest in own.items() if digest not in self._wanted]
        others = fingerprints.of(self._db, self._chat, unsent)
        for message in fresh:
            digests = {own[message.id], *others.get(message.id, ())}
            self._held_by_id[message.id] = Held(message, digests)
        return [self._held_by_id[message.id] for message in stored]


def _skips_a_message(lines: Sequence[Line], found: Alignment, stored: Sequence[Held]) -> bool:
    """It takes a line for injected although the chat has it, in a place that still stands."""
    standing = [held for held in stored[: 2 * _NEWEST] if held.message not in found.deleted]
    return any(
        lines[at].role == held.message.role and fit_of(lines[at], held) != "rewritten"
        for at in found.injected
        for held in standing
    )


def _opens_with_a_match(found: Alignment) -> bool:
    return found.pairs[0].at == 0 and found.pairs[0].fit == "same"
