"""Wording that a model reads past: a small one hardly tells "will" or a dream from "did"."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from greenroom.search.languages import STOP_WORDS
from greenroom.search.terms import stem, tokens_of
from greenroom.story.mentions import blanked
from greenroom.story.passage import Passage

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
_CLEAR_ECHO = 0.6
_ARTICLES = ("The", "A", "An")

# In log-odds, as fitted on the tuning cases with SmolLM2-1.7B.
_A_DREAM, _AN_ECHO_IN_A_PLAN, _ALL_TALK, _AN_ECHO_DENIED = 1.5, 2.95, 1.3, 0.65


@dataclass(frozen=True, slots=True)
class Doubt:
    """How much surer a small model must be, in log-odds, for all that it tends to read past."""

    total: float
    beside_the_deed: float
    """The part of it that is only for talk, where the narration itself tells the deed."""


class Hedges:
    """Reads past names: Will is no future tense, and 林梦 no dream."""

    def __init__(self, player: str, cast: Iterable[str]) -> None:
        self._player = player
        self._names = {form for name in (player, *cast) for form in _written_forms(name)}

    def doubt(self, passage: Passage, statement: str) -> Doubt:
        # A reply calls the player "you", so it cannot echo their name.
        about = stems(blanked(statement, [self._player]).replace("_", " "))
        statement = blanked(statement, self._names)
        echoes = [
            (len(stems(text) & about) / max(len(about), 1), blanked(text, self._names), said)
            for text, said in passage.sentences
        ]
        planned = [
            echo
            for echo, text, said in echoes
            if _NOT_YET.search(text) or (said and (_NOT_YET_IN_SPEECH.search(text) or "?" in text))
        ]
        dream = any(_is_unreal(t, statement) and not _DENIED.search(t) for _, t, _ in echoes)
        talk = sum(len(text) for text, said in passage.sentences if said)
        promises = bool(_ABOUT_THE_FUTURE.search(statement))
        of_a_deed = not promises and not _SPEECH.search(statement)
        for_talk = _ALL_TALK * talk / max(len(passage.text), 1) * of_a_deed
        clear = [(text, said) for echo, text, said in echoes if echo > _CLEAR_ECHO]
        total = (
            _A_DREAM * dream
            + _AN_ECHO_IN_A_PLAN * max(planned, default=0) * (not promises)
            + for_talk
            + _AN_ECHO_DENIED * any(_DENIED.search(text) for text, _ in clear)
        )
        return Doubt(total, for_talk * any(not said for _, said in clear))

    def looks_ahead(self, sentence: str) -> bool:
        return bool(_NOT_YET.search(blanked(sentence, self._names)))

    def seems_unreal(self, passage: str, statement: str) -> bool:
        return _is_unreal(blanked(passage, self._names), blanked(statement, self._names))


def stems(text: str) -> set[str]:
    return {stem(token) for token in tokens_of(text) if token.isalnum() and token not in STOP_WORDS}


def _is_unreal(passage: str, statement: str) -> bool:
    """A dream or a vision is near, and the statement is not about one."""
    return bool(_UNREAL.search(passage)) and not _UNREAL.search(statement)


def _written_forms(name: str) -> list[str]:
    """Those that can be told from a common word, which "will" and a lone 梦 cannot."""
    words = name.split()
    forms = [name[:1].upper() + name[1:]]
    if len(words) > 1:
        forms += [name, *(word for word in words if word.istitle() and word not in _ARTICLES)]
    return [form for form in forms if len(form) > 1]
