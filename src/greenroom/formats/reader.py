"""Tells what a file is by its content, and reads it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats import archive, card_files, json_text, png
from greenroom.formats.card_json import is_card, read_card
from greenroom.formats.chat_reader import chat_rows, is_chat_log, is_chat_row, read_chat
from greenroom.formats.imported import Imported, ImportedBook
from greenroom.formats.limits import MAX_LINES, check_file_size
from greenroom.formats.lorebooks import read_lorebook
from greenroom.formats.names import title_from
from greenroom.formats.presets import is_preset, read_preset
from greenroom.transcript.text import storable

_OTHER_PICTURE = re.compile(rb"\xff\xd8\xff|GIF8|RIFF.{4}WEBP|.{4}ftyp(avif|hei)", re.DOTALL)
_WHAT_IS_READ = (
    "Choose a character card (PNG, JSON or CHARX), a lorebook, a chat log (JSONL) or a preset."
)


def read_file(data: bytes, filename: str) -> Imported:
    """Raises `InvalidFile` or `TooLarge`. The file's name only titles it and its errors."""
    with naming(filename):
        check_file_size(len(data))
        return _read(data, title_from(filename))


@contextmanager
def naming(filename: str) -> Iterator[None]:
    """Puts the file's name in a refusal."""
    try:
        yield
    except (InvalidFile, TooLarge) as error:
        raise type(error)(storable(f'Cannot import "{filename[-255:]}". {error}')) from None


def _read(data: bytes, title: str) -> Imported:
    if data.startswith(png.SIGNATURE[:4]):
        picture, texts = png.split_png(data)
        if "naidata" in texts:  # NovelAI's lorebook in a picture
            return _document(card_files.chunk_document(texts["naidata"]), title)
        return card_files.read_png_card(picture, texts, title)
    if archive.is_archive(data):
        return card_files.read_charx(data, title)
    if _OTHER_PICTURE.match(data):
        raise InvalidFile(card_files.NO_CARD_IN_PICTURE)
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise TooLarge(f"It has more than {MAX_LINES:,} lines. Split it.")
    _, opening = next(json_text.lines(data), (0, ""))
    if is_chat_log(data):
        return read_chat(chat_rows(data), title)
    if opening.lstrip().startswith(("```", "//")):
        raise InvalidFile("It opens with a code fence or a comment. Remove all but the JSON.")
    if not opening.lstrip().startswith(("{", "[")):
        raise InvalidFile(f"It is {'not JSON' if opening else 'empty'}. {_WHAT_IS_READ}")
    return _document(json_text.load(data), title)


def _document(document: Any, title: str) -> Imported:
    if is_card(document):
        return card_files.with_icon(read_card(document, title))
    if isinstance(document, list) and document and is_chat_row(document[0]):
        return read_chat(enumerate(document, 1), title)
    if is_preset(document) and "entries" not in document:
        return read_preset(document, title)
    if found := read_lorebook(document, title):
        return ImportedBook(found[0], tuple(found[1]))
    raise InvalidFile(f"It is JSON, but of no kind that Greenroom knows. {_WHAT_IS_READ}")
