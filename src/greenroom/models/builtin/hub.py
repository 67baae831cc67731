"""Fetches files from Hugging Face.

huggingface_hub starts a killed download again from nothing, so the transfer is done here, on its
client and with its endpoint, proxy and token settings.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from json import JSONDecodeError
from pathlib import Path, PurePosixPath

import httpx2
from huggingface_hub import constants, get_session, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from greenroom.errors import SetupError
from greenroom.models.builtin.progress import Progress

_FRUITLESS_ATTEMPTS = 3
_LISTING_SECONDS = 15


class DownloadRefused(SetupError):
    """Trying again will not help."""


class DownloadFailed(SetupError):
    """Trying again may help."""


@dataclass(frozen=True, slots=True)
class HubFile:
    repo: str
    path: str
    size: int
    version: str
    sha256: str | None
    """The hub gives it for large files only."""

    @property
    def name(self) -> str:
        """Safe to use on disk, whatever the repo calls it."""
        return re.sub(r"[^\w.-]", "_", PurePosixPath(self.path).name).lower()


def list_files(repo: str) -> list[HubFile]:
    # Not `list_repo_tree`, which retries for over twenty seconds before it reports an outage.
    url: str | None = f"{constants.ENDPOINT}/api/models/{repo}/tree/main?recursive=true"
    files = []
    with _explained(repo):
        while url:
            page = get_session().get(
                url, headers=build_hf_headers(), follow_redirects=True, timeout=_LISTING_SECONDS
            )
            hf_raise_for_status(page)
            files += [entry for entry in page.json() if entry["type"] == "file"]
            url = page.links.get("next", {}).get("url")
    return [
        HubFile(repo, f["path"], f["size"], f["oid"], (f.get("lfs") or {}).get("oid"))
        for f in files
    ]


def bytes_missing(files: Sequence[HubFile], folder: Path) -> int:
    return sum(file.size - _size(folder / file.name) for file in files)


def download(files: Sequence[HubFile], folder: Path, progress: Progress) -> None:
    """Carries on from what `folder` holds, which must be the start of these same versions."""
    before = 0
    for file in files:
        target = folder / file.name
        with _explained(file.repo):
            _complete(file, target, progress, before)
        _verify(file, target)
        before += file.size
        progress.reach(before)


def _complete(file: HubFile, target: Path, progress: Progress, before: int) -> None:
    target.touch()
    fruitless = furthest = 0
    while (had := _size(target)) < file.size:
        furthest = max(furthest, had)
        progress.reach(before + had)
        try:
            _append(file, target, progress, before)
            if _size(target) < file.size:
                raise httpx2.ReadError("the file ended early")
        except httpx2.TransportError:
            fruitless = 0 if _size(target) > furthest else fruitless + 1
            if fruitless == _FRUITLESS_ATTEMPTS:
                raise
            progress.stopped.wait(fruitless / 2)


def _append(file: HubFile, target: Path, progress: Progress, before: int) -> None:
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if had := _size(target):
        headers["Range"] = f"bytes={had}-"
    with get_session().stream(
        "GET",
        hf_hub_url(file.repo, file.path),
        headers=headers,
        follow_redirects=True,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
    ) as response:
        hf_raise_for_status(response)
        # A mirror may ignore the range and send the whole file.
        with target.open("ab" if response.status_code == 206 else "wb") as out:
            for block in response.iter_bytes():
                out.write(block)
                progress.reach(before + out.tell())
            out.flush()
            os.fsync(out.fileno())


def _verify(file: HubFile, target: Path) -> None:
    intact = _size(target) == file.size
    if intact and file.sha256:
        with target.open("rb") as data:
            intact = hashlib.file_digest(data, "sha256").hexdigest() == file.sha256
    if not intact:
        target.unlink()
        raise DownloadFailed(
            f"{file.path} of {file.repo} arrived damaged and was deleted. Try again."
        )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError as error:
        raise DownloadRefused(f"{repo} is not a valid repo name. Check its spelling.") from error
    except OfflineModeIsEnabled as error:
        raise DownloadFailed(
            f"{repo} is not downloaded yet, and HF_HUB_OFFLINE is set. Unset it for one start."
        ) from error
    except (httpx2.HTTPError, JSONDecodeError) as error:
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if status in (401, 403, 404, 410, 451):
            raise DownloadRefused(
                f"Hugging Face refused {repo} (HTTP {status}). Check the name. For a gated or "
                "private repo, accept its terms and set HF_TOKEN."
            ) from error
        # The error's own text may hold a signed URL.
        cause = f"HTTP {status}" if status else type(error).__name__
        raise DownloadFailed(
            f"Could not download {repo} from Hugging Face ({cause}). Check the connection and try "
            "again: it carries on where it stopped. To use a mirror, set HF_ENDPOINT."
        ) from error
