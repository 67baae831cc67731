"""Which of a repo's files make up the model."""

import re
from collections import defaultdict
from collections.abc import Sequence

from greenroom.errors import SetupError
from greenroom.models.builtin.hub import HubFile
from greenroom.models.builtin.source import HubSource

_PREFERRED = ("Q4_K_M", "Q4_0", "Q4_K_S", "Q5_K_M", "Q6_K", "Q8_0")
_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_DESCRIPTIONS = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
)


def gguf_files(source: HubSource, files: Sequence[HubFile]) -> list[HubFile]:
    """All parts of the chosen GGUF, or none where the repo has no GGUF."""
    models: dict[str, list[HubFile]] = defaultdict(list)
    for file in files:
        path = file.path.lower()
        if path.endswith(".gguf") and not re.search(r"mmproj|imatrix\.gguf", path):
            models[_PART.sub("", path)].append(file)
    if not models:
        return []
    for choice in [source.choice] if source.choice else _PREFERRED:
        wanted = re.escape(_PART.sub("", choice.lower()).removesuffix(".gguf"))
        if found := [path for path in models if re.search(rf"(^|[-_./]){wanted}\.gguf$", path)]:
            return models[min(found, key=len)]
    if len(models) == 1 and not source.choice:
        return next(iter(models.values()))
    offered = ", ".join(parts[0].path for parts in list(models.values())[:30])
    raise SetupError(
        f"{source.repo} has no {source.choice or _PREFERRED[0]} file. "
        f"Name one as {source.repo}:FILE. It has {offered}."
    )


def description_files(files: Sequence[HubFile]) -> list[HubFile]:
    return [file for file in files if file.path in _DESCRIPTIONS]


def is_weights(path: str) -> bool:
    return re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", path) is not None
