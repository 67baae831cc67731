"""Text as search terms: stemmed words, and pairs of adjacent words.

In scripts written without spaces each character is a word, so the pairs are bigrams. A term is a
32-bit hash, which makes a document's terms independent of any index and cheap to store.
"""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import pairwise
from zlib import crc32

import regex
from Stemmer import Stemmer  # type: ignore[import-not-found]

from greenroom.search.languages import SMALL_TALK, STOP_WORDS, latin_language, stemmer_for_script

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_TOKEN = regex.compile(
    rf"[{_UNSPACED}]|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]{{1,40}}|[.,;:!?。、\n]", regex.V1
)
_ASCII_TOKEN = re.compile(r"[a-z0-9]{1,40}|[.,;:!?\n]")
BREAKS = frozenset(".,;:!?。、\n")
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

PAIR = 1
"""The lowest bit of a term is set where it stands for a pair of words."""


def terms_of(text: str) -> list[int]:
    tokens = tokens_of(text)
    return terms_in(tokens, latin_language(tokens))


def is_small_talk(terms: set[int]) -> bool:
    return _small_talk().issuperset(term for term in terms if not term & PAIR)


def tokens_of(text: str) -> list[str]:
    """Words and punctuation, with letter case and width folded."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return (_ASCII_TOKEN if folded.isascii() else _TOKEN).findall(folded)


@lru_cache(maxsize=20_000)
def stem(token: str, language: str | None = None) -> str:
    # A stemmer is not safe to share between threads, and one without a cache is cheap to make.
    stemmer = Stemmer(language or stemmer_for_script(token), 0)
    return str(stemmer.stemWord(_BASE_FORM.get(token, token)))


def terms_in(tokens: list[str], language: str) -> list[int]:
    words = [token for token in tokens if token not in STOP_WORDS]
    hashes = [0 if word in BREAKS else _word_term(word) for word in words]
    terms = [term for term in hashes if term]
    terms += [(a * 0x9E3779B1 + b) & 0xFFFFFFFF | PAIR for a, b in pairwise(hashes) if a and b]
    # A short text may not show its language, so its own stems come on top of the usual ones.
    if language != "english":
        own = (_word_term(word, language) for word in words if word not in BREAKS)
        usual = set(hashes)
        terms += [term for term in own if term not in usual]
    return terms


@cache
def _small_talk() -> frozenset[int]:
    return frozenset(map(_word_term, SMALL_TALK.split()))


@lru_cache(maxsize=100_000)
def _word_term(word: str, language: str | None = None) -> int:
    return (
        crc32(_ACCENTS.sub("", unicodedata.normalize("NFD", stem(word, language))).encode()) & ~PAIR
    )
