"""All that one run may read. It is gathered beforehand, so a run touches no storage."""

from collections.abc import Sequence
from dataclasses import dataclass

from greenroom.director.compiler import Said
from greenroom.director.text import Passage


@dataclass(frozen=True, slots=True, kw_only=True)
class Material:
    character: str
    player: str
    language: str
    tokens: int
    """The budget of one call's context."""
    passages: Sequence[Passage]
    """What is new. Only this can be evidence, so the persona never becomes a fact."""
    card: str = ""
    persona: str = ""
    summary: str = ""
    recent: Sequence[Said] = ()
    removed: Sequence[str] = ()
    """In a repair: the text that is no longer part of the story."""
    repairing: bool = False

    @property
    def new_text(self) -> str:
        return "\n".join(passage.text for passage in self.passages)

    def labelled(self) -> list[str]:
        return [f"{p.speaker or f'({p.id})'}: {p.text}" for p in self.passages]
