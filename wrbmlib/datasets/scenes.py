"""Generated landscapes with exact masks, for the demo and the tests."""

import csv
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from wrbmlib.datasets.dataset import Dataset, Split
from wrbmlib.files.classes import BACKGROUND, write_classes
from wrbmlib.files.masks import write_mask

# Colour, and the grain of the texture in pixels (down, across).
_LOOKS = {
    "sky": ((150, 195, 240), (30, 60)),
    "wall": ((170, 160, 150), (5, 12)),
    "grass": ((115, 180, 70), (4, 1.5)),
    "sand": ((225, 205, 150), (1.5, 1.5)),
    "sea": ((35, 100, 165), (2, 14)),
    "balloon": ((215, 70, 175), (40, 4)),
    "house": ((190, 70, 50), (3, 7)),
    "tent": ((245, 150, 30), (20, 20)),
    "tree": ((25, 90, 45), (3, 3)),
}
_N_STUFF = 5
_CIRCLE = np.stack([np.cos(np.arange(24) * np.pi / 12), np.sin(np.arange(24) * np.pi / 12)], 1)
_OUTLINES = [  # Of the things, within a square from -1 to 1.
    _CIRCLE * (0.8, 1),
    np.array([(-0.85, 1), (-0.85, -0.1), (-1, -0.1), (0, -1), (1, -0.1), (0.85, -0.1), (0.85, 1)]),
    np.array([(-1.2, 1), (0, -0.8), (1.2, 1)]),
    np.concatenate([np.roll(_CIRCLE, -7, 0)[:-1] * 0.85 - (0, 0.3), [(0.2, 1), (-0.2, 1)]]),
]


def scene(rng: np.random.Generator, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """One photo and its mask: a backdrop, a ground, and up to two things."""
    y, x = np.mgrid[:height, :width]
    horizon = height * (
        rng.uniform(0.35, 0.6) + 0.05 * np.sin(x / width * rng.uniform(2, 7) + rng.uniform(0, 6))
    )
    mask = np.where(y < horizon, rng.choice(2, p=[0.7, 0.3]), rng.integers(2, _N_STUFF)).astype(np.uint8)
    for thing in rng.choice(4, rng.choice(3, p=[0.15, 0.5, 0.35]), replace=False, p=[0.15, 0.3, 0.2, 0.35]):
        centre = width * rng.uniform(0.2, 0.8), height * (rng.uniform(0.5, 0.7) if thing else 0.3)
        outline = _OUTLINES[thing] * height * rng.uniform(0.18, 0.3) + centre
        cv2.fillPoly(mask, [outline.round().astype(np.int32)], (int(_N_STUFF + thing),))
    photo = np.zeros((height, width, 3))
    for label in np.unique(mask):
        colour, (down, across) = list(_LOOKS.values())[label]
        grain = cv2.resize(
            rng.normal(0, 12, (int(height / down) + 2, int(width / across) + 2)), (width, height)
        )
        photo[mask == label] = colour + rng.normal(0, 8, 3) + grain[mask == label, None]
    return photo.clip(0, 255).astype(np.uint8), mask


def scenes(
    n_train: int = 80, n_test: int = 20, background: bool = False, height: int = 96, seed: int = 0
) -> Dataset:
    """A dataset of scenes. With ``background``, only the things have tags."""
    rng = np.random.default_rng(seed)
    photos, masks = zip(*(scene(rng, height, height * 4 // 3) for _ in range(n_train + n_test)), strict=True)
    classes = list(_LOOKS)
    if background:
        classes = [BACKGROUND, *classes[_N_STUFF:]]
        masks = tuple(np.maximum(mask, _N_STUFF - 1) - np.uint8(_N_STUFF - 1) for mask in masks)
    return Dataset.cut(Split(photos, masks, classes), np.arange(len(photos)) >= n_train, public=True)


def write_folder(dataset: Dataset, folder: Path) -> None:
    """Lay the training photos out as a user would: ``photos/``, ``tags.csv`` and ``masks/``."""
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    rows, split = [("image", "tags")], dataset.train
    for index, (photo, mask, tags) in enumerate(zip(split.photos, split.masks, split.names, strict=True)):
        name = f"{index:04d}.png"
        Image.fromarray(photo).save(folder / "photos" / name)
        write_mask(folder / "masks" / name, mask, dataset.classes)
        rows.append((name, ";".join(tag for tag in tags if tag != BACKGROUND)))
    write_classes(folder / "masks", dataset.classes)
    with (folder / "tags.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
