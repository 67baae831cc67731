"""Cutting new text into what one update can read."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from greenroom.director.material import Material
from greenroom.director.text import Passage, lines, marked
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.fitting import fit
from greenroom.search.passages import sentence_spans


def in_parts(material: Material) -> list[Material]:
    """All of it, in order, cut between sentences."""
    most = _room(material)
    parts: list[list[Passage]] = [[]]
    used = 0
    for piece in (piece for passage in material.passages for piece in _pieces(passage, most)):
        size = estimate_tokens(piece.text) + 1
        if used + size > most and parts[-1]:
            parts.append([])
            used = 0
        parts[-1].append(piece)
        used += size
    return [replace(material, passages=list(_rejoined(part))) for part in parts]


def clipped(material: Material) -> Material:
    """One part, for which the longest passages lose their middles."""
    texts = fit([passage.text for passage in material.passages], _room(material))
    passages = [replace(p, text=text) for p, text in zip(material.passages, texts, strict=True)]
    return replace(material, passages=passages)


def _room(material: Material) -> int:
    return material.tokens * 2 // 3


def _pieces(passage: Passage, most: int) -> Iterator[Passage]:
    if estimate_tokens(passage.text) <= most:
        yield passage
        return
    for line in lines(passage):
        texts = [line.text]
        if estimate_tokens(line.text) > most:
            texts = [line.text[start:end] for start, end in sentence_spans(line.text)]
        yield from (replace(passage, text=marked(replace(line, text=text))) for text in texts)


def _rejoined(pieces: list[Passage]) -> Iterator[Passage]:
    for _, group in groupby(pieces, key=lambda piece: piece.id):
        own = list(group)
        yield replace(own[0], text="\n".join(piece.text for piece in own))
