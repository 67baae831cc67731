"""Users, their keys and their bills, as the server's owner or one service manages them."""

import hashlib
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import sqlalchemy as sa

from greenroom.engine.services import Services
from greenroom.engine.settings import USUAL_TIER
from greenroom.errors import Conflict, Forbidden, InvalidInput, NotFound
from greenroom.store import ledger, users
from greenroom.store.ledger import LedgerLine, Period, UserTotal
from greenroom.store.users import ERASED, OWNER, SEPARATOR, Key, User
from greenroom.transcript.ids import new_id

THE_OWNER = User(OWNER, tier=OWNER, created=0)
KEY_PREFIX = "grk_"
MAX_NAME_CHARACTERS = 256
_NAME = re.compile(r"[a-z0-9][a-z0-9._@+-]{0,63}")
_PAGE = 200


@dataclass(frozen=True, slots=True)
class NewKey:
    key: Key
    secret: str
    """Shown this once. Only its hash is stored."""


class Users:
    """The owner manages everybody, a service its own end users, and a user nobody."""

    def __init__(
        self, services: Services, manager: User, erase: Callable[[User], Awaitable[None]]
    ) -> None:
        self._services, self._store = services, services.store
        self._manager, self._erase = manager, erase

    async def create(self, name: str, *, tier: str | None = None, service: bool = False) -> User:
        """A service's end users are also made as it first names them."""
        if self._scope() is None:
            user = User(_checked_name(name), self._checked_tier(tier or USUAL_TIER), service)
        elif service:
            raise Forbidden("Only the server's owner can make a service. Leave `service` out.")
        else:
            user = self._end_user(name)
            user = replace(user, tier=self._checked_tier(tier)) if tier else user
        if await self._store.write(users.add, user) != user:
            raise Conflict(f"There is a user {user.id!r} already. Choose another name.")
        return user

    async def get(self, user_id: str) -> User:
        return await self._store.peek(self._managed, user_id)

    async def named(self, name: str) -> User:
        """Whom the manager means by `name`: a service its end user, the owner anybody by id."""
        if self._scope() is None:
            return await self.get(name)
        new = self._end_user(name)
        return await self._store.peek(users.find, new.id) or await self._store.write(users.add, new)

    async def set_tier(self, user_id: str, tier: str) -> User:
        """It holds from the next request, on every server."""

        def write(db: sa.Connection) -> User:
            user = self._managed(db, user_id)
            users.set_tier(db, user.id, self._checked_tier(tier))
            return replace(user, tier=tier)

        return await self._store.write(write)

    async def erase(self, user_id: str) -> None:
        """The user with all their data, for good. A service goes with all its end users."""
        user = await self.get(user_id)
        if user.is_service:
            await self._store.write(users.delete_keys, owner=user.id)
            while end_users := await self._store.read(users.page, user.id, _PAGE, None):
                for end_user in end_users:
                    await self._erase(end_user)
        await self._erase(user)

    async def create_key(self, user_id: str, label: str = "") -> NewKey:
        secret = KEY_PREFIX + secrets.token_urlsafe(32)
        if len(label) > MAX_NAME_CHARACTERS or not label.isprintable():
            raise InvalidInput(f"A label is one line of up to {MAX_NAME_CHARACTERS} characters.")

        def write(db: sa.Connection) -> NewKey:
            key = Key(new_id(), self._managed(db, user_id).id, label, secret[-4:], time.time())
            users.add_key(db, key, _digest(secret))
            return NewKey(key, secret)

        return await self._store.write(write)

    async def keys(self, user_id: str) -> list[Key]:
        return await self._store.read(lambda db: users.keys_of(db, self._managed(db, user_id).id))

    async def revoke_key(self, key_id: str) -> None:
        """No server remembers a key, so the next request with it fails everywhere."""
        service = self._scope()

        def write(db: sa.Connection) -> None:
            holder = users.holder_of(db, key_id)
            if holder is None or service not in (None, users.service_of(holder)):
                raise NotFound(f"There is no key {key_id[:100]!r}. List a user's keys for its id.")
            users.delete_keys(db, id=key_id)

        await self._store.write(write)

    async def by_key(self, secret: str) -> User | None:
        if not secret.startswith(KEY_PREFIX):
            return None
        return await self._store.peek(users.by_key, _digest(secret))

    async def calls(
        self,
        *,
        user: str | None = None,
        since: float | None = None,
        until: float | None = None,
        limit: int = 100,
        before: str | None = None,
    ) -> list[LedgerLine]:
        """The managed users' model calls, newest first. `before` is the id of the last one seen."""
        period = Period(since, until, user, self._scope())
        return await self._store.read(ledger.of_period, period, limit, before)

    async def totals(
        self,
        *,
        user: str | None = None,
        since: float | None = None,
        until: float | None = None,
        limit: int = 100,
        after: str | None = None,
    ) -> list[UserTotal]:
        """Those calls added up for each user. `after` is the last user seen."""
        period = Period(since, until, user, self._scope())
        return await self._store.read(ledger.by_user, period, limit, after)

    async def list(self, *, limit: int | None = None, after: str | None = None) -> list[User]:
        """By id. `after` is the last one seen."""
        return await self._store.read(users.page, self._scope(), limit, after)

    def _scope(self) -> str | None:
        """The service whose users these are, or None for the owner."""
        if self._manager.id != OWNER and not self._manager.is_service:
            raise Forbidden("Only the server's owner or a service key manages users. See /api/me.")
        return self._manager.id if self._manager.is_service else None

    def _managed(self, db: sa.Connection, user_id: str) -> User:
        ours = self._scope() in (None, users.service_of(user_id))
        if ours and user_id.isprintable() and (user := users.find(db, user_id)):
            return user
        raise NotFound(f"There is no user {user_id[:100]!r}. List the users to find the id.")

    def _end_user(self, name: str) -> User:
        plain = name.isprintable() and name == name.strip() and name != ERASED
        if not (plain and 0 < len(name) <= MAX_NAME_CHARACTERS):
            raise InvalidInput(
                f"An end user's name is 1 to {MAX_NAME_CHARACTERS} printable characters of UTF-8, "
                "with no space at either end. Use your app's id for them."
            )
        return User(f"{self._manager.id}{SEPARATOR}{name}", self._manager.tier)

    def _checked_tier(self, tier: str) -> str:
        known = sorted({USUAL_TIER, *self._services.settings.tiers})
        if tier not in known:
            raise InvalidInput(
                f"There is no tier {tier[:100]!r}. Choose one of: {', '.join(known)}; or add "
                "it under [tiers] in settings.toml."
            )
        return tier


def _checked_name(name: str) -> str:
    if name == OWNER or not _NAME.fullmatch(name):
        raise InvalidInput(
            "A user's name is up to 64 lower-case letters, digits and . _ @ + -, and begins with "
            f"a letter or digit. It cannot be {OWNER!r}."
        )
    return name


def _digest(secret: str) -> str:
    """A key is 256 random bits, so a slow hash would add nothing but time."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
