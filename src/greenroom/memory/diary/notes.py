"""Asking the helper for an entry's notes, and keeping those that the story bears out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from pydantic import BaseModel

from greenroom.memory.diary.plan import Plan
from greenroom.memory.words import is_supported, reading_room, script, words
from greenroom.models.tasks import Task, prompt_file
from greenroom.models.tokens import estimate_tokens
from greenroom.search.passages import sentence_spans
from greenroom.slots.play import Play
from greenroom.transcript.messages import Message

TOKENS_A_ROUND = 550
_MOST_NOTES = 12
_ENTRY_TOKENS = 200
_QUOTE_TOKENS = 32
_MESSAGES_BEHIND_A_NOTE = 3
# Outside a quotation, such a note no longer says whom it is about.
_SAYS_I = re.compile(r'[^"“「:：]*?(?:\b(?:I|[Mm]y|me)\b|我)')


class Notes(BaseModel):
    """Narrow questions: asked for a plain list, a small model copies the opening lines."""

    promised: str
    revealed: str
    changed: str

    def sentences(self) -> list[str]:
        """Each answer's first sentence before any second one, since the last may not fit."""
        texts = (" ".join(text.split()) for text in self.model_dump().values())
        answers = [[text[start:end] for start, end in sentence_spans(text)] for text in texts]
        return list(dict.fromkeys(filter(None, chain(*zip_longest(*answers)))))


WRITE_DIARY = Task(
    name="diary",
    prompt=prompt_file("greenroom.memory", "diary.md"),
    output=Notes,
    max_tokens=500,
    max_repairs=0,  # A repair would send the whole stretch again. The next turn retries.
    temperature=0.2,
)


async def take_notes(play: Play, plan: Plan, *, quoting: bool) -> list[str]:
    room = reading_room(TOKENS_A_ROUND * max(plan.rounds, 2), await play.helper.window())
    lines = script(plan.covers, room)

    def entry(answer: Notes) -> list[str]:
        notes = answer.sentences()[:_MOST_NOTES]
        own = [] if quoting else _within_an_entry(borne_out(notes, lines))
        # Notes that cannot be believed may still point at what mattered.
        return own or _within_an_entry(quotes(notes, plan.covers))

    def check(answer: Notes) -> None:
        if answer.sentences() and not entry(answer):
            raise ValueError("none of its notes is borne out by the story")

    language = play.language(plan.covers)
    return entry(await play.helper.run(WRITE_DIARY, check=check, lines=lines, language=language))


def borne_out(notes: Sequence[str], lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each with its place. A note must rest on one place, not on words from all over."""
    of_line = [words(line) for line in lines]
    story = set().union(*of_line)
    places = [
        set().union(*of_line[at : at + _MESSAGES_BEHIND_A_NOTE]) for at in range(len(of_line))
    ]
    for note in notes:
        own = words(note)
        at = max(range(len(places)), key=lambda at: (len(own & places[at]), len(own & of_line[at])))
        if is_supported(note, places[at], story) and not _SAYS_I.match(note):
            yield at, note


def quotes(notes: Sequence[str], messages: Sequence[Message]) -> Iterator[tuple[int, str]]:
    """The sentences that the notes point at. A small model finds the place, and swaps the roles."""
    sentences = [(m, m.text[a:b].strip()) for m in messages for a, b in sentence_spans(m.text)]
    names = words(" ".join(message.name for message in messages))
    held = [words(text) - names for _, text in sentences]
    holders = Counter(chain(*held))
    used: set[int] = set()
    for note in notes:
        own = words(note)
        scores = [sum(1 / holders[word] for word in own & each) for each in held]
        if not any(scores) or (best := scores.index(max(scores))) in used:
            continue
        message, run = sentences[best][0], [best]
        for near in (best - 1, best + 1):
            if near not in used and 0 <= near < len(sentences) and sentences[near][0] is message:
                wider = sorted([*run, near])
                if sum(estimate_tokens(sentences[at][1]) for at in wider) <= _QUOTE_TOKENS:
                    run = wider
        used.update(run)
        yield best, f"{message.name}: {' '.join(sentences[at][1] for at in run)}"


def _within_an_entry(placed: Iterator[tuple[int, str]]) -> list[str]:
    kept, room = [], _ENTRY_TOKENS
    for at, note in placed:
        if estimate_tokens(note) <= room:
            room -= estimate_tokens(note)
            kept.append((at, note))
    return [note for _, note in sorted(kept, key=lambda pair: pair[0])]
