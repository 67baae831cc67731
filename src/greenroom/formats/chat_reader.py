"""SillyTavern's chat logs: a header, then a message a line.

A message's `extra` holds the unknown fields of its swipe. Those of the whole line are under
`LINE_FIELDS`, on the swipe that was kept.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from greenroom.cards.card import MAX_DEPTH, MAX_NAME_CHARACTERS, Persona
from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats import json_text
from greenroom.formats.dates import read_date
from greenroom.formats.imported import DEFAULT_NOTE_DEPTH, ImportedChat
from greenroom.formats.json_text import Object, as_count, as_flag, as_list, as_object, as_text
from greenroom.formats.limits import MAX_MESSAGES
from greenroom.formats.unused_code import listed
from greenroom.models.splitter import split_written
from greenroom.transcript.messages import MAX_MESSAGE_CHARACTERS, NewMessage, Role, Swipes

LINE_FIELDS = "line"
SWIPE_FIELDS = ("send_date", "gen_started", "gen_finished", "extra")
STATUS_FIELD = "greenroom_status"

_CAST = ("character_name", "character_names", "create_date")
_CHAT_KEY = re.compile(r'"(?:mes|chat_metadata|user_name)"')
_OVERRIDES = {"scenario": "scenario", "mes_example": "examples", "system_prompt": "system prompt"}


def is_chat_row(row: Any) -> bool:
    keys = as_object(row).keys()
    return (
        "mes" in keys
        or "chat_metadata" in keys
        or ("user_name" in keys and not keys.isdisjoint(_CAST))
    )


def is_chat_log(data: bytes) -> bool:
    """Looks past the first line, so that a log whose header is cut still gets a log's error."""
    for _, line in islice(json_text.lines(data), 2):
        if line.strip() in ("{", "["):
            return False
        try:
            if _CHAT_KEY.search(line) and is_chat_row(json_text.parse(line)):
                return True
        except InvalidFile:
            continue
    return False


def chat_rows(data: bytes) -> Iterator[tuple[int, Any]]:
    _check_count(data.count(b'"mes"'))
    json_text.check_values(data.count(b"{") + data.count(b"["))
    for number, line in json_text.lines(data):
        yield number, json_text.parse(line, number)


def read_chat(rows: Iterable[tuple[int, Any]], title: str) -> ImportedChat:
    log = _Log()
    for number, row in rows:
        try:
            log.add(row)
        except (InvalidFile, TooLarge) as error:
            raise type(error)(f"Line {number:,}: {error}") from None
    return log.finish(title)


def variable_text(value: Any) -> str:
    return value if isinstance(value, str) else json_text.dump(value).decode()


@dataclass
class _Log:
    header: Object = field(default_factory=dict)
    messages: list[Swipes] = field(default_factory=list)
    characters: Counter[str] = field(default_factory=Counter)
    users: Counter[str] = field(default_factory=Counter)
    swipes: int = 0
    unread_dates: list[str] = field(default_factory=list)

    def add(self, row: Any) -> None:
        if isinstance(row, dict) and "mes" in row:
            self.messages.append(self._message(row))
        elif is_chat_row(row) and not self.messages and not self.header:
            self.header = row
        elif is_chat_row(row):
            raise InvalidFile("A second chat starts here. Save each chat in a file of its own.")
        else:
            raise InvalidFile('This is no message, as it has no "mes". Remove or repair the line.')

    def finish(self, title: str) -> ImportedChat:
        extra = dict(self.header)
        metadata = dict(as_object(extra.pop("chat_metadata", None)))
        note = as_text(metadata.pop("note_prompt", None), "note_prompt")
        depth = as_count(metadata.pop("note_depth", None), "note_depth", DEFAULT_NOTE_DEPTH)
        if metadata:
            extra["chat_metadata"] = metadata
        cast = [name for name in as_list(extra.get("character_names")) if isinstance(name, str)]
        character = self._named("character_name", self.characters) or "".join(cast[:1])
        user = self._named("user_name", self.users)
        variables = as_object(metadata.get("variables"))
        return ImportedChat(
            title=title,
            character_name=_name(character, "character_names") or "Character",
            user_name=user or Persona().name,
            messages=tuple(self.messages),
            note=note,
            note_depth=min(depth, MAX_DEPTH),
            extra={k: v for k, v in extra.items() if k not in ("user_name", "character_name")},
            variables={name: variable_text(value) for name, value in variables.items()},
            linked_book=as_text(metadata.get("world_info") or "", "world_info") or None,
            warnings=tuple(self._warnings(cast, metadata)),
        )

    def _named(self, key: str, speakers: Counter[str]) -> str:
        given = _name(self.header.get(key), key)
        # Newer versions of SillyTavern write this word in place of both names.
        if given and given != "unused":
            return given
        return speakers.most_common(1)[0][0] if speakers else ""

    def _warnings(self, cast: list[str], metadata: Object) -> Iterator[str]:
        if len(speakers := list(dict.fromkeys([*cast, *self.characters]))) > 1:
            yield (
                f"This is a group chat ({listed(speakers)}). Each message keeps its speaker, but "
                "from here on it plays as one character."
            )
        if self.unread_dates:
            yield (
                f"{len(self.unread_dates):,} of its dates are unreadable or ambiguous, such as "
                f'"{self.unread_dates[0]}". Write them like 2025-01-31T18:30 to have them read.'
            )
        if overrides := [ours for theirs, ours in _OVERRIDES.items() if metadata.get(theirs)]:
            yield f"The chat's own {listed(overrides)}: kept for export, but the card's is used."

    def _message(self, row: Object) -> Swipes:
        role: Role = "user" if as_flag(row.pop("is_user", False), "is_user") else "assistant"
        hidden = as_flag(row.pop("is_system", False), "is_system")
        name = _name(row.pop("name", None), "name") or self._unnamed(role)
        texts, kept = _take_swipes(row)
        self.swipes += len(texts)
        _check_count(self.swipes)
        infos = [as_object(info) for info in as_list(row.pop("swipe_info", None))[: len(texts)]]
        infos += [{} for _ in range(len(texts) - len(infos))]

        # The line is newer than its copy among the swipes.
        info = infos[kept]
        details = as_object(info.get("extra")) | as_object(row.get("extra"))
        info |= {key: row.pop(key) for key in SWIPE_FIELDS if key in row} | {"extra": details}
        if row:
            info[LINE_FIELDS] = row
        is_aside = details.get("type") in ("narrator", "comment") or (hidden and "type" in details)
        if not is_aside:
            (self.users if role == "user" else self.characters)[name] += 1
        date = info.get("send_date")
        options = [
            self._option(role, name, hidden, text, info, date)
            for text, info in zip(texts, infos, strict=True)
        ]
        return Swipes(tuple(options), kept)

    def _unnamed(self, role: Role) -> str:
        if role == "user":
            return self._named("user_name", Counter()) or Persona().name
        return self._named("character_name", Counter()) or "Character"

    def _option(
        self, role: Role, name: str, hidden: bool, raw: str, info: Object, line_date: Any
    ) -> NewMessage:
        date = info.pop("send_date", line_date)
        created = read_date(date) if date else None
        if date and created is None:
            info["send_date"] = date
            self.unread_dates.append(str(date)[:40])
        details = as_object(info.pop("extra", None))
        status = details.pop(STATUS_FIELD, None)
        reasoning = as_text(details.pop("reasoning", None), "extra.reasoning")
        text, inline = split_written(raw) if role == "assistant" else (raw, "")
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise TooLarge(
                f"The message has {len(text):,} characters, and the limit is "
                f"{MAX_MESSAGE_CHARACTERS:,}. Shorten or split it."
            )
        if details:
            info["extra"] = details
        return NewMessage(
            role,
            name,
            text,
            hidden,
            status=status if status in ("stopped", "cut") else "complete",
            created=created,
            reasoning=f"{reasoning}\n\n{inline}".strip() if inline else reasoning,
            raw=raw if text != raw else "",
            extra=info,
        )


def _check_count(messages: int) -> None:
    if messages > MAX_MESSAGES:
        raise TooLarge(f"The limit is {MAX_MESSAGES:,} messages and swipes. Split the chat.")


def _name(value: Any, key: str) -> str:
    name = " ".join(as_text(value, key).split())
    if len(name) > MAX_NAME_CHARACTERS:
        raise TooLarge(f'"{key}" is over {MAX_NAME_CHARACTERS} characters long. Shorten it.')
    return name


def _text(value: Any, key: str) -> str:
    # Chub wraps each text in an object.
    if isinstance(value, dict) and "message" in value:
        value = value["message"]
    return as_text(value, key)


def _take_swipes(row: Object) -> tuple[list[str], int]:
    """`mes` is what the player saw, so it wins over a stale copy among the swipes."""
    shown = _text(row.pop("mes"), "mes")
    swipes, place = row.pop("swipes", None), row.pop("swipe_id", None)
    if not swipes:
        return [shown], 0
    texts = [_text(swipe, "swipes") for swipe in (swipes if isinstance(swipes, list) else [swipes])]
    kept = len(texts) if place == -1 else as_count(place, "swipe_id", default=len(texts))
    if kept >= len(texts) and shown in texts:
        return texts, texts.index(shown)
    kept = min(kept, len(texts))
    texts[kept : kept + 1] = [shown]
    return texts, kept
