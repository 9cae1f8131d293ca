"""Generated steel plates for the tutorial. The tags mislead, as every crack has been marked in paint."""

from pathlib import Path

import cv2
import numpy as np

from wrbmlib.datasets.dataset import Dataset, Split
from wrbmlib.datasets.scenes import write_folder
from wrbmlib.files.classes import BACKGROUND

EXAMPLE = "data/plates"
_SIDE = 224


def _noise(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return cv2.resize(rng.normal(size=(rows, columns)), (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)


def plate(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One photo and its mask."""
    metal = rng.uniform(130, 170) + 7 * _noise(rng, _SIDE, 6) + 8 * _noise(rng, 3, 3)
    photo, mask = metal[..., None] * (0.97, 1, 1.04), np.zeros((_SIDE, _SIDE), np.uint8)
    if rng.random() < 0.45:
        spots = _noise(rng, 6, 6) + 0.15 * _noise(rng, 30, 30)
        mask[spots > np.quantile(spots, rng.uniform(0.85, 0.96))] = 2
        photo[mask == 2] = ((140, 80, 45) + 14 * _noise(rng, 80, 80)[..., None])[mask == 2]
    if rng.random() < 0.45:
        angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.6, 12)
        steps = 9 * np.stack([np.cos(angles), np.sin(angles)], 1)
        middle, across = rng.uniform(80, _SIDE - 80, 2), steps.sum(0)[::-1] * (1, -1)
        mark = middle + 45 * across / np.linalg.norm(across)
        cv2.drawMarker(photo, mark.astype(int).tolist(), (235, 200, 40), cv2.MARKER_TILTED_CROSS, 26, 7)
        cv2.drawMarker(mask, mark.astype(int).tolist(), (0,), cv2.MARKER_TILTED_CROSS, 26, 7)
        cv2.polylines(mask, [(middle + steps.cumsum(0) - steps.sum(0) / 2).astype(np.int32)], False, (1,), 4)
        photo[mask == 1] *= 0.3
    return (cv2.GaussianBlur(photo, (0, 0), 0.6) + rng.normal(0, 2, photo.shape)).clip(0, 255).astype(
        np.uint8
    ), mask


def plates(n_train: int = 80, n_test: int = 20) -> Dataset:
    """A dataset of plates with cracks and rust."""
    rng = np.random.default_rng(0)
    photos, masks = zip(*(plate(rng) for _ in range(n_train + n_test)), strict=True)
    whole = Split(photos, masks, [BACKGROUND, "crack", "rust"])
    return Dataset.cut(whole, np.arange(len(photos)) >= n_train, public=True)


def write_example(root: Path) -> None:
    """The tutorial's folder, in a checkout."""
    write_folder(plates(), root / EXAMPLE)


if __name__ == "__main__":
    write_example(Path())
