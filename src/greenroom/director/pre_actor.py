"""One short call before the reply, which gives the Actor a note."""

import asyncio
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from greenroom.director.compiler import Context, compile_context
from greenroom.director.state import MAX_TEXT
from greenroom.director.text import letters, one_line
from greenroom.errors import ModelTimeout
from greenroom.models.tasks import Task, prompt_file
from greenroom.prompt.sections import Section, Slot
from greenroom.slots.module import Module
from greenroom.slots.turn import Turn

_HEADING = "A note for this reply:"
_RECENT_MESSAGES = 6
_SHORTEST_ECHO = 30


class PreActorSettings(BaseModel):
    """A scenario's `[pre_actor]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    deadline_seconds: float = Field(default=6, gt=0, le=600)
    """Past it, the Actor goes on without a note."""
    context_tokens: int = Field(default=1_200, ge=300, le=200_000)


class Note(BaseModel):
    note: Annotated[str, Field(max_length=MAX_TEXT)]


NOTE = Task(
    name="pre_actor",
    prompt=prompt_file(__package__, "pre_actor.md"),
    output=Note,
    max_tokens=200,
    max_repairs=0,
)


class PreActorDirector(Module):
    name = "pre_actor"

    def __init__(self, settings: PreActorSettings) -> None:
        self._settings = settings

    async def set_stage(self, turn: Turn) -> None:
        if turn.kind not in ("send", "regenerate") or not turn.history:
            return
        seconds = self._settings.deadline_seconds
        try:
            async with asyncio.timeout(seconds):
                note = await self._ask(turn)
        except TimeoutError:
            raise ModelTimeout(
                f"Its note took over {seconds:g} seconds. Raise its deadline_seconds, or set "
                "GREENROOM_HELPER_MODEL to a faster model."
            ) from None
        turn.reports[self.name] = {"noted": bool(note)}
        if note:
            covers = (turn.history[-_RECENT_MESSAGES:][0].position, turn.history[-1].position)
            text = f"{_HEADING} {note}"
            turn.sections.append(Section(self.name, Slot.DIRECTION, text, covers, optional=True))

    async def _ask(self, turn: Turn) -> str:
        play, recent = turn.play, turn.history[-_RECENT_MESSAGES:]
        context = Context(
            card=play.authored_text("card"), persona=play.authored_text("persona"), messages=recent
        )
        names = (play.card.speaker, play.persona.name)

        def check(answer: Note) -> None:
            note = answer.note.strip()
            if note.startswith(("*", '"', "“", *(f"{n}{c}" for n in names for c in ":："))):
                raise ValueError("it is a line of the story, and not a note")
            spelt = letters(note)
            if len(spelt) >= _SHORTEST_ECHO and any(spelt in letters(m.text) for m in recent):
                raise ValueError("it only repeats a message")

        window = await play.helper.window()
        tokens = self._settings.context_tokens
        answer = await play.helper.run(
            NOTE,
            check=check,
            context=compile_context(context, min(tokens, window // 2) if window else tokens),
            character=names[0],
            player=names[1],
            language=play.language(recent),
        )
        return one_line(answer.note)
