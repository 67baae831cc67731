"""Turns a workload into its Chinese twin: the same entries and mentions, in generated prose."""

import json
import random
import re
from pathlib import Path

from benchmarks.recall.roleplay import Filler

_SYLLABLES = "巴卡多艾芬加哈伊乔凯伦莫诺欧佩昆拉瑟托乌温薇雅泽"
_NAME = re.compile(r"[A-Z][a-z]{7,}")
_CHARACTERS_A_WORD = 1.6
_SENTENCES = 3_000


def rewrite(folder: Path, seed: int) -> None:
    """In place. The card stays English."""
    dice = random.Random(seed)
    filler = Filler("zh", [], dice)
    sentences = filler.sentences("user", _SENTENCES) + filler.sentences("assistant", _SENTENCES)
    [book] = _read(folder / "lorebook.json")
    entries = book["entries"].values()
    keys = [key.split()[0] for entry in entries for key in entry["key"]]
    numbers = dice.sample(range(len(_SYLLABLES) ** 4), len(keys))
    names = dict(zip(keys, map(_name, numbers), strict=True))

    def twin(text: str) -> str:
        said = [f"听说{names[name]}又出事了。" for name in _NAME.findall(text) if name in names]
        while sum(map(len, said)) < len(text.split()) * _CHARACTERS_A_WORD:
            said.append(dice.choice(sentences))
        dice.shuffle(said)
        return "".join(said)

    for entry in entries:
        entry["key"] = [names[key.split()[0]] for key in entry["key"]]
        entry["content"] = twin(entry["content"])
    _write(folder / "lorebook.json", [book])
    header, *chat = _read(folder / "chat.jsonl")
    _write(folder / "chat.jsonl", [header, *(line | {"mes": twin(line["mes"])} for line in chat)])
    turns = _read(folder / "turns.jsonl")
    _write(folder / "turns.jsonl", [{k: twin(text) for k, text in t.items()} for t in turns])


def _name(number: int) -> str:
    base = len(_SYLLABLES)
    return "".join(_SYLLABLES[number // base**place % base] for place in range(4))


def _read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def _write(path: Path, rows: list[dict]) -> None:
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
