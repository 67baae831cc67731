"""Limits on how fast a user may play, and on how many tokens may be spent in a day."""

import time

import sqlalchemy as sa

from greenroom.engine.settings import Settings
from greenroom.errors import CapReached
from greenroom.store import ledger, turns, users
from greenroom.store.database import Store
from greenroom.store.users import OWNER, User

_DAY = 24 * 3600
_MINUTE = 60


async def check_tokens(store: Store, settings: Settings, user_id: str) -> None:
    """Before any model call: the whole server's cap, and the cap of the user's tier."""
    if settings.daily_tokens is not None:
        spent = await store.peek(ledger.tokens_since, None, _midnight())
        if spent >= settings.daily_tokens:
            figures = (
                f"Today's model calls have used {spent:,} tokens, and the daily cap is "
                f"{settings.daily_tokens:,}. Raise GREENROOM_DAILY_TOKENS, or wait"
            )
            cause = figures if user_id == OWNER else "This server's daily cap is reached. Wait"
            raise CapReached(f"{cause} until midnight UTC.", _until_midnight())
    if user_id != OWNER and any(tier.daily_tokens is not None for tier in settings.tiers.values()):
        await store.peek(lambda db: _check_tier_tokens(db, settings, users.find(db, user_id)))


async def admit(
    store: Store, settings: Settings, user_id: str, chat_id: str = "", key: str | None = None
) -> None:
    """Counts a turn against the user's tier. The store counts, so it holds across servers."""

    def count(db: sa.Connection) -> None:
        user = users.find(db, user_id)
        earlier = turns.by_key(db, chat_id, key) if key else None
        if user is None or (earlier and earlier.status == "done"):
            return  # Asking again for a reply that was made already costs nothing.
        _check_tier_tokens(db, settings, user)
        if (most := settings.tier(user.tier).turns_per_minute) is not None:
            asked, seconds = users.count_turn(db, user_id)
            if asked > most:
                raise _too_fast(user, most, "turns", seconds)

    if user_id != OWNER:
        await store.write(count)


class RequestCounts:
    """Each server counts for itself: it is a shield, and a write for each request would be none."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._since = 0.0

    def admit(self, settings: Settings, user: User) -> None:
        most, now = settings.tier(user.tier).requests_per_minute, time.monotonic()
        if user.id == OWNER or most is None:
            return
        if not self._counts or now - self._since >= _MINUTE:
            self._counts, self._since = {}, now
        count = self._counts[user.id] = self._counts.get(user.id, 0) + 1
        if count > most:
            raise _too_fast(user, most, "requests", self._since + _MINUTE - now)


def tokens_today(db: sa.Connection, user_id: str) -> int:
    return ledger.tokens_since(db, user_id, _midnight())


def _check_tier_tokens(db: sa.Connection, settings: Settings, user: User | None) -> None:
    if user is None or (cap := settings.tier(user.tier).daily_tokens) is None:
        return
    if (spent := tokens_today(db, user.id)) >= cap:
        raise CapReached(
            f"You have used {spent:,} tokens today, and the {user.tier} tier has {cap:,} a day. "
            "Wait until midnight UTC, or ask for another tier.",
            _until_midnight(),
        )


def _too_fast(user: User, most: int, what: str, seconds: float) -> CapReached:
    return CapReached(
        f"The {user.tier} tier allows {most:,} {what} a minute. Try again in "
        f"{max(seconds, 1):.0f} s.",
        max(seconds, 1),
    )


def _midnight() -> float:
    return time.time() // _DAY * _DAY


def _until_midnight() -> float:
    return _DAY - time.time() % _DAY
