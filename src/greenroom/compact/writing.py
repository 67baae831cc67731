"""Asking the helper for a summary, within its window."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from greenroom.compact.cutting import opening, slices
from greenroom.compact.quoting import quote
from greenroom.compact.settings import CompactSettings
from greenroom.compact.tidying import tidy
from greenroom.errors import ContextOverflow
from greenroom.models.sizes import is_small
from greenroom.models.tasks import TextTask, prompt_file
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.budget import Budget
from greenroom.prompt.fitting import fair_shares
from greenroom.slots.play import Play
from greenroom.transcript.messages import Message

CHAPTER = TextTask(name="chapter", prompt=prompt_file(__package__, "chapter.md"), temperature=0)
ROLL_UP = TextTask(name="roll_up", prompt=prompt_file(__package__, "roll_up.md"), temperature=0)
CHAPTER_AT_ONCE = replace(CHAPTER, max_repairs=0)

_SPEECH = re.compile(r'<(passage|notes)>|[^\n:*#]{1,40}: (["“]|\*[^*\s])')
_SUMMARIES_IN_A_PROMPT = 7
_SUMMARY_TOKENS = (60, 600)
_CARD_TOKENS = 200
_INSTRUCTION_TOKENS = 300
"""The prompt file's own words, and the complaint of a repair."""
_LEAST_SOURCE_TOKENS = 150
_LEAST_SAVING = 1.5
"""A source is worth a call when it is this many times as long as a summary."""
_TOKENIZER_MARGIN = 1.15
_WORDS_PER_TOKEN = 0.65
_WORDS_PER_LINE = 14


def transcript(messages: Sequence[Message]) -> str:
    return "\n\n".join(f"{message.name}: {message.text}" for message in messages if message.text)


@dataclass(frozen=True, slots=True)
class Writer:
    """Sizes are in estimated tokens."""

    play: Play
    card: str
    length: int
    """What one summary should come to."""
    capacity: int
    """The most source that one call can take."""
    chapter: int
    """The source of a usual chapter."""
    quotes: bool

    @classmethod
    async def of(cls, play: Play, budget: Budget, settings: CompactSettings) -> Writer:
        helper = await play.helper.model.info()
        window = helper.window or budget.prompt + budget.reply
        window = int(window / (max(budget.scale, 1) * _TOKENIZER_MARGIN))
        prompt = budget.prompt / budget.scale
        least, most = _SUMMARY_TOKENS
        share = int(prompt * settings.summary_ratio / _SUMMARIES_IN_A_PROMPT)
        length = max(min(share, most, window // 16), least)
        card = opening(play.authored_text("card"), min(_CARD_TOKENS, window // 12))
        # A repair quotes the first answer, so there must be room for two.
        spare = window - 2 * _answer_tokens(length) - estimate_tokens(card) - _INSTRUCTION_TOKENS
        capacity = max(spare, _LEAST_SOURCE_TOKENS)
        chapter = min(int(prompt * settings.step_ratio), settings.chapter_tokens, capacity * 2 // 3)
        quotes = is_small(helper.name) if settings.style == "auto" else settings.style == "quoted"
        return cls(play, card, length, capacity, chapter, quotes)

    def calls_for(self, source: str) -> int:
        tokens = estimate_tokens(source)
        if tokens <= self.capacity:
            return int(tokens > self.length * _LEAST_SAVING)
        return math.ceil(tokens / self.capacity) + 1

    def tokens_per_call(self, source_tokens: int) -> int:
        return source_tokens + estimate_tokens(self.card) + _INSTRUCTION_TOKENS + self.length

    async def write(self, task: TextTask, source: str, language: str) -> str:
        """A source that is short enough is its own summary. A huge one is read in slices."""
        tokens = estimate_tokens(source)
        if not self.calls_for(source):
            return source
        if tokens > self.capacity:
            return await self._in_slices(task, source, language)
        try:
            return await self.ask(task, source, language)
        except ContextOverflow:
            if tokens < 2 * _LEAST_SOURCE_TOKENS:
                raise
            return await replace(self, capacity=tokens * 3 // 5)._in_slices(task, source, language)

    async def ask(self, task: TextTask, source: str, language: str) -> str:
        def check(text: str) -> None:
            if not any(map(str.isalnum, text)):
                raise ValueError("it held no words")
            if _SPEECH.match(text):
                raise ValueError("it was more role-play, and not a summary")
            if estimate_tokens(text) >= estimate_tokens(source):
                raise ValueError("it was no shorter than the text that it should summarise")

        words = int(min(self.length, estimate_tokens(source) / 2) * _WORDS_PER_TOKEN)
        values = {
            "source": source,
            "character": self.play.card.speaker,
            "card": self.card,
            "language": language,
            "words": words,
            "lines": max(words // _WORDS_PER_LINE, 4),
        }
        helper = self.play.helper
        if self.quotes:
            # None of its words are kept, so an answer that rambles or is cut off will do.
            request = replace(task.render(**values), max_tokens=self.length)
            hint = await helper.model.complete(request, helper.log)
            return quote(source, hint.text, self.length, from_notes=task is ROLL_UP)
        most = _answer_tokens(self.length)
        text = await helper.write(task, check=check, max_tokens=most, **values)
        return tidy(text, source, self.card)

    async def _in_slices(self, task: TextTask, source: str, language: str) -> str:
        notes = [await self.write(task, part, language) for part in slices(source, self.capacity)]
        # Each round at least halves the text, however wordy the model is.
        shares = fair_shares(list(map(estimate_tokens, notes)), estimate_tokens(source) // 2)
        return await self.write(
            ROLL_UP, "\n\n".join(map(opening, notes, shares, strict=True)), language
        )


def _answer_tokens(length: int) -> int:
    """Models overshoot, and an answer that is cut off is wasted."""
    return 2 * length + 60
