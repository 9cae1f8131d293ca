"""Principal components, scaled to suit Gaussian units of variance 1."""

from typing import NamedTuple, Self

import numpy as np

from wrbmlib.base import State

SAMPLE = 60_000
"""Rows that suffice to find the components."""


class Whitening(NamedTuple):
    """``(x - mean) @ axes``."""

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, components: int, power: float = 1.0) -> Self:
        """Keep the leading components, at a mean variance of 1.

        ``power`` 1 gives them all the same variance, and 0 keeps their proportions.
        """
        rows = rows[:: -(-len(rows) // SAMPLE)].astype(np.float32)
        mean = rows.mean(0)
        variance, axes = np.linalg.eigh(((rows - mean).T @ (rows - mean)).astype(np.float64) / len(rows))
        variance, axes = variance[::-1][:components], axes[:, ::-1][:, :components]
        # A floor keeps directions that the sample barely spans from being blown up.
        spread = np.sqrt(variance.clip(0) + 1e-3 * variance.mean() + 1e-12)
        axes = axes * np.sign(axes.sum(0) + 1e-12) / spread**power
        axes /= np.sqrt(np.mean(spread ** (2 - 2 * power)))
        return cls(mean, np.ascontiguousarray(axes, np.float32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (rows.astype(np.float32, copy=False) - self.mean) @ self.axes

    def leading(self, count: int) -> Self:
        """The first few components at their original variances, so that distances are the data's own."""
        axes = self.axes[:, :count]
        return self._replace(axes=axes / np.linalg.norm(axes, axis=0))

    def state(self) -> State:
        """The arrays by name; ``Whitening(**state)`` is the inverse."""
        return self._asdict()
