"""An author's regression test for a book: chats, and the entries that each should fire."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from greenroom.cards.card import Card, DepthPrompt
from greenroom.cards.macros import Macros
from greenroom.errors import InvalidFile, InvalidInput
from greenroom.formats import json_text
from greenroom.formats.lorebooks.read import read_lorebook
from greenroom.slots.turn import Scene
from greenroom.worldbook.activation import activate, messages_needed
from greenroom.worldbook.book import Count, LoreSettings, ScanDepth, Trigger
from greenroom.worldbook.index import BookIndex
from greenroom.worldbook.scan import Line, Scan
from greenroom.worldbook.timers import Timers

_SHIPPED = LoreSettings()


class _Settings(BaseModel):
    """Under SillyTavern's names."""

    model_config = ConfigDict(alias_generator=lambda name: f"world_info_{name}")

    depth: ScanDepth = _SHIPPED.scan_depth
    include_names: bool = _SHIPPED.include_names
    case_sensitive: bool = _SHIPPED.case_sensitive
    match_whole_words: bool = _SHIPPED.whole_words
    recursive: bool = _SHIPPED.recursive
    max_recursion_steps: Count = _SHIPPED.max_recursion_steps
    min_activations: Count = _SHIPPED.min_activations
    min_activations_depth_max: ScanDepth = _SHIPPED.min_activations_max_depth
    use_group_scoring: bool = _SHIPPED.group_scoring
    budget: float = Field(default=_SHIPPED.budget_share * 100, ge=0, le=100)
    budget_cap: Count = _SHIPPED.budget_cap

    def ours(self) -> LoreSettings:
        return LoreSettings(
            scan_depth=self.depth,
            include_names=self.include_names,
            case_sensitive=self.case_sensitive,
            whole_words=self.match_whole_words,
            recursive=self.recursive,
            max_recursion_steps=self.max_recursion_steps,
            min_activations=self.min_activations,
            min_activations_max_depth=self.min_activations_depth_max,
            group_scoring=self.use_group_scoring,
            budget_share=self.budget / 100,
            budget_cap=self.budget_cap,
        )


class _Character(BaseModel):
    name: str = "Character"
    description: str = ""
    personality: str = ""
    scenario: str = ""
    mes_example: str = ""
    creator_notes: str = ""
    depth_prompt: str = ""
    tags: tuple[str, ...] = ()

    def card(self) -> Card:
        return Card(
            **self.model_dump(exclude={"mes_example", "depth_prompt"}),
            examples=self.mes_example,
            depth_prompt=DepthPrompt(text=self.depth_prompt) if self.depth_prompt else None,
        )


class _User(BaseModel):
    name: str = "User"
    persona: str = ""


class _Message(BaseModel):
    role: str = "user"
    name: str | None = None
    text: str
    hidden: bool = False


class _Turn(BaseModel):
    messages: list[_Message]
    trigger: Trigger = "normal"
    scene: Scene = Scene()
    expect: list[int] | None = None


class _Case(BaseModel):
    id: str | int | None = None
    settings: _Settings = _Settings()
    context_tokens: Count = 16_384
    char: _Character = _Character()
    user: _User = _User()
    entries: list[Any] | dict[str, Any]
    turns: list[_Turn]
    quirk: Any = None
    """Marks `expect` as a record of another tool's fault, which is not to be matched."""


@dataclass(frozen=True)
class Mismatch:
    turn: int
    """Counted from 1."""
    expected: list[int]
    fired: list[int]


@dataclass(frozen=True)
class CaseResult:
    id: str | int
    fired: list[list[int]]
    """The uids of each turn, in authored prompt order."""
    mismatches: list[Mismatch]
    warnings: list[str]


def check_cases(data: bytes) -> list[CaseResult]:
    """Plays the cases of a JSON Lines file. Raises `InvalidFile`, naming the line."""
    results = []
    for number, line in json_text.lines(data):
        try:
            results.append(_check(_Case.model_validate_json(line), f"line {number}"))
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "it must be one JSON object"
            raise InvalidFile(f"Line {number} is not a case: {where}: {fault['msg']}.") from None
        except InvalidInput as error:
            raise InvalidFile(f"Line {number}: {error}") from None
    if not results:
        raise InvalidFile("The file holds no cases. Write one JSON object on each line.")
    return results


def _check(case: _Case, fallback_id: str) -> CaseResult:
    case_id = fallback_id if case.id is None else case.id
    if (read := read_lorebook({"entries": case.entries}, str(case_id)[:100])) is None:
        raise InvalidFile("Its entries are not lorebook entries. Give each keys and content.")
    book, warnings = read
    books, settings, timers = {"book": BookIndex(book)}, case.settings.ours(), Timers()
    fired, mismatches = [], []
    scans = _scans(case, settings, messages_needed(books, settings))
    for number, (turn, scan) in enumerate(zip(case.turns, scans, strict=True), 1):
        activation = activate(books, scan, settings, timers)
        timers = activation.timers
        warnings += activation.warnings
        fired.append([entry.uid for entry in activation.fired])
        if turn.expect not in (None, fired[-1]) and not case.quirk:
            mismatches.append(Mismatch(number, turn.expect, fired[-1]))
    return CaseResult(case_id, fired, mismatches, list(dict.fromkeys(warnings)))


def _scans(case: _Case, settings: LoreSettings, depth: int) -> Iterator[Scan]:
    card, user = case.char.card(), case.user
    for turn in case.turns:
        kept = [message for message in turn.messages if not message.hidden]
        if turn.trigger in ("swipe", "regenerate") and kept and kept[-1].role != "user":
            kept.pop()  # The reply that is being replaced.
        lines = [
            Line(message.name or (user.name if message.role == "user" else card.name), message.text)
            for message in kept[max(len(kept) - depth, 0) :]
        ]
        seed = f"{case.id}:{len(kept)}"
        newest = {message.role: message.text for message in kept}
        macros = Macros(
            char=card.name,
            user=user.name,
            persona=user.persona,
            card=card,
            seed=seed,
            last_message=kept[-1].text if kept else "",
            last_user_message=newest.get("user", ""),
            last_char_message=newest.get("assistant", ""),
        )
        budget = settings.budget(case.context_tokens)
        yield Scan(lines, len(kept), macros, budget, turn.trigger, seed, turn.scene)
