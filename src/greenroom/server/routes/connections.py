"""Choosing, testing and pricing the models."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from greenroom.engine.connections import Connected, Connections, ListedModel, ModelChoice
from greenroom.engine.prices import Price, TypicalTurn, read_prices, typical_turn
from greenroom.models.probe import Check
from greenroom.server.dependencies import Room

router = APIRouter(tags=["connection"])

_RECENT_CALLS = 500


async def _connections(room: Room) -> Connections:
    return Connections(room)


Chooser = Annotated[Connections, Depends(_connections)]


class ModelList(BaseModel):
    models: list[ListedModel]


class Tested(BaseModel):
    model: str
    ok: bool
    checks: tuple[Check, ...]


class TestReports(BaseModel):
    reports: list[Tested]


class Prices(BaseModel):
    prices: dict[str, Price]
    turn: TypicalTurn


@router.get("/connection")
async def current(connections: Chooser) -> Connected:
    """The models in use, and the providers on offer. It never holds a key."""
    return connections.current()


@router.put("/connection")
async def save(connections: Chooser, body: ModelChoice) -> Connected:
    """Writes the choice to `settings.toml`, and plays on with it."""
    return await connections.save(body)


@router.post("/connection/models")
async def models(connections: Chooser, body: ModelChoice) -> ModelList:
    """What that server offers, with prices where it lists them."""
    return ModelList(models=await connections.models(body))


@router.post("/connection/test")
async def try_out(connections: Chooser, body: ModelChoice) -> TestReports:
    """Makes three short calls to each model. They go into the ledger."""
    found = await connections.test(body)
    return TestReports(reports=[Tested(model=r.model, ok=r.ok, checks=r.checks) for r in found])


@router.get("/prices")
async def prices(room: Room) -> Prices:
    """The saved prices by model, and the tokens that a turn takes."""
    saved = await asyncio.to_thread(read_prices, room.settings.home)
    return Prices(prices=saved, turn=typical_turn(await room.ledger(limit=_RECENT_CALLS)))
