"""Principal components, scaled to suit Gaussian units of variance 1."""

from typing import NamedTuple, Self

import numpy as np
import torch

from wrbmlib.rbm.arrays import State
from wrbmlib.rbm.products import linear

SAMPLE = 60_000
"""Rows that suffice to find the components."""
_FLOOR = 1e-3  # Of the mean variance. It keeps directions that the sample barely spans from being blown up.


class Whitening(NamedTuple):
    """``(x - mean) @ axes``."""

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, components: int, power: float = 1.0) -> Self:
        """Keep the leading components, at a mean variance of 1.

        ``power`` 1 gives them all the same variance, and 0 keeps their proportions.
        """
        from sklearn.decomposition import PCA  # Slow to import, and only training needs it.

        with np.errstate(invalid="ignore"):  # Equal rows have no variance to explain.
            pca = PCA(svd_solver="covariance_eigh").fit(rows[:: -(-len(rows) // SAMPLE)].astype(np.float32))
        variance, axes = pca.explained_variance_[:components], pca.components_[:components].T
        spread = np.sqrt(variance + _FLOOR * variance.mean() + 1e-12)
        axes = axes / spread**power
        axes /= np.sqrt(np.mean(spread ** (2 - 2 * power)))
        return cls(pca.mean_, np.ascontiguousarray(axes, np.float32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        centred = torch.as_tensor(rows).float() - torch.tensor(self.mean)
        return linear(centred, torch.tensor(self.axes).T).numpy()

    def leading(self, count: int) -> Self:
        """The first few components at their original variances, so that distances are the data's own."""
        axes = self.axes[:, :count]
        return self._replace(axes=axes / np.linalg.norm(axes, axis=0))

    def state(self) -> State:
        """The arrays by name; ``Whitening(**state)`` is the inverse."""
        return self._asdict()
