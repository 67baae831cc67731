"""One run of the director: gather, plan, update, validate and commit."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from greenroom.director import changes, questions, stored
from greenroom.director.allowance import Allowance, Answers
from greenroom.director.compiler import RECENT_MESSAGES
from greenroom.director.draft import Draft
from greenroom.director.experts import total_usage
from greenroom.director.material import Material
from greenroom.director.parts import clipped, in_parts
from greenroom.director.planner import Consultation, Planner
from greenroom.director.repair import Damage, assess
from greenroom.director.settings import DirectorSettings
from greenroom.director.state import MAX_NAME, SETTING, SUMMARY, Entry, State, validate
from greenroom.director.stored import Reading, Reason, RecordStore, Run, Stored
from greenroom.director.stores import commit
from greenroom.director.text import Passage
from greenroom.director.view import View
from greenroom.director.waking import Wake, count_turns, passage
from greenroom.errors import BadModelOutput, Conflict
from greenroom.models.sizes import is_small
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.sections import Slot, Template
from greenroom.slots.play import Play
from greenroom.store.path import PathMoved
from greenroom.transcript.ids import new_id
from greenroom.transcript.messages import Message

SummaryReader = Callable[[Play], Awaitable[str]]

_MOST_QUESTIONS: dict[Reason, int] = {"seed": 4, "summary": 2, "repair": 3}
_LEAST_TOKENS = 300
_REPAIRED_BY_CODE = (
    "The helper could not mend the state after an edit, so every note that may have rested on the "
    "old text was taken out."
)


class DirectorRun:
    def __init__(
        self,
        play: Play,
        settings: DirectorSettings,
        reading: Reading,
        summary: SummaryReader | None,
        answers: Answers,
    ) -> None:
        self._play, self._settings, self._reading, self._summary = play, settings, reading, summary
        self._helper = Allowance(play.helper, settings, answers)
        self._notes: list[str] = []
        self._method = "none"
        self._is_retry = stored.KIND in play.chat.failures

    async def advance(self, wake: Wake) -> None:
        """Reads on from the last record, as far as one call's budget goes."""
        before, view = self._reading.stored, self._reading.view
        tokens = await self._tokens()
        seeding = wake.reason == "seed"
        unread = _newest(wake.unread, tokens // 2) if seeding else _oldest(wake.unread, tokens // 2)
        anchor = unread[-1] if unread else await self._anchor()
        material = await self._material(anchor, [*self._setting(), *map(passage, unread)])
        skips = seeding and await self._skips_any(unread[0])
        if wake.planned or skips or wake.reason == "summary":
            summary = await self._summary(self._play.up_to(anchor)) if self._summary else ""
            material = replace(material, summary=summary)
        if material.summary and not wake.planned:
            told = Passage(SUMMARY, -1, "", material.summary)
            material = replace(material, passages=[told, *material.passages])

        heard = before.run.consultations if before.run else ()
        advice: list[str] = []
        if wake.planned:
            view = view.of(view.state.model_copy(update={"direction": ""}))
            heard = tuple(await self._plan(material, view))
            advice = [f"{one.expert}: {one.advice}" for one in heard if one.advice]
        state = await self._update(wake.reason, material, view, advice=advice)
        waits = (skips or before.awaits_summary) and not (material.summary and not wake.planned)
        after = Stored(
            state=state,
            run=self._run(wake.reason, heard),
            unplanned_turns=(before.unplanned_turns + count_turns(unread)) * (wake.reason == "cue"),
            stopped_short=not seeding and len(unread) < len(wake.unread),
            steering_seen=tuple(item["id"] for item in view.active_steering),
            awaits_summary=waits and self._summary is not None,
        )
        await self._commit(anchor, after, view.state)

    async def repair(self, damage: Damage) -> None:
        """The advice and the direction cite no evidence, so they do not outlive any edit."""
        anchor = await self._anchor()
        state = self._as_mended(damage.state)
        if damage.needs_model:
            material = await self._material(anchor, damage.added)
            material = replace(material, removed=damage.removed, repairing=True)
            view = self._reading.view.of(state)
            try:
                state = await self._update("repair", material, view, lost=damage.lost)
            except BadModelOutput:
                # Or one passage that the helper cannot mend would withhold the state for good.
                if not self._is_retry:
                    raise
                state = self._as_mended(damage.beyond_doubt)
                self._helper.faults.append(_REPAIRED_BY_CODE)
        values = {"state": state, "run": self._run("repair", ())}
        after = self._reading.stored.model_copy(update=values)
        await self._commit(anchor, after, damage.state, repairing=True)
        await self._spare_the_one_before(anchor, damage.state, state)

    def _as_mended(self, state: State) -> State:
        """What was restored may overfill a list, and must not part the scene from its pin."""
        view = self._reading.view
        if view.scene.get("pinned"):
            scene = state.scene.model_copy(update={"id": view.state.scene.id})
            state = state.model_copy(update={"scene": scene})
        draft = Draft(view.of(state))
        draft.direct("")
        return draft.candidate(state)

    async def _spare_the_one_before(self, anchor: Message, before: State, after: State) -> None:
        """A delete purges unrepaired records, and a swipe would then have none to fall back on."""
        play = self._play
        parent = await play.read(lambda path: path.recent(limit=1, last=anchor.position - 1))
        earlier = await stored.read(play.up_to(parent[0] if parent else None), 1)
        record = earlier.record
        if record is None or all(change.new is not None for change in record.changes):
            return
        damage = assess(earlier.stored.state, record.changes, {}, leads=stored.leads(play))
        draft = Draft(View(damage.state))
        for id_ in {e.id for e in before.entries()} - {e.id for e in after.entries()}:
            draft.forget(id_)
        draft.direct("")
        mended = earlier.stored.model_copy(update={"state": draft.state, "run": None})
        await play.save(replace(record, id=new_id(), data=mended.as_json(), replaces=record.id))

    async def _plan(self, material: Material, view: View) -> list[Consultation]:
        settings = self._settings
        heeded = await self._choose_method() == "changes" or settings.plan_with_questions
        if not (heeded and settings.experts and settings.max_experts):
            return []
        if self._is_retry:
            # A planner that always fails must not keep the state from ever being updated.
            self._helper.faults.append("The run before had failed, so this one asked no expert.")
            return []
        return await Planner(self._helper, settings, material, view).run()

    async def _update(
        self,
        reason: Reason,
        material: Material,
        view: View,
        advice: Sequence[str] = (),
        lost: Sequence[Entry] = (),
    ) -> State:
        if await self._choose_method() == "changes":
            # What comes before a seed is passed over anyway, and its price was quoted as one call.
            parts = [clipped(material)] if reason in ("seed", "summary") else in_parts(material)
            state, self._notes = await changes.update(self._helper, parts, view, advice, lost)
        else:
            most = _MOST_QUESTIONS.get(reason)
            state, self._notes = await questions.update(self._helper, material, view, lost, most)
        return state

    async def _commit(
        self, anchor: Message, after: Stored, before: State, *, repairing: bool = False
    ) -> None:
        # The player may have corrected something while the model was at work.
        now = await stored.read(self._play, self._settings.steering_turns)
        protected = now.view.protected | self._reading.view.protected
        try:
            validate(after.state, before, protected, repairing=repairing)
        except ValueError as error:
            raise Conflict(f"The director's update was dropped: {error}.") from None
        store = RecordStore(self._play, anchor, self._reading.current_at(anchor.position))
        await commit(store, after.as_json(), store.revision, self._settings.write_tries)

    async def _choose_method(self) -> str:
        self._method = self._settings.method
        if self._method == "auto":
            small = is_small((await self._helper.model.info()).name)
            self._method = "questions" if small else "changes"
        return self._method

    async def _tokens(self) -> int:
        window = await self._helper.window()
        most = self._settings.context_tokens
        return max(min(most, window * 2 // 5), _LEAST_TOKENS) if window else most

    async def _anchor(self) -> Message:
        record = self._reading.record
        found = await self._play.read(lambda path: path.by_ids([record.anchor] if record else []))
        if not found:
            raise PathMoved("The reply that the director's state hangs on is no longer kept.")
        return next(iter(found.values()))

    async def _skips_any(self, first_read: Message) -> bool:
        record, last = self._reading.record, first_read.position - 1
        first = record.last + 1 if record else 0
        return bool(await self._play.read(lambda path: path.messages(first, last, limit=1)))

    def _setting(self) -> list[Passage]:
        """The card's opening situation is evidence once, and only for a chat that is young."""
        play = self._play
        if play.borrowed:  # Its player reads the state, and may not read the card.
            return []
        if self._reading.record or (play.tip and play.tip.position > 2 * RECENT_MESSAGES):
            return []
        setting = Template("card", Slot.CHARACTER, (play.card.scenario,))
        text = setting.render(play.macros(play.chat.created)).text
        return [Passage(SETTING, -2, "", text)] if text else []

    async def _material(self, anchor: Message, passages: Sequence[Passage]) -> Material:
        play = self._play
        recent = await play.read(lambda p: p.recent(limit=RECENT_MESSAGES, last=anchor.position))
        return Material(
            character=play.card.speaker[:MAX_NAME],
            player=play.persona.name[:MAX_NAME],
            language=play.language(recent),
            tokens=await self._tokens(),
            passages=passages,
            card=play.authored_text("card"),
            persona=play.authored_text("persona"),
            recent=recent,
        )

    def _run(self, reason: Reason, heard: tuple[Consultation, ...]) -> Run:
        usage = total_usage(self._helper.calls)
        return Run(
            reason=reason,
            method=self._method,
            consultations=heard,
            calls=len(self._helper.calls),
            tokens=usage.input_tokens + usage.output_tokens,
            faults=tuple(self._helper.faults),
            notes=tuple(self._notes),
        )


def _oldest(messages: Sequence[Message], tokens: int) -> Sequence[Message]:
    """As many whole turns as fit, and at least one."""
    end = 0
    for index, message in enumerate(messages, 1):
        tokens -= estimate_tokens(message.text)
        if tokens < 0 and count_turns(messages[:end]):
            break
        end = index if message.role == "assistant" else end
    return messages[:end]


def _newest(messages: Sequence[Message], tokens: int) -> Sequence[Message]:
    start = len(messages)
    while start and (tokens := tokens - estimate_tokens(messages[start - 1].text)) >= 0:
        start -= 1
    return messages[min(start, max(len(messages) - 2, 0)) :]
