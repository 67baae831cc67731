"""A PNG as its picture and its text chunks. The pixels are never decoded."""

import struct
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats.limits import MAX_JSON_BYTES, MAX_PIXELS, check_size

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_MAX_CHUNKS = 200_000
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
# Everything else, such as EXIF and the prompt that drew the picture, is left behind.
_PICTURE_CHUNKS = (
    *(b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"acTL", b"fcTL", b"fdAT"),
    *(b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"sBIT", b"cICP"),
)
_FETCH_AGAIN = "Download or export it again."


@dataclass(frozen=True, slots=True)
class TextChunk:
    kind: bytes
    payload: bytes

    def read(self) -> bytes:
        if self.kind == b"tEXt":
            return self.payload
        if self.kind == b"zTXt":
            return _inflate(self.payload[1:])
        text = self.payload[2:].split(b"\0", 2)[-1]
        return _inflate(text) if self.payload[:1] == b"\1" else text


def split_png(data: bytes) -> tuple[bytes, dict[str, TextChunk]]:
    """The bare picture, and the text chunks by keyword in lower case."""
    picture: list[bytes | memoryview] = [SIGNATURE]
    texts: dict[str, TextChunk] = {}
    kinds = set()
    for kind, whole in _chunks(data):
        kinds.add(kind)
        if kind in _PICTURE_CHUNKS:
            picture.append(whole)
        elif kind in _TEXT_CHUNKS:
            keyword, _, payload = bytes(whole[8:-4]).partition(b"\0")
            # The first of a name counts, as in SillyTavern.
            texts.setdefault(keyword.decode("latin-1").lower(), TextChunk(kind, payload))
    if data[8:16] != b"\0\0\0\rIHDR" or b"IDAT" not in kinds:
        raise InvalidFile(f"The PNG is damaged: it holds no picture. {_FETCH_AGAIN}")
    check_pixels(*struct.unpack_from(">II", data, 16))
    return b"".join(picture), texts


def with_text(picture: bytes, texts: Mapping[str, bytes]) -> bytes:
    """Adds `tEXt` chunks, the only kind that every tool reads, to a bare picture."""
    chunks = (
        _chunk(b"tEXt", keyword.encode("latin-1", "replace") + b"\0" + text)
        for keyword, text in texts.items()
    )
    return b"".join((picture[:-12], *chunks, picture[-12:]))


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLarge(
            f"The picture is {width:,} by {height:,} pixels, and the limit is {MAX_PIXELS:,} in "
            "all. Use a smaller picture."
        )


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    view, start = memoryview(data), len(SIGNATURE)
    for _ in range(_MAX_CHUNKS):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise InvalidFile(f"The PNG is cut short after {len(data):,} bytes. {_FETCH_AGAIN}")
        kind = data[start + 4 : start + 8]
        is_used = kind in _PICTURE_CHUNKS or kind in _TEXT_CHUNKS
        if is_used and zlib.crc32(view[start + 4 : end - 4]) != int.from_bytes(data[end - 4 : end]):
            raise InvalidFile(f"The PNG is damaged near byte {start:,}. {_FETCH_AGAIN}")
        if kind == b"IEND":
            yield kind, memoryview(_chunk(kind, b""))
            return
        yield kind, view[start:end]
        start = end
    raise TooLarge(f"The PNG has more than {_MAX_CHUNKS:,} chunks. {_FETCH_AGAIN}")


def _chunk(kind: bytes, payload: bytes) -> bytes:
    return len(payload).to_bytes(4) + kind + payload + zlib.crc32(kind + payload).to_bytes(4)


def _inflate(packed: bytes) -> bytes:
    try:
        text = zlib.decompressobj().decompress(packed, MAX_JSON_BYTES + 1)
    except zlib.error:
        raise InvalidFile(f"The PNG's compressed text is damaged. {_FETCH_AGAIN}") from None
    check_size(len(text), MAX_JSON_BYTES, "Unpacked, the PNG's text", "Get a sound copy of it.")
    return text
