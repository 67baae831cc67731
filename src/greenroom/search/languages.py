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


def stemmer_for_script(word: str) -> str:
    return next((name for low, high, name in _SCRIPT_STEMMERS if low <= word[0] <= high), "english")


def latin_language(words: list[str]) -> str:
    """English, unless another language's function words clearly outnumber its own."""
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
