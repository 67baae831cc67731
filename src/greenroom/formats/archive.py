"""Zip archives, in memory. Nothing is ever unpacked to disk."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import PureWindowsPath

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats.limits import MAX_ARCHIVE_FILES, MAX_FILE_BYTES, MB, check_size
from greenroom.transcript.text import storable

# Pictures hardly shrink and JSON about tenfold, so only a bomb grows a hundredfold.
_MAX_GROWTH = 100
_HARMLESS_BYTES = 16 * MB
# Python unpacks the other methods with no bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_SOUND_COPY = "Get a sound copy of it."


def is_archive(data: bytes) -> bool:
    # RisuAI also appends the archive to a JPEG, so that it has a preview.
    return data.startswith(b"PK") or (
        data.startswith(b"\xff\xd8") and zipfile.is_zipfile(io.BytesIO(data))
    )


def unpack(data: bytes) -> dict[str, bytes]:
    """Every file by its path. The whole listing is checked before a byte is unpacked."""
    # Counted first because reading the listing itself takes memory for each file.
    if data.count(b"PK\1\2") > MAX_ARCHIVE_FILES:
        raise TooLarge(f"The archive holds more than {MAX_ARCHIVE_FILES:,} files. Remove some.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {inner_path(member.filename): member for member in archive.infolist()}
            _check(list(members.values()), len(data))
            files = {}
            for path, member in members.items():
                if not path.endswith("/"):
                    with archive.open(member) as file:
                        # With no size, a member that lies about its own is unpacked whole.
                        files[path] = file.read(member.file_size)
            return files
    except zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError:
        raise InvalidFile("The archive is damaged or cut short. Download it again.") from None


def pack(files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, content in files.items():
            method = zipfile.ZIP_DEFLATED if path.endswith(".json") else zipfile.ZIP_STORED
            member = zipfile.ZipInfo(inner_path(path))
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, method)
    return packed.getvalue()


def inner_path(name: str) -> str:
    name = storable(name)
    path = PureWindowsPath(name)
    if not name or path.anchor or ".." in path.parts:
        raise InvalidFile(f'The path "{name[:100]}" leads out of the archive. {_SOUND_COPY}')
    return name.replace("\\", "/").removeprefix("./") or "/"


def _check(members: list[zipfile.ZipInfo], packed_bytes: int) -> None:
    total = sum(member.file_size for member in members)
    check_size(total, MAX_FILE_BYTES, "Unpacked, the archive", "Remove its largest files.")
    if total > max(_HARMLESS_BYTES, packed_bytes * _MAX_GROWTH):
        raise TooLarge(
            f"The archive unpacks to {total // MB} MB, over {_MAX_GROWTH} times its size, as "
            f"only a zip bomb does. {_SOUND_COPY}"
        )
    if any(member.flag_bits & 1 or member.compress_type not in _METHODS for member in members):
        raise InvalidFile(
            "The archive has a password or an unusual compression. Pack it again as a plain zip."
        )
