"""Landmarks: patches of the training photos that are unlike each other. They tell what a model has seen."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from wrbmlib.default.groups import far_apart, spaced, unit

COMPONENTS = 128
"""Of the last layer, by which patches are compared."""
_COUNT, _SAMPLE = 512, 8000
_POWER = 3  # Only a close likeness says much.
_LEAST_SPREAD = 0.03  # Of photos' distances. Those from one set-up differ less than a small change to it.
_STRANGE, _SHARPNESS = 3.5, 2.0  # Strangeness is a half so many spreads above the usual, with this slope.
_FAR = 0.8  # The quantile of the training patches' distances beyond which a patch is like none of them.


class Landmarks(NamedTuple):
    """A patch's *distance* is 1 minus its cosine to the nearest point, and a photo's is their mean."""

    points: np.ndarray
    usual: np.ndarray  # The training photos' median distance and its spread, and the distance of a far patch.

    @classmethod
    def fit(cls, photos: Sequence[np.ndarray]) -> Self:
        """From some patches of each photo. A photo's own landmarks do not count towards its distance."""
        patches = unit(np.concatenate(photos))
        owner = np.repeat(np.arange(len(photos)), list(map(len, photos)))
        some = np.array(spaced(len(patches), _SAMPLE))
        chosen = some[far_apart(patches[some], _COUNT)]
        points = patches[chosen]
        distances = [
            1 - (unit(own) @ points[owner[chosen] != k].T).max(1, initial=-1) for k, own in enumerate(photos)
        ]
        means, far = list(map(np.mean, distances)), np.quantile(np.concatenate(distances), _FAR)
        return cls(points, np.array([np.median(means), max(np.std(means), _LEAST_SPREAD), far], np.float32))

    @classmethod
    def none(cls) -> Self:
        """For a model that has none. Nothing is strange to it."""
        return cls(np.zeros((0, 1), np.float32), np.array([np.inf, 1, np.inf], np.float32))

    def _cosines(self, rows: np.ndarray) -> np.ndarray:
        return unit(rows[:, : self.points.shape[1]].astype(np.float32)) @ self.points.T

    def likeness(self, groups: np.ndarray) -> np.ndarray:
        """For each landmark, how well it is matched by any of a photo's groups."""
        return unit(self._cosines(groups).max(0).clip(0) ** _POWER)

    def strangeness(self, patches: np.ndarray) -> tuple[float, np.ndarray]:
        """From 0 to 1: how unlike the training photos a photo is, and each patch of such a photo."""
        (middle, spread, far), distances = self.usual, 1 - self._cosines(patches).max(1, initial=-1)
        photo = expit(_SHARPNESS * ((distances.mean() - middle) / spread - _STRANGE))
        return float(photo), (photo * expit((distances - far) / _LEAST_SPREAD)).astype(np.float32)
