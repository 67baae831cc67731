"""The blocking part of a start: choose a model, obtain it, load it."""

import logging
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from greenroom.models.builtin.catalog import SMALL
from greenroom.models.builtin.hardware import Hardware, choose_source, detect_hardware
from greenroom.models.builtin.hub import DownloadFailed, DownloadRefused
from greenroom.models.builtin.library import Library, NoRoom
from greenroom.models.builtin.progress import Progress
from greenroom.models.builtin.server import Server
from greenroom.models.builtin.settings import BuiltinSettings
from greenroom.models.builtin.source import display_name

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Obtained:
    name: str
    file: Path
    remark: str | None = None
    """Why this is not the model that the hardware called for."""


def start(
    settings: BuiltinSettings, context_tokens: int | None, progress: Progress
) -> tuple[Obtained, Server]:
    hardware = detect_hardware(use_gpu=settings.gpu_layers != 0)
    folder = settings.folder or user_cache_path("greenroom", appauthor=False) / "models"
    model = obtain(settings.source, hardware, Library(folder.expanduser(), progress))
    return model, Server(model.file, model.name, settings, hardware, context_tokens, progress)


def obtain(source: str | None, hardware: Hardware, library: Library) -> Obtained:
    wanted = source or choose_source(hardware)
    try:
        return Obtained(display_name(wanted), library.obtain(wanted))
    except (DownloadRefused, DownloadFailed, NoRoom) as error:
        # A dropped connection or a full disk would stop a second download too.
        can_fall_back = isinstance(error, DownloadRefused) or library.holds(SMALL)
        if source or wanted == SMALL or not can_fall_back:
            raise
        remark = (
            f"{display_name(wanted)} suits this machine but could not be downloaded, so the "
            f"smaller {display_name(SMALL)} is used."
        )
        log.warning("%s %s", remark, error)
        return Obtained(display_name(SMALL), library.obtain(SMALL), remark)
