"""Turns a source into a GGUF file on disk, fetching and converting it at most once.

Work is done in a folder of its own, under a lock, and renamed into place when it is whole. So a
model's folder either is complete or does not exist.
"""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from greenroom.errors import SetupError
from greenroom.models.builtin import convert, hub, selection
from greenroom.models.builtin.checkpoint import USE_A_GGUF
from greenroom.models.builtin.progress import Progress
from greenroom.models.builtin.source import HubSource, display_name, parse_source


class NoRoom(SetupError):
    """The disk is too full."""


class Library:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder = folder
        self._progress = progress

    def holds(self, text: str) -> bool:
        source = parse_source(text)
        return isinstance(source, HubSource) and any(self._home(source).glob("*.gguf"))

    def obtain(self, text: str) -> Path:
        source = parse_source(text)
        try:
            if isinstance(source, HubSource):
                return self._once(self._home(source), partial(self._fetch, source))
            return self._from_folder(source) if source.is_dir() else source
        except OSError as error:
            raise SetupError(
                f"Could not prepare {display_name(text)} in {self._folder}: {error}. Check the "
                "permissions and free space, or set `folder` under [builtin] to another place."
            ) from error

    def _home(self, source: HubSource | Path) -> Path:
        name = re.sub(r"[^\w-]+", "_", display_name(str(source)), flags=re.ASCII)[:48]
        identity = str(source).lower() if isinstance(source, HubSource) else str(source)
        return self._folder / f"{name.lower()}-{_digest(identity)}"

    def _from_folder(self, source: Path) -> Path:
        files = sorted(path for path in source.iterdir() if path.is_file())
        if not any(path.suffix == ".safetensors" for path in files):
            raise SetupError(
                f"The folder {source} has no safetensors weights. "
                "For a GGUF model, give the path of the file itself."
            )
        stats = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        home = self._home(source)
        current = home.with_name(f"{home.name}-{_digest(stats)}")
        model = self._once(current, partial(self._convert, source))
        for outdated in self._folder.glob(f"{home.name}-{'?' * 8}"):
            if outdated != current:
                shutil.rmtree(outdated, ignore_errors=True)
        return model

    def _once(self, home: Path, make: Callable[[Path], Path]) -> Path:
        """`make` takes a working folder, and gives the folder in it that holds the result."""
        if not any(home.glob("*.gguf")):
            with self._locked(home):
                if not any(home.glob("*.gguf")):
                    work = home.with_suffix(".partial")
                    work.mkdir(exist_ok=True)
                    result = make(work)
                    shutil.rmtree(home, ignore_errors=True)
                    result.rename(home)
                    shutil.rmtree(work, ignore_errors=True)
        return min(home.glob("*.gguf"))

    @contextmanager
    def _locked(self, home: Path) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home.with_suffix(".lock"))
        while True:
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
                break
            self._progress.begin("downloading", "Waiting for another Greenroom to fetch the model.")
        try:
            yield
        finally:
            lock.release()

    def _fetch(self, source: HubSource, work: Path) -> Path:
        self._progress.begin("downloading", f"Looking up {source.repo}.")
        listing = hub.list_files(source.repo)
        ready_made = selection.gguf_files(source, listing)
        weights = [file for file in listing if selection.is_weights(file.path)]
        if not ready_made and not weights:
            raise SetupError(
                f"{source.repo} has neither GGUF nor safetensors weights. {USE_A_GGUF}"
            )
        descriptions = selection.description_files(listing)
        files = ready_made or descriptions + weights
        incoming = _only_folder(work, _digest([(file.path, file.version) for file in files]))
        if ready_made:
            self._download(files, incoming)
            return incoming
        # The small files come first, so that a model we cannot convert costs no large download.
        hub.download(descriptions, incoming, self._progress)
        convert.check_convertible(incoming, source.repo, source.choice)
        output = convert.estimate_output(sum(file.size for file in weights), source.choice)
        self._download(weights, incoming, spare=output)
        return self._convert(incoming, work, source)

    def _download(self, files: list[hub.HubFile], folder: Path, spare: int = 0) -> None:
        self._require_room(hub.bytes_missing(files, folder) + spare)
        total = sum(file.size for file in files)
        message = f"Downloading {files[0].repo} ({total / 1e9:.2f} GB, only this once)."
        self._progress.begin("downloading", message, total)
        hub.download(files, folder, self._progress)

    def _convert(self, weights: Path, work: Path, source: HubSource | None = None) -> Path:
        name, choice = (source.repo, source.choice) if source else (weights.name, None)
        conversion = convert.Conversion(weights, name, choice)
        result = work / "converted"
        shutil.rmtree(result, ignore_errors=True)
        result.mkdir()
        self._require_room(conversion.size)
        conversion.write(result / "model.gguf", self._progress)
        return result

    def _require_room(self, needed: int) -> None:
        free = shutil.disk_usage(self._folder).free
        if free < needed * 1.05:
            raise NoRoom(
                f"The built-in model needs {needed * 1.05 / 1e9:.1f} GB in {self._folder}, which "
                f"has {free / 1e9:.1f} GB free. Make room, or set `folder` under [builtin] to "
                "another disk."
            )


def _only_folder(parent: Path, name: str) -> Path:
    """Drops what was fetched of any other version of the repo."""
    for other in parent.iterdir():
        if other.name != name:
            shutil.rmtree(other, ignore_errors=True)
    (parent / name).mkdir(exist_ok=True)
    return parent / name


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]
