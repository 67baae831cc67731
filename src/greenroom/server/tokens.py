"""The owner's token, and the cookie that stands for it in a browser."""

import hashlib
import hmac
import os
import secrets

from greenroom.engine.settings import Settings
from greenroom.errors import SetupError

TOKEN_FILE = "token"


class OwnerToken:
    def __init__(self, token: str) -> None:
        self.value = token
        self.cookie_value = self._derive("cookie")
        # Cookies ignore ports, so two servers on one machine need different names.
        self.cookie_name = f"greenroom_{self._derive('name')[:8]}"

    @classmethod
    def of(cls, settings: Settings) -> OwnerToken:
        """From the settings, or else made once and kept in the home folder."""
        if settings.token and settings.token.get_secret_value().strip():
            return cls(settings.token.get_secret_value().strip())
        path = settings.home / TOKEN_FILE
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(path, "a+", encoding="utf-8-sig", opener=_private) as file:
                file.seek(0)
                token = file.read().strip()
                if not token:
                    token = secrets.token_urlsafe(32)
                    file.buffer.write(token.encode())
        except (OSError, ValueError) as error:
            raise SetupError(f"Cannot use {path}: {error}. Set GREENROOM_HOME.") from None
        return cls(token)

    def matches(self, offered: str) -> bool:
        return _same(offered, self.value)

    def matches_cookie(self, offered: str) -> bool:
        return _same(offered, self.cookie_value)

    def _derive(self, purpose: str) -> str:
        return hmac.new(self.value.encode(), purpose.encode(), hashlib.sha256).hexdigest()


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
