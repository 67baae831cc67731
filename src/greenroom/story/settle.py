"""Settle event: which objectives the kept text has really brought about."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from greenroom.errors import GreenroomError
from greenroom.models.sizes import is_small
from greenroom.models.tasks import Helper, Task, prompt_file
from greenroom.story.content import Objective, Scope, Story
from greenroom.story.evidence import (
    Evidence,
    Quote,
    clipped,
    confirmed,
    find_quote,
    likely_quotes,
)
from greenroom.story.narrative import MOST_MISSES, Emotion, Narrative, PlotEvent, Settled

_MOST_JUDGED = 3
_MOST_QUOTES_TRIED = 2
_MOST_REMEMBERED = 8
_MOST_CHARACTERS_OF_AN_ACTION = 1_000
_TURNS_OF_REST = 4


class Finding(BaseModel):
    number: int
    quote: str
    verdict: Literal["happened", "not_yet", "ruled_out", "unclear"]


class Judgement(BaseModel):
    findings: list[Finding] = Field(min_length=1, max_length=_MOST_JUDGED)
    mood: Emotion


SETTLE = Task(
    name="story_settle",
    prompt=prompt_file(__package__, "settle.md"),
    output=Judgement,
    max_tokens=600,
)


@dataclass(frozen=True, slots=True)
class Verdict:
    done: dict[str, Quote]
    """The objectives that are proved."""
    ruled_out: bool = False
    """The one that was dealt can never happen now."""
    mood: Emotion | None = None


@dataclass(frozen=True, slots=True)
class Settlement:
    status: Literal["settled", "unknown", "duplicate"]
    narrative: Narrative
    """Unless it is settled, the very snapshot that was given."""
    completed: tuple[str, ...] = ()
    rebranch: tuple[Scope, ...] = ()
    """The next actions: the scopes whose direction no longer fits."""
    diagnostics: tuple[str, ...] = ()


async def settle_event(
    story: Story, narrative: Narrative, event_id: int, evidence: Evidence, helper: Helper
) -> Settlement:
    """The event is the open one, or one that awaits settlement. Any other is a duplicate."""
    events = filter(None, [*narrative.awaiting, narrative.event])
    event = next((event for event in events if event.id == event_id), None)
    if event is None:
        return Settlement("duplicate", narrative)
    open_ = narrative.objectives(story)
    if event.objective not in open_ or not evidence.replies:
        return Settlement("settled", closed(narrative, event))
    ids = [id_ for id_ in (event.objective, *event.passed_over) if id_ in open_][:_MOST_JUDGED]
    try:
        # The built-in model has no name until it has started.
        judge = _judge_narrowly if is_small((await helper.model.info()).name) else _judge
        judged = await judge({id_: open_[id_] for id_ in ids}, evidence, helper, story)
    except GreenroomError as error:
        return Settlement(
            "unknown", narrative, diagnostics=(f"A beat is not settled yet. {error}",)
        )
    if judged is None:
        return Settlement("unknown", narrative)
    return with_verdict(story, narrative, event, judged)


def with_verdict(
    story: Story, narrative: Narrative, event: PlotEvent, verdict: Verdict
) -> Settlement:
    scope = narrative.objectives(story)[event.objective].scope
    after = _counted(story, closed(narrative, event, verdict.done), event, verdict.done)
    given_up = False
    # A beat that the player walked out of at once had no fair chance.
    if event.objective not in verdict.done and (verdict.ruled_out or len(event.turns) > 1):
        after, given_up = _missed(after, event, verdict.ruled_out)
    update: dict[str, object] = {"emotion": verdict.mood or narrative.emotion}
    if event.objective in narrative.planned and all(id_ in after.done for id_ in after.planned):
        update["need_plan"] = not after.objectives(story).keys() & event.passed_over
    rebranch = (scope,) if given_up else ()
    return Settlement("settled", after.model_copy(update=update), tuple(verdict.done), rebranch)


def closed(
    narrative: Narrative, event: PlotEvent, done: dict[str, Quote] | None = None
) -> Narrative:
    """Moves the event into the record, and counts nothing for or against any objective."""
    record = Settled(id=event.id, objective=event.objective, done=done or {})
    return narrative.model_copy(
        update={
            "event": None if narrative.event == event else narrative.event,
            "awaiting": tuple(other for other in narrative.awaiting if other != event),
            "settled": (*narrative.settled, record)[-_MOST_REMEMBERED:],
        }
    )


async def _judge_narrowly(
    objectives: dict[str, Objective], evidence: Evidence, helper: Helper, story: Story
) -> Verdict | None:
    """Asked for a quote, a small model copies the statement. So code finds one to confirm."""
    id_, dealt = next(iter(objectives.items()))
    for quote in likely_quotes(dealt.outcome, evidence.replies)[:_MOST_QUOTES_TRIED]:
        if await confirmed(helper, story, dealt.outcome, quote, evidence.replies):
            return Verdict({id_: quote})
    return Verdict({})


async def _judge(
    objectives: dict[str, Objective], evidence: Evidence, helper: Helper, story: Story
) -> Verdict | None:
    """The first objective is the one that was dealt. None if the text is unclear about that."""
    ids = dict(enumerate(objectives, 1))

    def check(judgement: Judgement) -> None:
        for finding in judgement.findings:
            claimed = finding.number in ids and finding.verdict in ("happened", "ruled_out")
            if claimed and not find_quote(finding.quote, evidence.replies):
                raise ValueError('each "quote" must be copied from the passage, word for word')

    schema = Judgement.model_json_schema()
    schema["properties"]["findings"]["maxItems"] = len(ids)
    judgement = await helper.run(
        SETTLE,
        check=check,
        schema=schema,
        outcomes=[objective.outcome for objective in objectives.values()],
        action=clipped(evidence.action, _MOST_CHARACTERS_OF_AN_ACTION),
        passage=await evidence.text_for(helper),
        player=story.player_name,
    )
    findings = {ids[f.number]: f for f in reversed(judgement.findings) if f.number in ids}
    if ids[1] in findings and findings[ids[1]].verdict == "unclear":
        return None
    done, ruled_out = {}, False
    for id_, finding in reversed(findings.items()):
        quote, outcome = find_quote(finding.quote, evidence.replies), objectives[id_].outcome
        if quote and finding.verdict == "happened":
            if await confirmed(helper, story, outcome, quote, evidence.replies):
                done[id_] = quote
        elif quote and finding.verdict == "ruled_out" and id_ == ids[1]:
            statement = f"this can never happen now: {outcome}"
            ruled_out = await confirmed(helper, story, statement, quote, evidence.replies)
    return Verdict(done, ruled_out, judgement.mood)


def _counted(
    story: Story, narrative: Narrative, event: PlotEvent, done: dict[str, Quote]
) -> Narrative:
    narrative = narrative.model_copy(
        update={"done": (*narrative.done, *done), "completions": narrative.completions + len(done)}
    )
    open_, all_done = narrative.objectives(story), set(narrative.done)
    starvation = {id_: count for id_, count in narrative.starvation.items() if id_ in open_}
    starvation.pop(event.objective, None)
    starvation |= {id_: starvation.get(id_, 0) + 1 for id_ in event.passed_over if id_ in open_}
    debts = {
        id_: narrative.debts.get(id_, event.last_turn)
        for id_, objective in open_.items()
        if objective.kind == "reward" and all_done.issuperset(objective.after)
    }
    return narrative.model_copy(update={"starvation": starvation, "debts": debts})


def _missed(narrative: Narrative, event: PlotEvent, ruled_out: bool) -> tuple[Narrative, bool]:
    """An authored objective only rests, since the story may hang on it. A planned one can go."""
    id_ = event.objective
    misses = narrative.misses.get(id_, 0) + 1
    given_up = ruled_out or misses == MOST_MISSES
    if id_ in narrative.planned and given_up:
        return narrative.without([id_]), True
    rest = 0 if id_ in narrative.planned else _TURNS_OF_REST * max(misses, MOST_MISSES * ruled_out)
    return narrative.model_copy(
        update={
            "misses": narrative.misses | {id_: misses},
            "resting": narrative.resting | {id_: event.last_turn + rest},
        }
    ), given_up
