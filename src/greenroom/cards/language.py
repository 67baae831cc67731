"""Which language a card or chat is in, from its script and its commonest words."""

import re
from collections import Counter

_SAMPLE_CHARACTERS = 4_000
_NOT_PROSE = re.compile(r"\{\{[^{}]*+\}\}|<[^<>]{0,200}+>|https?://\S++")
_WORD = re.compile(r"[^\W\d_]+")

_LATIN = "a-zß-ÿĀ-ɏḀ-ỿ"
_KANA = "ぁ-ゖァ-ヺ"
_HAN = "一-鿿㐀-䶿"
# Each script's usual language, its letters, and how many Latin letters one of them is worth.
_SCRIPTS = {
    language: (re.compile(f"[{letters}]"), weight)
    for language, letters, weight in (
        ("en", _LATIN, 1),
        ("zh", _HAN + _KANA, 3),
        ("ko", "가-힣", 3),
        ("ru", "Ѐ-ӿ", 1),
        ("el", "ά-ώ", 1),
        ("he", "\u05d0-\u05ea", 1),
        ("ar", "\u0620-\u06d3", 1),
        ("hi", "\u0900-\u097f", 1),
        ("bn", "\u0980-\u09ff", 1),
        ("ta", "\u0b80-\u0bff", 1),
        ("th", "\u0e00-\u0e7f", 1),
        ("ka", "\u10d0-\u10ff", 1),
        ("hy", "\u0561-\u0587", 1),
    )
}
# Languages that share a script with a commoner one: their own letters, and the least share.
_RELATIVES = {
    "zh": (("ja", re.compile(f"[{_KANA}]"), 0.15),),
    "ru": (("uk", re.compile("[іїєґ]"), 0.02), ("sr", re.compile("[ђћљњџј]"), 0.01)),
    "ar": (
        ("ur", re.compile("[\u0679\u0688\u0691\u06ba\u06d2]"), 0.02),
        ("fa", re.compile("[\u067e\u0686\u0698\u06af\u06a9\u06cc]"), 0.03),
    ),
}
_COMMON_WORDS = {
    language: frozenset(words.split())
    for language, words in {
        "en": "the and of to is in a i you she he her his with that it was for are not has my your",
        "es": "el la los las de que y a en un una es con por su se no del para pero muy ella tu yo",
        "fr": "le la les de des du et un une est que qui dans pour pas elle il je tu vous avec en",
        "de": "der die das und ist nicht ein eine sie er ich du mit den zu von auf dem sich in was",
        "it": "il la di che e è un una non per con gli della sono lei del le si in ma ha nel a i",
        "pt": "o a os as de que e é um uma não do da em com para ela ele você seu sua no na se por",
        "nl": "de het een en van is niet dat ik je zij hij met op voor zijn haar maar ze in was",
        "pl": "i w nie się na jest że z do to jak ale jej jego jako przez tak po od czy ma",
        "cs": "a se na je že v s z to ale jako jsem není její jeho pro když do má který která",
        "tr": "bir ve bu için ile çok ama değil gibi ben sen o da de daha her onun olarak var",
        "vi": "và của là không có một những được người cô anh tôi bạn trong với này cho đã ấy",
        "id": "yang dan di dengan tidak ini itu dia untuk adalah dari kamu aku saya akan ke pada",
        "sv": "och att är det som en ett på inte jag hon han med för har av till du i den",
        "da": "og at er det som en et på ikke jeg hun han med for har af til du i den mig hvad",
        "no": "og å er det som en et på ikke jeg hun han med for har av til du i den meg hva",
        "fi": "ja on ei hän että se oli mutta kun hänen ovat minä sinä joka kanssa myös niin",
        "ro": "și în este de la cu nu un o că pe care din pentru ea el să mai sunt",
        "hu": "a az és hogy nem egy van is de meg ő csak már vagy volt mint nagyon én",
    }.items()
}
_NAMES = {
    "ar": "Arabic", "bn": "Bengali", "cs": "Czech", "da": "Danish", "de": "German",
    "el": "Greek", "en": "English", "es": "Spanish", "fa": "Persian", "fi": "Finnish",
    "fr": "French", "he": "Hebrew", "hi": "Hindi", "hu": "Hungarian", "hy": "Armenian",
    "id": "Indonesian", "it": "Italian", "ja": "Japanese", "ka": "Georgian", "ko": "Korean",
    "nl": "Dutch", "no": "Norwegian", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian",
    "ru": "Russian", "sr": "Serbian", "sv": "Swedish", "ta": "Tamil", "th": "Thai",
    "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu", "vi": "Vietnamese", "zh": "Chinese",
}  # fmt: skip


def detect_language(text: str) -> str | None:
    """The ISO 639-1 code of the text's main language, or None where it is too short to tell."""
    sample = _NOT_PROSE.sub(" ", text[:_SAMPLE_CHARACTERS]).lower()
    if sample.isascii():
        return _by_common_words(sample)
    letters = {language: len(script.findall(sample)) for language, (script, _) in _SCRIPTS.items()}
    usual = max(letters, key=lambda language: letters[language] * _SCRIPTS[language][1])
    if usual == "en":
        return _by_common_words(sample)
    for language, own_letters, least_share in _RELATIVES.get(usual, ()):
        if len(own_letters.findall(sample)) >= least_share * letters[usual]:
            return language
    return usual


def language_name(code: str) -> str:
    """The language's English name, or the code itself where it is not one that is detected."""
    return _NAMES.get(code.lower(), code)


def _by_common_words(sample: str) -> str | None:
    counts = Counter(_WORD.findall(sample))
    found = {language: common & counts.keys() for language, common in _COMMON_WORDS.items()}
    # Capping each word keeps one repeated name, such as "Del" or "Die", from deciding.
    scores = {name: sum(min(counts[word], 5) for word in words) for name, words in found.items()}
    best, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    return best if len(found[best]) >= 2 and scores[best] > scores[second] else None
