"""Wording that a model reads past: a small one hardly tells "will" or a dream from "did"."""

import re
from collections.abc import Iterator

from greenroom.search.languages import STOP_WORDS
from greenroom.search.passages import whole_sentence_spans
from greenroom.search.terms import stem, tokens_of

_NOT_YET = re.compile(
    r"(?i)(?<!the )(?<!last )\b(will|shall|would|might|if|unless|as soon as|gonna)\b"
    r"|\b(going|about|ready|(mean|plan|want|hope|intend|decide|resolve|prepare|promise)s?) to\b"
    r"|\b(tomorrow|tonight|next (week|month|year|spring|summer)|some ?day|one day)\b"
    r"|\b(mon|tues|wednes|thurs|fri|satur|sun)day\b|['’]ll\b|\b(I|you|we|they|s?he)['’]d\b"
    r"|将要|打算|准备|明[天早日年]|如果|要是"
)
_NOT_YET_IN_SPEECH = re.compile(
    r"(?i)\b(at (dawn|dusk|noon|midnight|sunrise|sunset|first light)|in the morning|later|soon|when"
    r"|once|until|the moment|then we|let['’]s|must|should|need to|have to)\b|[等会]"
)
_DENIED = re.compile(
    r"(?i)\b(not|never|cannot|nearly|almost|no|nobody|nothing)\b|n['’]t\b|[?？]|没有|不[会肯能]|差点"
)
_UNREAL = re.compile(
    r"(?i)\b((day)?dream|nightmare|imagin|fantas[iy]|hallucinat|deliri|pretend|pictur(es|ed|ing)\b"
    r"|(you|to) picture\b|vision|trance|mirage|illusion|reverie|wak(e|es|ing)\b|woke|awake|rehears"
    r"|puppet|simulat|once upon a time)|\b(in (his|her|your|their|my) (mind|head|sleep)"
    r"|opens? (his|her|your|their) eyes|on (the \w* ?)?stage|(can|could) (already|just) see)\b"
    r"|梦|想象|幻觉"
)
_ABOUT_THE_FUTURE = re.compile(
    r"(?i)\b(warn|promise|agree|offer|threaten|invite|swear|vow)s?\b|答应|警告|威胁|邀请"
)
_SPEECH = re.compile(
    r"(?i)\b(say|ask|refuse|order|challenge|propose|accept|tell|reveal|confess|admit|forgive)(e?s)?\b"
    r"|说|问|告诉|承认|打听|催"
)
_QUOTE_MARK = re.compile('["“”「」]')

# In log-odds, as fitted on the tuning cases with SmolLM2-1.7B.
_A_DREAM, _AN_ECHO_IN_A_PLAN, _ALL_TALK, _AN_ECHO_DENIED = 1.5, 2.95, 1.3, 0.65


def doubt(passage: str, statement: str) -> float:
    """How much surer a small model must be, for all that it tends to read past here."""
    about, parts = stems(statement), list(_parts(passage))
    echoes = [(len(stems(text) & about) / max(len(about), 1), text, said) for text, said in parts]
    planned = [
        echo
        for echo, text, said in echoes
        if looks_ahead(text) or (said and (_NOT_YET_IN_SPEECH.search(text) or "?" in text))
    ]
    talk = sum(len(text) for text, said in parts if said) / max(len(passage), 1)
    promises = bool(_ABOUT_THE_FUTURE.search(statement))
    return (
        _A_DREAM * any(seems_unreal(t, statement) and not _DENIED.search(t) for t, _ in parts)
        + _AN_ECHO_IN_A_PLAN * max(planned, default=0) * (not promises)
        + _ALL_TALK * talk * (not promises and not _SPEECH.search(statement))
        + _AN_ECHO_DENIED * any(echo > 0.6 and _DENIED.search(text) for echo, text, _ in echoes)
    )


def looks_ahead(sentence: str) -> bool:
    return bool(_NOT_YET.search(sentence))


def seems_unreal(passage: str, statement: str) -> bool:
    """A dream or a vision is near, and the statement is not about one."""
    return bool(_UNREAL.search(passage)) and not _UNREAL.search(statement)


def stems(text: str) -> set[str]:
    return {stem(token) for token in tokens_of(text) if token.isalnum() and token not in STOP_WORDS}


def _parts(passage: str) -> Iterator[tuple[str, bool]]:
    """Each sentence of speech or of narration, and whether it is speech."""
    for number, span in enumerate(_QUOTE_MARK.split(passage)):
        yield from ((span[start:end], number % 2 == 1) for start, end in whole_sentence_spans(span))
