"""What a chat's vectors have in common, which says nothing about any one of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from greenroom.search.arrays import Floats, unit

_SMOOTHING = 1.5
"""A topic must come up about this often in the sample to be discounted by half."""


@dataclass(frozen=True)
class Background:
    mean: Floats
    topics: Floats
    """Rows that span the directions in which the chat varies most, each at most of unit length."""

    @classmethod
    def of(cls, sample: Floats) -> Self:
        mean = sample.mean(axis=0)
        centred = sample - mean
        # The inverse covariance by Woodbury's identity, whose cost does not grow with dimensions.
        products = centred @ centred.T
        ridge = _SMOOTHING * products.max() + 1e-3
        root = np.linalg.cholesky(products + ridge * np.eye(len(sample)))
        return cls(mean, np.linalg.solve(root, centred).astype(np.float32))

    def discount(self, vectors: Floats) -> Floats:
        """Unit vectors in which what the chat always talks about counts for little."""
        centred = vectors - self.mean
        return unit(centred - centred @ self.topics.T @ self.topics)
