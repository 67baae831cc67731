"""The server's models and scenarios."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from greenroom.server.dependencies import AnyRoom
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
async def status(request: Request, room: AnyRoom) -> ModelStatus:
    """The Actor's model, and how far the built-in one has come with starting."""
    readiness: Readiness = request.app.state.readiness
    found = await readiness.status()
    if room.is_owner:
        return found
    # The details name the provider's address and folders of this machine.
    problem = found.problem and "The model is not answering. Tell whoever runs this server."
    return found.model_copy(update={"problem": problem, "builtin": None})


@router.get("/scenarios")
async def scenarios(room: AnyRoom) -> ScenarioList:
    return ScenarioList(
        scenarios=[
            ScenarioOut(name=s.name, description=s.description, modules=[m.name for m in s.modules])
            for s in room.scenarios
        ],
        default=room.settings.scenario,
    )
