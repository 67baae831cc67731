"""Which place, person or time a sentence names, once its wording suggests such a change."""

from collections.abc import Iterable, Sequence

import regex

from greenroom.director.text import letters
from greenroom.director.wording import word_class
from greenroom.search.languages import STOP_WORDS

_PLACE = regex.compile(
    r"""\b(?P<way>into|onto|to|[Ii]nside|aboard|in|at|on|(?:gates?|doors?)\ of
    |(?:reach|enter|board)(?:e?s|ed|ing)?)
    \ (?P<found>(?:the|an?|my|his|her|their|our|your|\p{Lu}[\w']+)\b
      (?:\ (?!(?:and|with|where|to|as|at|in|on|for|by|which|that|before|after|while|without|together
        |again|just|but|from|behind|into|through|under|above|over|when|so|until|beyond|across|near
        |beside|outside|below|beneath|an?)\b)(?!(?!family|supply|assembly)\w{4,}ly\b)[\w'-]+){0,4}
      (?:\ (?:at|in)\ \p{Lu}\p{Ll}+\b(?!'))?)
    | (?P<way>[进入回到上抵达]|[身落]在)了?(?![进入回到上抵达来去])(?P<found>\p{Han}{2,10}+)""",
    regex.X,
)
_WEAK_WAYS = ("in", "at", "on")
_NOT_A_PLACE = ("furniture", "prop", "face", "limb", "way", "daytime", "date", "span", "scenery")
_A_NAME = r"(?:O'|Ma?c)?\p{Lu}\p{Ll}+"
_NAME = regex.compile(rf"\b{_A_NAME}(?:(?:(?<=\b(?:Mrs?|Ms|Dr|St))\.)?[ -]{_A_NAME}){{0,2}}")
_CHINESE_NAME = regex.compile(
    r"(?:^|[，、])(?:这时|突然|忽然)?，?(?![他她它我你])(?P<found>\p{Han}{2,4}?)"
    r"(?:突然|忽然|匆匆|便|已)?(?=[推走闯跑冲赶端抱提带拎从快大掀出])[^，]*?(?:进|入|出现|赶到|上来)"
)
_AFTER_AN_ARTICLE = regex.compile(r"\b(?:[Tt]he|[Aa]n?) (?:[\w-]+ )?\p{Lu}\p{Ll}+$")
_AN_OPENING_WORD = regex.compile(r"\w+(?:,|ing (?:the|an?|his|her|my|your)\b)|\w{6,}ly ")
_MOST_CHARACTERS_TO_A_VERB = 60
_WORD = regex.compile(r"\p{L}+")
_COMING, _GOING = ("move", "arrive"), ("move", "depart")
_BEFORE_A_DOER = regex.compile(
    r"(?:[,;]|\b(?:and|but|then|as|when|while|watch(?:es|ed)?|sees?|saw|lets?)) (?:\p{Lu}\w+\.? )?$"
)
_A_LAST_OBJECT = regex.compile(r"\w+(?:,| and\b)")
_THE_PLAYER_FIRST = regex.compile(r"(?i)(?:I|we|you)\b|[我你]")
_A_PRONOUN_FIRST = regex.compile(r"(?:Then )?(?:[Hh]e|[Ss]he)\b")
_YOU = regex.compile(r"(?i)\b(?:you|your|yours|thee|thou)\b|[你您]")
_A_PAUSE = regex.compile(r"[,，、.。!！;；:：—]")
_TIME = regex.compile(
    r"""\b(?:(?:after|for|within)\ )?(?:(?:an?|half|another|some|several|few|many|couple|of
        |\d+|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve
        |\w+teen|\w+ty(?:-\w+)?|hundred)\ )+
      (?:\w+\ )??(?:hour|day|night|week|fortnight|month|year|decade|centurie|winter|summer)s?\b
      (?:\ (?:later|on|afterwards?)\b)?
    | \b(?:hour|day|week|month|year)s\ (?:later|pass(?:ed)?|go\ by|went\ by)\b
    | \b(?:(?:by|at|on|towards?|until|after|before|past|well|nearly|almost|later?|early|that|the
        |next|following|first|second|third|\w+th)\ )*
      (?:dawn|daybreak|first\ light|sun(?:rise|set|down|up)|dusk|twilight|nightfall|(?:mid)?night
        |midday|noon|(?:mid-)?(?:morning|afternoon)|evening|spring|summer|autumn|winter
        |(?:mon|tues|wednes|thurs|fri|satur|sun)day(?:\ (?:morning|afternoon|evening|night))?
        |(?<=(?:next|following|second|third|th)\ )(?:day|week|month|year))\b
    | (?:第.天|[次翌]日|隔天|当[晚夜])(?:一早|早上|清晨|午后|晚上)?
    | [一两二三四五六七八九十百几半数]+个?多?(?:时辰|小时|星期|[天日周月年])(?:[之以过]?后|过去)
    | (?:黄昏|傍晚|午夜|黎明|入夜|天亮|深夜)(?:时分|之后)?""",
    regex.X | regex.I,
)


def place_in(text: str, people: Sequence[str]) -> str:
    """Where they end up: of two that are equally likely, the later."""
    names = {word for name in people for word in name.split()}

    def likelihood(match: regex.Match[str]) -> int:
        words = match["found"].split()
        classes = [word_class(word) for word in words]
        if "location" in classes or (words[-1].istitle() and words[-1] not in names):
            sort = 2 * (classes[-1] not in ("date", "daytime"))
        else:
            sort = -2 * (classes[-1] in _NOT_A_PLACE or words[-1] in (*names, *STOP_WORDS))
        return sort + (match["way"] not in _WEAK_WAYS)

    matches = list(_PLACE.finditer(text, overlapped=text.isascii()))
    best = max(reversed(matches), key=likelihood, default=None)
    return _to_its_noun(best["found"]) if best and likelihood(best) > 0 else ""


def newcomer_in(text: str, people: Sequence[str]) -> str:
    """The name nearest before the coming, unless it is of someone who is here already."""
    if chinese := _CHINESE_NAME.search(text):
        return "" if chinese["found"] in people else chinese["found"]
    names = {word for name in people for word in name.split()}
    verbs = [word.start() for word in _WORD.finditer(text) if word_class(word[0]) in _COMING]
    found = []
    for match in _NAME.finditer(text):
        words = [word for word in match[0].split() if word.casefold() not in STOP_WORDS]
        if not words or words[-1] in names or word_class(words[-1]) in ("date", "location"):
            continue
        if _AFTER_AN_ARTICLE.search(text, 0, match.end()) and word_class(words[0]) != "title":
            continue
        gap = min((at - match.end() for at in verbs if at > match.end()), default=len(text))
        acts = gap <= _MOST_CHARACTERS_TO_A_VERB and not _AN_OPENING_WORD.match(text)
        # Any word has a capital at the start of a sentence.
        doubtful = match.start() == 0 and len(words) == 1
        if not (doubtful and (word_class(words[0]) not in ("", "title", "kin") or not acts)):
            found.append((doubtful, gap, " ".join(words)))
    return min(found)[2] if found else ""


def leaver_in(text: str, people: Sequence[str], before: str) -> str:
    """Whoever does the going, unless that is the player, who is first among the people.

    "He" or "she" is the last one that `before` named.
    """
    verbs = [
        (word_class(w[0]) != "depart", w.start())
        for w in _WORD.finditer(text)
        if word_class(w[0]) in _GOING
    ]
    _, going = min(verbs, default=(False, len(text)))
    named = [(at, name) for at, name in _mentions(text, people) if at < going]
    doers = [
        name
        for at, name in named
        if at == 0 or (_BEFORE_A_DOER.search(text, 0, at) and not _A_LAST_OBJECT.match(text, at))
    ]
    if not doers and _A_PRONOUN_FIRST.match(text):
        doers = [name for _, name in _mentions(before, people[1:], owners=True)]
    elif not doers and not _THE_PLAYER_FIRST.match(text):
        doers = [name for _, name in named[:1]]
    return doers[-1] if doers and doers[-1] not in people[:1] else ""


def names_a_going(text: str) -> bool:
    """By a word for it, where "walks" or "steps" might as well be a coming."""
    return any(word_class(word) == "depart" for word in _WORD.findall(text))


def regarded_in(text: str, people: Sequence[str]) -> str:
    """Whom a feeling is for, if it says. With a "you", that is only one who is called by name."""
    parts = [part.strip() for part in _A_PAUSE.split(text)]
    alone = (spelling(part, people) for part in parts)
    called = [name for name in alone if name in people]
    if _YOU.search(text):
        return called[0] if called else ""
    named = [name for _, name in _mentions(text, people) if name not in called]
    strangers = [
        match[0]
        for part in parts
        for match in _NAME.finditer(part)
        if match.start() and not part.startswith("'", match.end())
        if match[0].casefold() not in STOP_WORDS and not word_class(match[0].split()[-1])
    ]
    return next(iter([*named, *strangers, *called]), "")


def spelling(name: str, known: Iterable[str]) -> str:
    """As it is already known: "Lia" is "Lia Thorne", unless there are two such."""
    known, spelt = set(known), letters(name)
    if name in known:
        return name
    same = {other for other in known if letters(other) == spelt}
    longer = {
        other
        for other in known
        if _NAME.fullmatch(other) and spelt in map(letters, _short_forms(other))
    }
    return min(same or longer) if same or len(longer) == 1 else name


def is_named(name: str, text: str) -> bool:
    return bool(_mentions(text, [name]))


def time_in(text: str) -> str:
    match = _TIME.search(text)
    return match[0] if match else ""


def _mentions(text: str, people: Sequence[str], *, owners: bool = False) -> list[tuple[int, str]]:
    """In order."""
    ending = "(?![a-z])" if owners else "(?![a-z'的])"
    return sorted(
        (match.start(), name)
        for name in people
        for word in _short_forms(name)
        for match in regex.finditer(rf"(?<![A-Za-z]){regex.escape(word)}{ending}", text)
    )


def _short_forms(name: str) -> set[str]:
    """Its last word, and its first if that is no title."""
    return {*name.split()[-1:], *(word for word in name.split()[:1] if not word_class(word))}


def _to_its_noun(phrase: str) -> str:
    """Without a verb or the like that runs on after it."""
    words = phrase.split()
    nouns = [at for at, word in enumerate(words, 1) if word_class(word) == "location"]
    if nouns and nouns[-1] < len(words) and words[nouns[-1]].endswith(("ing", "ed")):
        return " ".join(words[: nouns[-1]])
    return phrase
