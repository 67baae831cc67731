"""The server's models and scenarios."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from greenroom.server.dependencies import Room
from greenroom.server.readiness import ModelStatus, Readiness

router = APIRouter(tags=["server"])


class ScenarioOut(BaseModel):
    name: str
    description: str
    modules: list[str]


class ScenarioList(BaseModel):
    scenarios: list[ScenarioOut]
    default: str


@router.get("/status")
async def status(request: Request) -> ModelStatus:
    """The Actor's model, and how far the built-in one has come with starting."""
    readiness: Readiness = request.app.state.readiness
    return await readiness.status()


@router.get("/scenarios")
async def scenarios(room: Room) -> ScenarioList:
    return ScenarioList(
        scenarios=[
            ScenarioOut(name=s.name, description=s.description, modules=[m.name for m in s.modules])
            for s in room.scenarios
        ],
        default=room.settings.scenario,
    )
