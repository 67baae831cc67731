"""Fitting texts into a number of tokens."""

from collections.abc import Sequence

from greenroom.models.tokens import estimate_tokens


def clip(text: str, tokens: int) -> str:
    """Cuts the middle out, since a message's point is most often at one of its ends."""
    keep = len(text)
    clipped = text
    while keep and (size := estimate_tokens(clipped)) > tokens:
        keep = max(min(keep * tokens // size, keep - 2), 0)
        clipped = f"{text[: keep // 2]} … {text[len(text) - keep // 2 :]}" if keep else ""
    return clipped


def fair_shares(sizes: Sequence[int], tokens: int) -> list[int]:
    """Small ones get all that they need, and the large ones split the rest evenly."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], max(tokens, 0) // (len(sizes) - done))
        tokens -= shares[index]
    return shares


def fit(texts: Sequence[str], tokens: int) -> list[str]:
    """All of the texts within `tokens` together. The longest give way first."""
    allowed = fair_shares([estimate_tokens(text) for text in texts], tokens)
    return [clip(text, share) for text, share in zip(texts, allowed, strict=True)]
