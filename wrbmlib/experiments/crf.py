"""The masked RBM paper's baseline: a CRF with grey-level histograms and contrast-dependent smoothness."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.special import expit

_BINS, _ROUNDS = 32, 30


def _bins(images: np.ndarray) -> np.ndarray:
    return (images * _BINS).astype(int).clip(0, _BINS - 1)


def _log_histogram(values: np.ndarray) -> np.ndarray:
    counts = np.bincount(_bins(values).ravel(), minlength=_BINS) + 1
    return np.log(counts / counts.sum(), dtype=np.float32)


@dataclass
class CRF:
    """``log_odds`` of foreground for each grey level; neighbours agree with ``weight``, less across edges."""

    log_odds: np.ndarray
    weight: float
    contrast: float

    @classmethod
    def fit(cls, images: np.ndarray, masks: np.ndarray) -> Self:
        """The histograms and the best of a grid of settings. Unlike the masked RBM, it gets true masks."""
        log_odds = _log_histogram(images[masks]) - _log_histogram(images[~masks])
        grid = product((0, -0.2, -0.4), (0.25, 0.5, 1, 2), (0.05, 0.15, 0.5))
        candidates = [cls(log_odds + bias, weight, contrast) for bias, weight, contrast in grid]
        return max(candidates, key=lambda crf: (crf.predict(images) == masks).mean())

    def predict(self, images: np.ndarray) -> np.ndarray:
        """Boolean masks of images of shape (n, height, width), by damped mean-field updates."""
        unary = self.log_odds[_bins(images)]
        down, across = (
            self.weight * np.exp(-0.5 * (np.diff(images, axis=axis) / self.contrast) ** 2) for axis in (1, 2)
        )
        spin = np.zeros_like(unary)
        for _ in range(_ROUNDS):
            total = unary.copy()
            total[:, 1:] += down * spin[:, :-1]
            total[:, :-1] += down * spin[:, 1:]
            total[:, :, 1:] += across * spin[:, :, :-1]
            total[:, :, :-1] += across * spin[:, :, 1:]
            spin = spin / 2 + expit(total) - 0.5
        return spin > 0
