"""Wording that a small model reads past: it hardly tells "will" or "did not" from "did"."""

import re

_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*[\"”’」*]*")
_NOT_YET = re.compile(
    r"(?i)\b(will|shall|would|might|if|unless|as soon as)\b"
    r"|\b(going|about|ready|means?|plans?|wants?|hopes?) to\b"
    r"|\b(tomorrow|tonight|later|next (week|month|year)|(mon|tues|wednes|thurs|fri|satur|sun)day)\b"
    r"|['’]ll\b|将要|打算|准备|明[天早日]|如果|要是"
)
_DENIED = re.compile(
    r"(?i)\b(not|never|cannot|nearly|almost)\b|n['’]t\b|[?？]|没有|不[会肯能]|差点"
)
_UNREAL = re.compile(
    r"(?i)\b(dream|daydream|nightmare|imagin|pictur(es|ed|ing)\b|vision|trance|wak(e|es|ing)\b|woke)"
    r"|\b(in (his|her|your|their) mind|opens? (his|her|your|their) eyes|on (the \w* ?)?stage)\b"
    r"|梦|想象|幻觉"
)
_SPEECH = re.compile(
    r"(?i)\b(say|ask|warn|promise|agree|offer|refuse|threaten|invite)s?\b"
    r"|说|问|答应|警告|打听|催"
)


def asserted(passage: str) -> str:
    """Without the sentences that only plan, suppose, ask or deny."""
    sentences = (sentence.strip() for sentence in _SENTENCE.findall(passage))
    return " ".join(s for s in sentences if not (looks_ahead(s) or _DENIED.search(s)))


def looks_ahead(sentence: str) -> bool:
    return bool(_NOT_YET.search(sentence))


def seems_unreal(passage: str, statement: str) -> bool:
    """A dream or a vision is near, and the statement is not about one."""
    return bool(_UNREAL.search(passage)) and not _UNREAL.search(statement)


def is_speech(statement: str) -> bool:
    """A promise, a warning or a question is made in the very words that are no deed."""
    return bool(_SPEECH.search(statement))
