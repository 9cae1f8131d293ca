"""The small grey pictures that the masked RBM learns from."""

from collections.abc import Sequence

import cv2
import numpy as np


def grey(photo: np.ndarray) -> np.ndarray:
    """An RGB photo's brightness, from 0 to 1."""
    return cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) / np.float32(255)


def as_photos(images: np.ndarray) -> list[np.ndarray]:
    """Grey images from 0 to 1 as RGB photos."""
    return list(np.repeat((255 * images[..., None]).round().astype(np.uint8), 3, -1))


def shares(count: int, n_pictures: int, rng: np.random.Generator) -> np.ndarray:
    """How many of so many crops each picture gives. They differ by one at most."""
    return np.bincount(rng.permutation(max(count, n_pictures))[:count] % n_pictures)


def crops_of(picture: np.ndarray, sides: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Squares of these sides from random places, scaled to ``size`` and mirrored at random."""
    sides = sides.astype(int).clip(1, min(picture.shape[:2]))
    tops, lefts = (rng.integers(0, length - sides + 1) for length in picture.shape[:2])
    squares = (picture[y : y + side, x : x + side] for y, x, side in zip(tops, lefts, sides, strict=True))
    return [
        cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA)[:, ::step]
        for square, step in zip(squares, rng.choice([-1, 1], len(sides)), strict=True)
    ]


def patches(
    pictures: Sequence[np.ndarray],
    count: int,
    size: int,
    rng: np.random.Generator,
    zoom: tuple[float, float] = (1, 1),
) -> np.ndarray:
    """Random crops of ``zoom`` times ``size`` pixels, in random order."""
    crops = []
    for row, n_crops in enumerate(shares(count, len(pictures), rng)):
        crops += crops_of(pictures[row], size * rng.uniform(*zoom, n_crops), size, rng)
    return rng.permutation(np.stack(crops))
