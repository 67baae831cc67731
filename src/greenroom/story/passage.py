"""A stretch of a reply as a helper reads it, with speech told from narration."""

import re
from dataclasses import dataclass

from greenroom.search.passages import whole_sentence_spans

# A long speech opens each of its paragraphs with a mark, and closes only the last.
_SPEECH = re.compile(r'["“「](.*?)(?:["“”「」]|(?=\n[ *]*["“「])|\Z)', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    sentences: tuple[tuple[str, bool], ...]
    """Each with whether it is speech."""

    @classmethod
    def cut(cls, message: str, start: int, end: int) -> Passage:
        """Speech is found in the whole message, since the cut may fall inside it."""
        runs, at = [], 0
        for speech in _SPEECH.finditer(message):
            runs += [(at, speech.start(), False), (*speech.span(1), True)]
            at = speech.end()
        runs.append((at, len(message), False))
        kept = [(plain(message[max(a, start) : min(b, end)]), said) for a, b, said in runs]
        sentences = ((run[a:b], said) for run, said in kept for a, b in whole_sentence_spans(run))
        return cls(plain(message[start:end]), tuple(sentences))


def plain(text: str) -> str:
    return " ".join(text.replace("*", "").split())
