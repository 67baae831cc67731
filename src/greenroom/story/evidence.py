"""A model's claim counts only with a quote that code finds and a second question confirms."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from greenroom.models.happened import odds_that_it_happened
from greenroom.models.sizes import is_small
from greenroom.models.tasks import Helper, Question, prompt_file
from greenroom.prompt.fitting import clip
from greenroom.search.passages import whole_sentence_spans
from greenroom.story.content import Part, Story
from greenroom.story.hedges import Hedges, stems
from greenroom.story.passage import Passage, plain

CONFIRM = Question(name="story_confirm", prompt=prompt_file(__package__, "confirm.md"))
SURE = 0.72
SURE_DESPITE_A_HEDGE = 0.9
_SURE_FOR_A_SMALL_MODEL = 1.63
_MOST_DOUBT_FOR_BARE_WORDS = 0.62
"""Less than a denial's: a bare "Yes" cannot be surer for one. Talk beside the deed is free."""

_USUAL_WINDOW = 16_384
_TOKENS_BESIDE_THE_TEXT = 2_000
_LEAST_LETTERS = 6
_CONTEXT_CHARACTERS = 500
_NOT_A_LETTER = re.compile(r"[\W_]+")
_LETTER = re.compile(r"[^\W_]")
_MOST_SENTENCES = 3
_SENTENCE_END = re.compile(r"[.!?。！？\n]")
_ARTICLE = re.compile("^(The|An?) ")


@dataclass(frozen=True, slots=True)
class Evidence:
    """Kept text, and nothing else."""

    replies: Mapping[str, str]
    """By message id, oldest first."""
    action: str = ""
    """What the player wrote before them. It is context, and proves nothing."""
    first: int = 0
    """The position in the chat where it begins."""

    async def text_for(self, helper: Helper) -> str:
        """All of it, unless that is more than the helper's window can hold."""
        text = "\n".join(map(plain, self.replies.values()))
        room = max((await helper.window() or _USUAL_WINDOW) - _TOKENS_BESIDE_THE_TEXT, 256)
        return clip(text, room)


class Quote(Part):
    """Points into a message. It holds no text, so deleting the message leaves nothing behind."""

    message: str
    start: int
    end: int
    digest: int

    def read(self, texts: Mapping[str, str]) -> str | None:
        """None once the message has gone, or reads differently there."""
        text = texts.get(self.message, "")[self.start : self.end]
        return text if _digest(text) == self.digest else None


def find_quote(quote: str, texts: Mapping[str, str]) -> Quote | None:
    """Its letters must stand in one of the texts; case, spacing and punctuation may differ."""
    wanted = letters(quote)
    if len(wanted.encode()) < _LEAST_LETTERS:
        return None
    for message, text in texts.items():
        if (at := letters(text).find(wanted)) >= 0:
            places = [letter.start() for letter in _LETTER.finditer(text)]
            return _quote(message, text, places[at], places[at + len(wanted) - 1] + 1)
    return None


def to_sentence_end(quote: Quote, texts: Mapping[str, str]) -> Quote:
    """A quote that was cut off runs on to the end of its sentence."""
    text = texts[quote.message]
    rest = _SENTENCE_END.split(text[quote.end :][:_CONTEXT_CHARACTERS])[0]
    return _quote(quote.message, text, quote.start, quote.end + len(rest))


def likely_quotes(statement: str, texts: Mapping[str, str]) -> list[Quote]:
    """One from each text, best first: the shortest run of sentences with most of its words.

    A deed is often told in other words, so a text that has none of them offers its end.
    """
    wanted, best = stems(statement), []
    for number, (message, text) in enumerate(texts.items()):
        sentences = [(a, b, stems(text[a:b]) & wanted) for a, b in whole_sentence_spans(text)]
        runs = [
            (
                len(set().union(*(own for _, _, own in sentences[first:last]))),
                start - end,
                start,
                end,
            )
            for first, (start, _, _) in enumerate(sentences)
            for last, (_, end, _) in enumerate(
                sentences[first : first + _MOST_SENTENCES], first + 1
            )
        ]
        shared, _, start, end = max(runs, default=(0, 0, 0, 0))
        if not shared:
            start, end = max(len(text) - _CONTEXT_CHARACTERS, 0), len(text)
            start = next((a for a, _, _ in sentences if a >= start), start)
        if letters(text[start:end]):
            best.append((shared, number, _quote(message, text, start, end)))
    return [quote for *_, quote in sorted(best, key=lambda one: one[:2], reverse=True)]


async def confirmed(
    helper: Helper, story: Story, statement: str, quote: Quote, texts: Mapping[str, str]
) -> bool:
    """The text around the quote is shown too: only that tells a deed from a dream of it."""
    text, player = texts[quote.message], story.player_name
    start, end = max(quote.start - _CONTEXT_CHARACTERS, 0), quote.end + _CONTEXT_CHARACTERS
    passage = Passage.cut(text, start, end)
    hedges = Hedges(player, (n for who in story.cast.values() for n in (who.name, *who.aliases)))
    if is_small(helper.model.name):
        doubt = hedges.doubt(passage, statement)
        least = _SURE_FOR_A_SMALL_MODEL + doubt.total
        bare = _SURE_FOR_A_SMALL_MODEL + _MOST_DOUBT_FOR_BARE_WORDS + doubt.beside_the_deed
        return least <= await odds_that_it_happened(
            helper, statement, passage.text, player, least=least, two_bare_yeses=bare
        )
    before, after = text[start : quote.start], text[quote.end : end]
    quoted = text[quote.start : quote.end]
    sentence = _SENTENCE_END.split(before)[-1] + quoted + _SENTENCE_END.split(after)[0]
    clause = _ARTICLE.sub(lambda article: article[0].lower(), statement.rstrip(".。"))
    yes = await helper.yes_probability(
        CONFIRM, passage=passage.text, statement=clause, player=player
    )
    hedged = hedges.seems_unreal(passage.text, statement) or hedges.looks_ahead(sentence)
    return yes >= (SURE_DESPITE_A_HEDGE if hedged else SURE)


def clipped(text: str, most: int) -> str:
    """The two ends of a text that has more characters than that."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def letters(text: str) -> str:
    # The one letter whose lower case is longer would shift every place after it.
    return _NOT_A_LETTER.sub("", text).replace("İ", "i").lower()


def _quote(message: str, text: str, start: int, end: int) -> Quote:
    return Quote(message=message, start=start, end=end, digest=_digest(text[start:end]))


def _digest(text: str) -> int:
    return zlib.crc32(text.encode())
