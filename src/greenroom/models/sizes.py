"""Telling a small model by its name, so that it can be asked narrower questions."""

import re

_PARAMETERS = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])", re.IGNORECASE)
_SMALL_BILLIONS = 2.5


def is_small(model: str) -> bool:
    """A model whose name gives no size is taken to be capable."""
    sizes = [float(n) / (1000 if unit in "mM" else 1) for n, unit in _PARAMETERS.findall(model)]
    # "1M" is a window, and the largest is the whole of a mixture of experts.
    return 0.05 < max(sizes, default=0) < _SMALL_BILLIONS
