"""Function words, and the little that search needs to know about a text's language."""

import re
from collections import Counter

_FUNCTION_WORDS = {
    "english": """a about after again all also am an and any are as at be because been before being
    both but by can could d did didn do does doesn doing don during each for from had has have
    having he her here hers herself him himself his how i if in into is isn it its just ll m may me
    might more most my myself no nor not of off on once only or other our ours out over re s she
    should so some such t than that the their theirs them then there these they this those through
    to too until up us ve very was wasn we were what when where which while who whom whose why will
    with would you your yours yourself""",
    "spanish": """al como con cuando de del el ella en es esta está la las le lo los me mi muy no
    para pero por que qué se si su sus te tu un una y yo""",
    "french": """au avec ce dans de des du elle en est et il j je l la le les ma mais me mon ne nous
    pas pour qu que qui se sous sur ta te ton tu un une vous à""",
    "german": """aber auch auf das dem den der die du ein eine einen er es für habe ich im in ist
    mein mich mir mit nicht sich sie und unter von was wir wo zu""",
    "portuguese": """a ao com da de do dos ela ele em eu mas me meu minha na no não o os para por
    que se um uma você é""",
    "italian": """a che ci con del della di e gli ha ho il in io la le lo ma mi mio nel non per si
    sono ti un una è""",
    "dutch": """dat de een en er heb het hij ik in is je maar met mijn naar niet op te van voor wat
    ze zijn""",
}
_WORDS_OF = {language: frozenset(words.split()) for language, words in _FUNCTION_WORDS.items()}
_NOT_ENGLISH = frozenset[str]().union(*_WORDS_OF.values()) - _WORDS_OF["english"]
_SCRIPT_STEMMERS = (
    ("\u0370", "\u03ff", "greek"),
    ("\u0400", "\u04ff", "russian"),
    ("\u0530", "\u058f", "armenian"),
    ("\u0600", "\u06ff", "arabic"),
    ("\u0900", "\u097f", "hindi"),
    ("\u0b80", "\u0bff", "tamil"),
)
_LETTERS = re.compile(r"[^\W\d_]+")

STOP_WORDS = _WORDS_OF["english"] | frozenset("的了着是在我你他她它们这那就也都和吗呢吧啊呀个")
SMALL_TALK = """
afternoon agree ah alright always amazing anyway appreciate ask awesome away back blink blush
bye chuckle close come continue cool course day enough even evening fair feel fine follow frown
get giggle glad glance go good goodbye great grin guess ha haha happen hear hello hey hi hmm huh
idea keep kind know laugh lean let like little lol look lot maybe mean mm moment morning much
need never next nice night nod now oh ok okay pause perhaps please quietly really reply right
say see shrug sigh sit slightly slowly smile smirk softly something sorry sound stand still sure
talk tell thank thing think time today tomorrow turn uh um wait want watch well whisper wow yeah
yep yes
好 嗯 哦 噢 唔 哈 嘿 哇 唉 啦 嘛 呗 对 不 没 有 行 可 以 很 太 真 挺 还 再 又 才 那 么 什 怎
样 为 何 谁 咱 点 头 笑 叹 口 气 看 听 说 想 等 走 来 去 起 坐 下 上 一 声 谢 抱 歉 早 晚 安
见 明 天 现 继 续 接 然 后 觉 得 知 道 许 错 意 思 事 耸 肩 跟 默 轻 地 会 能 要"""
"""Greetings, gestures and the like. A sentence of these alone refers to nothing."""


def stemmer_for_script(word: str) -> str:
    return next((name for low, high, name in _SCRIPT_STEMMERS if low <= word[0] <= high), "english")


def latin_language(words: list[str]) -> str:
    """English, unless another language's function words clearly outnumber its own."""
    if _NOT_ENGLISH.isdisjoint(words):
        return "english"
    counts = Counter(words)
    votes = {
        name: sum(counts[word] for word in known & counts.keys())
        for name, known in _WORDS_OF.items()
    }
    votes["english"] += 1
    return max(votes, key=votes.__getitem__)


def is_english(text: str) -> bool:
    """A few ASCII words that show no language count as English: they may be a name or a keyword."""
    words = _LETTERS.findall(text.lower())
    # An unspaced run is many words, and bytes weigh it accordingly.
    foreign = sum(len(word.encode()) for word in words if not word.isascii())
    if not words or foreign > 0.35 * sum(len(word.encode()) for word in words):
        return False
    if len(words) >= 10 and sum(word in _WORDS_OF["english"] for word in words) < len(words) / 10:
        return False
    return latin_language(words) == "english"
