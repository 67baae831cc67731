"""What the `source` setting points at."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from greenroom.errors import SetupError

_REPO = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w./-]+)|/([\w./-]+\.gguf))?", re.ASCII | re.I)


@dataclass(frozen=True, slots=True)
class HubSource:
    repo: str
    choice: str | None = None
    """A quantisation, such as Q4_K_M, or a file's name."""

    def __str__(self) -> str:
        return f"{self.repo}:{self.choice}" if self.choice else self.repo


def parse_source(text: str) -> Path | HubSource:
    path = Path(os.path.expanduser(text))  # noqa: PTH111 - Path's raises on an unknown user.
    if os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that no file can have.
        return path.absolute()
    match = _REPO.fullmatch(text)
    if match and not match[1].lower().endswith(".gguf"):
        return HubSource(match[1], match[2] or match[3])
    raise SetupError(
        f"The model {text!r} is not a file or folder here, nor a Hugging Face repo. Give the path "
        "of a GGUF file, or a repo as owner/name or owner/name:Q4_K_M. For a model on a server, "
        "set GREENROOM_MODEL_URL too."
    )


def display_name(text: str) -> str:
    """Needs no I/O, and leaves out the folders, which may name the user."""
    match = _REPO.fullmatch(text)
    if match and not text.lower().endswith(".gguf"):
        text = match[1]
    last = PurePosixPath(text.replace("\\", "/").replace(":", "/")).name
    return re.sub(r"(-\d{5}-of-\d{5})?[.-]gguf$", "", last, flags=re.I) or "built-in"
