"""Times lore activation as books grow, with the same hits, and under hostile regex keys.

python -m benchmarks.lore
"""

import json
from random import Random
from statistics import median
from time import perf_counter

from greenroom.cards.macros import Macros
from greenroom.worldbook.activation import activate
from greenroom.worldbook.book import Book, Entry, LoreSettings
from greenroom.worldbook.index import BookIndex
from greenroom.worldbook.scan import Line, Scan

SIZES = (500, 5_000, 50_000)
TURNS = 200
SYLLABLES = [first + vowel for first in "bdfgklmnprstvz" for vowel in "aeiou"]
FILLER = "The ferry slid past the weir while someone on the bank counted lanterns in the rain. "
HOSTILE_KEYS = {
    "backtracking": r"/(\w|\w|\W)+[<>]{{{0}}}/",
    "quadratic": r"/.*.*.*[<>]{{{0}}}/",
    "huge_to_compile": r"/((\w{{200}}){{200}}){{{0}}}/",
    "large_to_compile": r"/(\w{{40}}){{100}}[<>{0}]/",
}


def make_entries(count, key=lambda name: name):
    """Three keys and about 60 words each. The first 500 are the same for any count."""
    dice, names = Random(1), {}
    while len(names) < 3 * count:
        names["".join(dice.choices(SYLLABLES, k=5)).title()] = None
    names, dice, entries = list(names), Random(2), []
    for uid in range(count):
        own = names[3 * uid : 3 * uid + 3]
        rival = names[3 * dice.randrange(SIZES[0])] if dice.random() < 0.4 else "nobody"
        content = f"{own[0]} has an old quarrel with {rival}. {FILLER * 3}"
        entries.append(Entry(uid=uid, keys=(key(own[0]), *own[1:]), content=content))
    return entries


def make_scans(entries):
    """Two messages of about 100 words, each naming two entries."""
    dice = Random(3)

    def message(name):
        first, second = (entry.keys[1] for entry in dice.sample(entries[: SIZES[0]], 2))
        return Line(name, f"{FILLER * 3}I asked about {first} and {second}. {FILLER * 3}")

    macros = Macros("Ilse", "Tobin")
    return [Scan([message("Ilse"), message("Tobin")], 10_000, macros, 4_000) for _ in range(TURNS)]


def timed(work, *arguments):
    start = perf_counter()
    result = work(*arguments)
    return (perf_counter() - start) * 1000, result


def by_size(key):
    scans, settings = make_scans(make_entries(SIZES[0])), LoreSettings()
    built = {size: timed(BookIndex, Book(entries=make_entries(size, key))) for size in SIZES}
    turns = {size: [] for size in SIZES}
    for scan in scans:  # Sizes take turns, so that a busy moment slows them alike.
        fired = set()
        for size, (_, index) in built.items():
            took, activation = timed(activate, {"book": index}, scan, settings)
            turns[size].append(took)
            fired.add(tuple(entry.uid for entry in activation.fired))
        assert len(fired) == 1 and fired.pop(), "the sizes must have the same hits"
    return {
        "index_ms": {size: round(took, 1) for size, (took, _) in built.items()},
        "turn_ms": {size: round(median(times), 3) for size, times in turns.items()},
        "largest_to_smallest": round(median(turns[SIZES[-1]]) / median(turns[SIZES[0]]), 2),
    }


def hostile(template):
    entries = [Entry(uid=uid, keys=(template.format(uid + 1),)) for uid in range(5_000)]
    index_ms, index = timed(BookIndex, Book(entries=entries))
    scan = make_scans(make_entries(SIZES[0]))[0]
    turn_ms, _ = timed(activate, {"book": index}, scan, LoreSettings())
    return {"index_ms": round(index_ms), "turn_ms": round(turn_ms)}


def run() -> dict:
    return {
        "plain_keys": by_size(lambda name: name),
        "a_macro_key_in_each_entry": by_size(lambda name: f"{{{{char}}}} of {name}"),
        "5000_hostile_regexes": {name: hostile(key) for name, key in HOSTILE_KEYS.items()},
    }


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
