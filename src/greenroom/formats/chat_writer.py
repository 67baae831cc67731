"""A chat as a SillyTavern log or as Markdown, a message at a time."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from greenroom.formats.chat_reader import LINE_FIELDS, STATUS_FIELD, SWIPE_FIELDS, variable_text
from greenroom.formats.dates import write_date
from greenroom.formats.imported import DEFAULT_NOTE_DEPTH
from greenroom.formats.json_text import Object, as_object, dump
from greenroom.models.splitter import split_whole
from greenroom.transcript.messages import NewMessage, Swipes

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]#|~&]")
_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)


def write_chat_jsonl(
    messages: Iterable[Swipes],
    *,
    character_name: str,
    user_name: str,
    note: str = "",
    note_depth: int = DEFAULT_NOTE_DEPTH,
    variables: Mapping[str, str] | None = None,
    extra: Mapping[str, Any] | None = None,
) -> Iterator[bytes]:
    """`extra` is an imported chat's. Without `variables`, those in it stay as they are."""
    metadata = as_object((extra or {}).get("chat_metadata"))
    metadata = metadata | {"note_prompt": note, "note_depth": note_depth}
    if variables is not None:
        stored = as_object(metadata.get("variables"))
        # A number that play has not changed stays a number.
        metadata["variables"] = {
            name: stored[name] if name in stored and variable_text(stored[name]) == text else text
            for name, text in variables.items()
        }
    names = {"user_name": user_name, "character_name": character_name}
    yield dump({**names, **(extra or {}), **names, "chat_metadata": metadata}) + b"\n"
    for swipes in messages:
        yield dump(_line(swipes)) + b"\n"


def write_chat_markdown(messages: Iterable[Swipes], *, title: str) -> Iterator[bytes]:
    """The kept text for reading, without hidden messages, other swipes or reasoning."""
    yield f"# {_plain(title)}\n".encode()
    for swipes in messages:
        message = swipes.options[swipes.kept]
        if not message.hidden:
            yield f"\n## {_plain(message.name)}\n\n{_inert(message.text)}\n".encode()


def _with_table_edits(message: NewMessage) -> str:
    """Other tools keep a reply's table edits in its text. An edited reply has lost them."""
    if "<tableedit" not in message.raw.lower():
        return message.text
    unedited = split_whole(message.raw, "tableEdit").text.strip() == message.text.strip()
    return split_whole(message.raw).text if unedited else message.text


def _line(swipes: Swipes) -> Object:
    kept = swipes.options[swipes.kept]
    infos = [_swipe_info(option) for option in swipes.options]
    line = {
        "name": kept.name,
        "is_user": kept.role == "user",
        "is_system": kept.hidden,
        "mes": _with_table_edits(kept),
    }
    line |= {key: value for key, value in infos[swipes.kept].items() if key in SWIPE_FIELDS}
    if len(infos) > 1 or infos[0].keys() - SWIPE_FIELDS:
        texts = [_with_table_edits(option) for option in swipes.options]
        line |= {"swipe_id": swipes.kept, "swipes": texts, "swipe_info": infos}
    for option in swipes.options:
        for key, value in as_object(option.extra.get(LINE_FIELDS)).items():
            line.setdefault(key, value)
    return line


def _swipe_info(message: NewMessage) -> Object:
    info = {key: value for key, value in message.extra.items() if key != LINE_FIELDS}
    # A stored date is one that could not be read, and is truer than the time of the import.
    if message.created is not None and "send_date" not in info:
        info["send_date"] = write_date(message.created)
    info["extra"] = details = dict(as_object(info.get("extra")))
    if message.reasoning:
        details["reasoning"] = message.reasoning
    if message.status != "complete":
        details[STATUS_FIELD] = message.status
    return info


def _plain(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split())).replace("<", "&lt;")


def _inert(text: str) -> str:
    """Keeps the emphasis that role-play is written in, but no HTML and no remote picture."""
    text = text.strip().replace("<", "&lt;").replace("![", "!\\[")
    opened = ""
    for fence, label in _FENCE.findall(text):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not label.strip():
            opened = ""
    # A reply cut inside a code block would swallow the rest of the file.
    return f"{text}\n{opened}" if opened else text
