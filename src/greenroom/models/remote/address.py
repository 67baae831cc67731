"""A server's URL and key, kept so that neither secret can reach a message."""

import base64
import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from greenroom.errors import SetupError

_SHORTEST_LIKELY_SECRET = 8
_SHORTEST_SECRET_IN_A_PATH = 20


class Address:
    def __init__(self, url: str, key: str = "") -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isprintable() or " " in url:
            raise SetupError(
                "The model's URL is not a web address. Set GREENROOM_MODEL_URL to one such as "
                "http://127.0.0.1:8080/v1."
            )
        if not (key.isascii() and key.isprintable()):
            raise SetupError(
                "The model's key holds a character that no key has. Copy it into "
                "GREENROOM_MODEL_KEY again."
            )
        self.host = parts.hostname or ""
        self.origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        """All of the URL that is ever shown."""
        # People paste the chat route in place of the base, or leave out the /v1.
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._base = self.origin + path
        self._query = f"?{parts.query}" if parts.query else ""

        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        basic = base64.b64encode(login.encode()).decode() if login != ":" else ""
        self.authorization = f"Bearer {key}" if key else f"Basic {basic}" if basic else None
        in_url = [value for _, value in parse_qsl(parts.query)]
        in_url += [step for step in path.split("/") if len(step) >= _SHORTEST_SECRET_IN_A_PATH]
        self.url_holds_secrets = bool(in_url) or bool(key and key in path)
        self._secrets = _any_of([key, basic, *login.split(":", 1), *in_url])

    def url(self, route: str) -> str:
        if route.startswith("/"):
            return self._base.removesuffix("/v1") + route + self._query
        return f"{self._base}/{route}{self._query}"

    def redact(self, text: str) -> str:
        return self._secrets.sub("[hidden]", text)


def _any_of(secrets: list[str]) -> re.Pattern[str]:
    spellings = {
        spelling
        for secret in filter(None, secrets)
        for spelling in (secret, quote(secret), quote(secret, safe=""), secret.replace("/", r"\/"))
    }
    # A stand-in key such as "x" must not blank out that letter everywhere.
    patterns = [
        re.escape(text)
        if len(text) >= _SHORTEST_LIKELY_SECRET
        else rf"(?<!\w){re.escape(text)}(?!\w)"
        for text in sorted(spellings, key=len, reverse=True)
    ]
    return re.compile("|".join(patterns) or "(?!)")
