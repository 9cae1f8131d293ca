"""The small grey pictures that the masked RBM learns from."""

from collections.abc import Sequence

import cv2
import numpy as np


def grey(photo: np.ndarray) -> np.ndarray:
    """An RGB photo's brightness, from 0 to 1."""
    return cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) / np.float32(255)


def patches(
    pictures: Sequence[np.ndarray],
    count: int,
    size: int,
    rng: np.random.Generator,
    zoom: tuple[float, float] = (1, 1),
) -> np.ndarray:
    """Random square crops of ``zoom`` times ``size`` pixels, scaled to ``size`` and mirrored at random.

    Each picture is read once, and the crops come in random order.
    """
    crops = []
    for index, n_crops in enumerate(
        np.bincount(rng.permutation(max(count, len(pictures)))[:count] % len(pictures))
    ):
        picture = pictures[index]
        sides = (size * rng.uniform(*zoom, n_crops)).astype(int).clip(1, min(picture.shape[:2]))
        tops, lefts = (rng.integers(0, length - sides + 1) for length in picture.shape[:2])
        for top, left, side, step in zip(tops, lefts, sides, rng.choice([-1, 1], n_crops), strict=True):
            crop = picture[top : top + side, left : left + side]
            crops.append(cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA)[:, ::step])
    return rng.permutation(np.stack(crops))
