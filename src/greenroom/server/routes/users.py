"""Users, their keys and their bills."""

from collections.abc import Iterator
from dataclasses import asdict
from tempfile import TemporaryFile
from typing import IO, Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, BaseModel

from greenroom.engine.settings import Tier
from greenroom.server.dependencies import Body, Limit, Managed, Room
from greenroom.store.ledger import LedgerLine, UserTotal
from greenroom.store.users import Key, User

router = APIRouter(tags=["users"])

Moment = Annotated[
    AwareDatetime | None, Query(description="As 2030-01-31T00:00:00Z, or in Unix seconds.")
]


class NewUser(Body):
    name: str
    tier: str | None = None
    service: bool = False


class TierChange(Body):
    tier: str


class KeyRequest(Body):
    user: str
    label: str = ""


class Me(BaseModel):
    id: str
    tier: str
    limits: Tier | None
    tokens_today: int


class UserPage(BaseModel):
    users: list[User]
    next: str | None
    """Pass it as `after` for the following page."""


class Keys(BaseModel):
    keys: list[Key]


class KeyWithSecret(BaseModel):
    id: str
    user: str
    label: str
    ending: str
    created: float
    secret: str
    """Shown this once."""


class CallPage(BaseModel):
    calls: list[LedgerLine]
    next: str | None
    """Pass it as `before` for the following page."""


class TotalPage(BaseModel):
    totals: list[UserTotal]
    next: str | None
    """Pass it as `after` for the following page."""


@router.get("/me")
async def me(room: Room) -> Me:
    """Who the request acts as, with their limits."""
    limits = None if room.is_owner else room.settings.tier(room.user.tier)
    spent = await room.tokens_today()
    return Me(id=room.owner, tier=room.user.tier, limits=limits, tokens_today=spent)


@router.get("/me/export", response_class=Response)
async def export(room: Room) -> Response:
    """All of this user's data, as a zip."""
    file = TemporaryFile()  # noqa: SIM115 (the response closes it)
    await room.export_everything(file)
    headers = {
        "Content-Disposition": "attachment; filename=greenroom.zip",
        "Content-Length": str(file.tell()),
    }
    return StreamingResponse(_read_out(file), headers=headers, media_type="application/zip")


@router.delete("/me", status_code=204)
async def erase_me(room: Room) -> None:
    """Erases this user, with their keys and all their data, for good."""
    await room.erase()


@router.get("/users")
async def list_users(users: Managed, limit: Limit = 100, after: str | None = None) -> UserPage:
    """The owner sees everybody, and a service its own end users."""
    found = await users.list(limit=limit + 1, after=after)
    return UserPage(users=found[:limit], next=found[limit - 1].id if len(found) > limit else None)


@router.post("/users", status_code=201)
async def create_user(users: Managed, body: NewUser) -> User:
    return await users.create(body.name, tier=body.tier, service=body.service)


@router.get("/users/{user:path}")
async def read_user(users: Managed, user: str) -> User:
    return await users.get(user)


@router.patch("/users/{user:path}")
async def set_tier(users: Managed, user: str, body: TierChange) -> User:
    return await users.set_tier(user, body.tier)


@router.delete("/users/{user:path}", status_code=204)
async def erase_user(users: Managed, user: str) -> None:
    """With their keys and all their data, for good. A service goes with all its end users."""
    await users.erase(user)


@router.get("/keys")
async def list_keys(users: Managed, user: str) -> Keys:
    return Keys(keys=await users.keys(user))


@router.post("/keys", status_code=201)
async def create_key(users: Managed, body: KeyRequest) -> KeyWithSecret:
    made = await users.create_key(body.user, body.label)
    return KeyWithSecret(**asdict(made.key), secret=made.secret)


@router.delete("/keys/{key_id}", status_code=204)
async def revoke_key(users: Managed, key_id: str) -> None:
    """It stops working at once, on every server."""
    await users.revoke_key(key_id)


@router.get("/billing/calls")
async def calls(
    users: Managed,
    user: str | None = None,
    since: Moment = None,
    until: Moment = None,
    limit: Limit = 100,
    before: str | None = None,
) -> CallPage:
    """Every model call of the users that the caller manages, newest first."""
    found = await users.calls(
        user=user, since=_seconds(since), until=_seconds(until), limit=limit + 1, before=before
    )
    return CallPage(calls=found[:limit], next=found[limit - 1].id if len(found) > limit else None)


@router.get("/billing/totals")
async def totals(
    users: Managed,
    user: str | None = None,
    since: Moment = None,
    until: Moment = None,
    limit: Limit = 100,
    after: str | None = None,
) -> TotalPage:
    """Those calls added up for each user, by model."""
    found = await users.totals(
        user=user, since=_seconds(since), until=_seconds(until), limit=limit + 1, after=after
    )
    following = found[limit - 1].user if len(found) > limit else None
    return TotalPage(totals=found[:limit], next=following)


def _seconds(moment: AwareDatetime | None) -> float | None:
    return moment.timestamp() if moment else None


def _read_out(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while part := file.read(2**20):
            yield part
