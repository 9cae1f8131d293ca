"""Collections in the layout that ``wrbm`` reads, and the labels that a user might add to their tags."""

from pathlib import Path

import numpy as np
from scipy.ndimage import distance_transform_edt

from wrbmlib.datasets.dataset import Dataset, Split
from wrbmlib.files.classes import UNLABELLED
from wrbmlib.files.masks import occurring, read_mask
from wrbmlib.files.names import find_photos
from wrbmlib.files.photos import read_photo


def read_collection(root: Path) -> Dataset:
    """From ``classes.txt``, ``train/`` with ``train_masks/``, and ``test/`` with ``masks/``."""

    def split(photos: str, masks: str) -> Split:
        names = find_photos(root / photos)
        return Split(
            [read_photo(root / photos / name) for name in names],
            [read_mask((root / masks / name).with_suffix(".png")) for name in names],
            (root / "classes.txt").read_text(encoding="utf-8").splitlines(),
        )

    return Dataset(split("train", "train_masks"), split("test", "masks"))


def some_masks(split: Split, count: int) -> dict[int, np.ndarray]:
    """The true masks of so many evenly spaced photos, by index."""
    return {row: split.masks[row] for row in range(len(split))[:: max(1, len(split) // count)][:count]}


def dabs(mask: np.ndarray, radius: float) -> np.ndarray:
    """Simulated strokes: a true mask that is unlabelled but for a disc at the deepest point of each class."""
    kept, (y, x) = np.zeros(mask.shape, bool), np.indices(mask.shape)
    for label in occurring(mask) - {UNLABELLED}:
        deepest = distance_transform_edt(np.pad(mask == label, 1))[1:-1, 1:-1].argmax()
        kept |= (np.hypot(y - y.flat[deepest], x - x.flat[deepest]) <= radius) & (mask == label)
    return np.where(kept, mask, np.uint8(UNLABELLED))
