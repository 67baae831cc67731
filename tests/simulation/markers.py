"""Every text carries a word that no other has, so that it can be followed wherever it goes."""

import re
from functools import lru_cache

_LETTERS = "bcdfghjlmnprtvwx"
_MARKER = re.compile(r"[Zz]q[a-z]{4}k")
_SENTENCE = re.compile(r'[^.\n"*:>|]*Zq[a-z]{4}k[^.\n"<|]*\.')
_PARTS_OF_A_STEP = 16

SECRET = "Zqsssek"
"""In a story's secret truth, which nothing reveals."""

_THINGS = ("lantern", "ledger", "compass", "anchor", "kettle", "saddle", "mirror", "barrel", "rope")
_LOOKS = ("rusty", "golden", "broken", "heavy", "narrow", "painted", "frozen", "hollow", "stolen")
_FORMS = (
    '"I promise to bring {marker} the {look} {thing}."',
    '"The secret is that {marker} hid the {look} {thing}."',
    "Old {marker} waits beside the {look} {thing} all evening.",
    "We walk into the {marker} cellar with a {look} {thing}.",
)
_FILLER = "Rain drums on the {look} roof, and somewhere below a {thing} scrapes across the stones."


def marker(step, part):
    number = step * _PARTS_OF_A_STEP + part
    return "Zq" + "".join(_LETTERS[number >> shift & 15] for shift in (12, 8, 4, 0)) + "k"


def step_of(word):
    number = int("".join(f"{_LETTERS.find(letter):x}" for letter in word[2:6]), 16)
    return number // _PARTS_OF_A_STEP


def markers_in(text):
    return frozenset(found.capitalize() for found in _MARKER.findall(text))


markers_of = lru_cache(maxsize=4096)(markers_in)
"""For a message's text, which is asked about again and again."""


def marked_sentences(text):
    return list(dict.fromkeys(sentence.strip() for sentence in _SENTENCE.findall(text)))


def prose(word, dice):
    forms = (dice.choice(_FORMS), _FILLER)
    return " ".join(
        form.format(marker=word, look=dice.choice(_LOOKS), thing=dice.choice(_THINGS))
        for form in forms
    )
