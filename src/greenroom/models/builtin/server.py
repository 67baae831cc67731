"""llama.cpp's server, inside this process."""

import re
import secrets
from pathlib import Path

import xllamacpp  # type: ignore[import-untyped]

from greenroom.errors import SetupError
from greenroom.models.builtin.hardware import Hardware, largest_window, prompt_cache_bytes
from greenroom.models.builtin.progress import Progress
from greenroom.models.builtin.settings import BuiltinSettings

_SILENT = -1
# Writing is bound by memory bandwidth, and more threads would land on efficiency cores.
_MOST_THREADS = 8
# In tokens. llama.cpp's 64 is shorter than the paragraphs that a small model loops on.
_PENALTY_REACH = 256
# The key `<architecture>.context_length`, typed as a 32-bit number. gguf's own reader would take
# seconds over the vocabulary that follows it.
_TRAINED_WINDOW = re.compile(rb"\.context_length\x04\0\0\0(.{4})", re.DOTALL)


class Server:
    def __init__(
        self,
        model: Path,
        name: str,
        settings: BuiltinSettings,
        hardware: Hardware,
        context_tokens: int | None,
        progress: Progress,
    ) -> None:
        self.key = secrets.token_urlsafe(32)
        params = xllamacpp.CommonParams()
        params.model.path = str(model)
        params.model_alias = {name}
        params.verbosity = _SILENT
        params.n_ctx = _window(model, context_tokens or largest_window(hardware))
        _guard(params, self.key)
        _tune(params, settings, hardware)
        _read_ahead(model, name, hardware, progress)
        try:
            self._running = xllamacpp.Server(params)
        except (RuntimeError, MemoryError) as error:
            raise SetupError(
                f"llama.cpp could not load {model}: {error}. If the file is damaged, delete it and "
                "fetch it again. If memory is short, lower GREENROOM_CONTEXT_TOKENS or choose a "
                "smaller model."
            ) from error
        # A stop that comes before the server's loop has begun is lost; an answer shows that it has.
        self._running.handle_completions({"prompt": "a", "max_tokens": 1})
        self.url = f"{self._running.listening_address}/v1"

    def stop(self) -> None:
        # xllamacpp stops the server and frees the model when its last reference goes.
        self._running = None


def _guard(params: xllamacpp.CommonParams, key: str) -> None:
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.endpoint_props = False
    params.endpoint_metrics = False
    params.offline = True
    params.cors_origins = "http://127.0.0.1"
    params.cors_credentials = False


def _tune(params: xllamacpp.CommonParams, settings: BuiltinSettings, hardware: Hardware) -> None:
    params.n_parallel = 1
    # Our first request warms it up, and does so without holding the GIL.
    params.warmup = False
    # A call can be dropped only between batches, so a CPU gets small ones.
    params.n_batch = params.n_ubatch = 512 if hardware.accelerated else 32
    params.cache_ram_mib = prompt_cache_bytes(hardware) // 2**20
    threads = settings.threads or min(hardware.cores, _MOST_THREADS)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    params.sampling.penalty_last_n = _PENALTY_REACH
    if settings.gpu_layers is not None:
        params.n_gpu_layers = settings.gpu_layers


def _read_ahead(model: Path, name: str, hardware: Hardware, progress: Progress) -> None:
    """xllamacpp holds the GIL while it loads, so the wait for a cold disk is taken beforehand."""
    size = model.stat().st_size
    progress.begin("loading", f"Loading {name}.", size)
    if size < hardware.memory // 2:
        buffer = bytearray(2**23)
        with model.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                progress.reach(file.tell())


def _window(model: Path, wanted: int) -> int:
    """Past the length that a model was trained on, a window only wastes memory."""
    try:
        with model.open("rb") as file:
            header = file.read(2**20)
    except OSError as error:
        raise SetupError(
            f"Cannot read {model}: {error.strerror}. Check its permissions."
        ) from error
    if not header.startswith(b"GGUF"):
        raise SetupError(
            f"{model} is not a GGUF file. Give a .gguf file, or the whole folder of a safetensors "
            "model."
        )
    trained = _TRAINED_WINDOW.search(header)
    return min(wanted, int.from_bytes(trained[1], "little")) if trained else wanted
