"""Text as search terms: stemmed words, and pairs of adjacent words.

In scripts written without spaces each character is a word, so the pairs are bigrams. A term is a
32-bit hash, which makes a document's terms independent of any index and cheap to store.
"""

import re
import struct
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

import regex
from Stemmer import Stemmer  # type: ignore[import-not-found]

from greenroom.search.languages import STOP_WORDS, latin_language, stemmer_for_script

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_TOKEN = regex.compile(
    rf"[{_UNSPACED}]|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]{{1,40}}|[.,;:!?。、\n]", regex.V1
)
_ASCII_TOKEN = re.compile(r"[a-z0-9]{1,40}|[.,;:!?\n]")
_BREAKS = frozenset(".,;:!?。、\n")
_ACCENTS = re.compile("[\u0300-\u036f]")

_IRREGULAR_FORMS = """ate:eat became:become began:begin begun:begin bought:buy broke:break
broken:break brought:bring built:build burnt:burn came:come caught:catch children:child chose:choose
chosen:choose drank:drink drawn:draw dreamt:dream drew:draw driven:drive drove:drive eaten:eat
fallen:fall fed:feed feet:foot fell:fall felt:feel fled:flee flew:fly forgot:forget forgotten:forget
fought:fight found:find gave:give given:give gone:go got:get grew:grow grown:grow heard:hear
held:hold hid:hide hidden:hide hung:hang kept:keep knew:know knives:knife known:know learnt:learn
led:lead lent:lend lost:lose made:make meant:mean men:man met:meet mice:mouse paid:pay ran:run
rode:ride said:say sang:sing sank:sink sat:sit saw:see seen:see sent:send shot:shoot slept:sleep
sold:sell spent:spend spoke:speak spoken:speak stole:steal stolen:steal stood:stand sung:sing
swam:swim swore:swear sworn:swear taken:take taught:teach teeth:tooth thieves:thief thought:think
threw:throw thrown:throw told:tell took:take went:go wives:wife woke:wake wolves:wolf women:woman
won:win wore:wear worn:wear written:write wrote:write"""
_BASE_FORM = dict(pair.split(":") for pair in _IRREGULAR_FORMS.split())

_TELLS_TIME = frozenset(
    """yesterday today tonight tomorrow ago last next recently week weekend month year weeks months
    years since monday tuesday wednesday thursday friday saturday sunday 昨 年 月 周""".split()  # noqa: SIM905
)
_FIRST_PERSON = frozenset(["i", "my", "me", "we", "our", "我"])
_SECOND_PERSON = frozenset(["you", "your", "你"])

PAIR = 1
"""The lowest bit of a term is set where it stands for a pair of words."""
MAX_COUNT = 15
SHAPE = ("length", "asks", "tells_time", "first_person", "second_person")
TERMS_FORMAT = b"T001"
"""Opens every encoded document. Change it whenever the same text would give other terms."""
_HEADER = struct.Struct(f"<4s{len(SHAPE)}f")
HEADER_BYTES = _HEADER.size


def terms_of(text: str) -> list[int]:
    return _terms(_tokens(text))


def encode_terms(text: str) -> bytes:
    """All that an index needs of a text: a header, the distinct terms, then their counts."""
    tokens = _tokens(text)
    counts = Counter(_terms(tokens))
    size = max(len(tokens), 1)
    header = _HEADER.pack(
        TERMS_FORMAT,
        sum(count for term, count in counts.items() if not term & PAIR),
        tokens.count("?") / max(sum(map(tokens.count, ".!?。")), 1),
        not _TELLS_TIME.isdisjoint(tokens),
        sum(token in _FIRST_PERSON for token in tokens) / size,
        sum(token in _SECOND_PERSON for token in tokens) / size,
    )
    capped = bytes(min(count, MAX_COUNT) for count in counts.values())
    return header + struct.pack(f"<{len(counts)}I", *counts) + capped


def terms_are_current(encoded: bytes) -> bool:
    """False for terms stored in another format, which must be encoded again from the text."""
    return encoded.startswith(TERMS_FORMAT)


def _tokens(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return (_ASCII_TOKEN if folded.isascii() else _TOKEN).findall(folded)


def _terms(tokens: list[str]) -> list[int]:
    words = [token for token in tokens if token not in STOP_WORDS]
    hashes = [0 if word in _BREAKS else _word_term(word) for word in words]
    terms = [term for term in hashes if term]
    terms += [(a * 0x9E3779B1 + b) & 0xFFFFFFFF | PAIR for a, b in pairwise(hashes) if a and b]
    # A short text may not show its language, so its own stems come on top of the usual ones.
    if (language := latin_language(tokens)) != "english":
        own = (_word_term(word, language) for word in words if word not in _BREAKS)
        usual = set(hashes)
        terms += [term for term in own if term not in usual]
    return terms


@lru_cache(maxsize=100_000)
def _word_term(word: str, language: str | None = None) -> int:
    # A stemmer is not safe to share between threads, and one without a cache is cheap to make.
    stem = Stemmer(language or stemmer_for_script(word), 0).stemWord(_BASE_FORM.get(word, word))
    return crc32(_ACCENTS.sub("", unicodedata.normalize("NFD", stem)).encode()) & ~PAIR
