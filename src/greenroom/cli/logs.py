"""The log: plain lines or JSON, and in both no story text and no keys."""

import json
import logging
import re
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime

from greenroom.errors import SetupError

_API_KEY = r"grk_[\w-]{20,}"
_SHORTEST_SECRET = 8


class SafeFormatter(logging.Formatter):
    """An error's text and a library's arguments may quote anything, so neither is written."""

    def __init__(self, as_json: bool, secrets: list[str]) -> None:
        super().__init__()
        self._as_json = as_json
        self._secrets = re.compile("|".join([_API_KEY, *map(re.escape, secrets)]))

    def format(self, record: logging.LogRecord) -> str:
        message = self._secrets.sub("[secret]", _message(record))
        error = record.exc_info[1] if record.exc_info else None
        frames = "".join(traceback.format_tb(error.__traceback__)) if error else ""
        if not self._as_json:
            return f"{message}: {type(error).__name__}\n{frames}".rstrip() if error else message
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
            **getattr(record, "fields", {}),
        }
        failure = {"error": type(error).__name__, "traceback": frames} if error else {}
        return json.dumps(line | failure)


def configure(environment: Mapping[str, str]) -> None:
    chosen = environment.get("GREENROOM_LOG_FORMAT", "").strip().lower() or "text"
    if chosen not in ("text", "json"):
        raise SetupError("GREENROOM_LOG_FORMAT is `text` or `json`. Correct it, or unset it.")
    secrets = [
        value.strip()
        for name, value in environment.items()
        if name.endswith(("_KEY", "_TOKEN", "DATABASE_URL"))
        and len(value.strip()) >= _SHORTEST_SECRET
    ]
    handler = logging.StreamHandler()
    handler.setFormatter(SafeFormatter(chosen == "json", secrets))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("greenroom").setLevel(logging.INFO)
    # A line for each request would flood a player's terminal.
    requests = logging.INFO if chosen == "json" else logging.WARNING
    logging.getLogger("greenroom.requests").setLevel(requests)


def _message(record: logging.LogRecord) -> str:
    if record.name.partition(".")[0] == "greenroom":
        return record.getMessage()
    pattern = record.msg if isinstance(record.msg, str) else type(record.msg).__name__
    # Some put the values in themselves, as a repr or on further lines.
    return re.split(r"""[\n(<{\[]|(?<!\w)['"]""", pattern, maxsplit=1)[0].strip(" :")
