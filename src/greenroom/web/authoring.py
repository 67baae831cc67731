"""What the story editor asks while an author types."""

import asyncio
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ValidationError

from greenroom.engine.validation import validated
from greenroom.story.check import check_story
from greenroom.story.format import Story, story_schema
from greenroom.story.grammar import CONDITIONS, EFFECTS
from greenroom.story.simulate import Pacing, simulate

router = APIRouter(prefix="/story-drafts", tags=["stories"])

_RUNS = 100


class StoryFormat(BaseModel):
    json_schema: dict[str, Any]
    conditions: dict[str, str]
    effects: dict[str, str]


class Finding(BaseModel):
    severity: str
    field: str
    message: str


class Findings(BaseModel):
    problems: list[Finding]


@router.get("/format")
async def story_format() -> StoryFormat:
    """The fields of a story, and the verbs of its conditions and effects."""
    return StoryFormat(json_schema=story_schema(), conditions=CONDITIONS, effects=EFFECTS)


@router.post("/review")
async def review(fields: dict[str, Any]) -> Findings:
    """The story check, for a draft so unfinished that its fields may be wrong too."""
    return Findings(problems=await asyncio.to_thread(_findings, fields))


@router.post("/pacing")
async def pacing(fields: dict[str, Any]) -> Pacing:
    """Plays a draft a hundred times with no model."""
    return await asyncio.to_thread(lambda: simulate(validated(Story, fields), runs=_RUNS))


def _findings(fields: dict[str, Any]) -> list[Finding]:
    try:
        problems = check_story(Story.model_validate(fields)).problems
    except ValidationError as error:
        return [
            Finding(
                severity="error",
                field=".".join(str(part) for part in fault["loc"] if part != "[key]"),
                message=f"{fault['msg'].removeprefix('Value error, ')}.",
            )
            for fault in error.errors(include_input=False)
        ]
    return [Finding.model_validate(problem, from_attributes=True) for problem in problems]
