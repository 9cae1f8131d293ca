"""The masked RBM paper's toy data: textured rectangles and round shapes on patches of real photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import skimage.data

from wrbmlib.datasets.dataset import Dataset, Split
from wrbmlib.files.classes import BACKGROUND
from wrbmlib.files.photos import as_photo
from wrbmlib.masked.pictures import grey, patches

SIZE = 16
_RECTANGLES = list(product((9, 11, 13), repeat=2))
_ELLIPSES = [(12, 12), (14, 14), (11, 14), (14, 11)]
_SAMPLE_PHOTOS = {
    "train": ("astronaut", "camera", "coffee", "immunohistochemistry", "rocket"),
    "test": ("chelsea", "coins"),
}


@dataclass
class Toys:
    """Grey images from 0 to 1, with each object's visible mask, whole shape and class."""

    images: np.ndarray
    visible: np.ndarray
    shapes: np.ndarray
    is_round: np.ndarray


def sample_photos(split: str) -> list[np.ndarray]:
    """Photos that come with scikit-image, for ``train`` or ``test``. They may be shown in public."""
    return [as_photo(getattr(skimage.data, name)()) for name in _SAMPLE_PHOTOS[split]]


def samples() -> Dataset:
    """The same photos as a dataset that shows only background."""
    parts = [sample_photos(split) for split in _SAMPLE_PHOTOS]
    train, test = (Split(part, [0 * photo[..., 0] for photo in part], [BACKGROUND]) for part in parts)
    return Dataset(train, test, public=True)


def _place(sizes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Pixel coordinates that run from -1 to 1 across boxes of these (height, width), placed at random."""
    centres = rng.integers(0, SIZE - sizes + 1) + sizes / 2
    along = (np.arange(SIZE) + 0.5 - centres[..., None]) / (sizes[..., None] / 2)
    return along[:, 0, :, None], along[:, 1, None, :]


def _textures(is_round: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Diagonal stripes or, for round shapes, a plaid; brightness, contrast, phase and noise vary."""
    column = (len(is_round), 1, 1)
    y, x = np.mgrid[:SIZE, :SIZE] * 2 * np.pi
    first, second = rng.uniform(0, 2 * np.pi, (2, *column))
    stripes = np.sin((x + y) / 6 + first)
    plaid = (np.sin(x / 4 + first) + np.sin(y / 4 + second)) / np.sqrt(2)
    wave = np.where(is_round.reshape(column), plaid, stripes)
    noise = rng.normal(0, 0.02, wave.shape)
    return (rng.uniform(0.3, 0.7, column) + rng.uniform(0.1, 0.2, column) * wave + noise).clip(0, 1)


def _occluders(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Boxes with sides of 4 to 10 pixels, each drawn again until it hides 22 to 28% of its shape."""
    boxes, waiting = np.zeros_like(shapes), np.arange(len(shapes))
    while len(waiting):
        y, x = _place(rng.integers(4, 11, (len(waiting), 2)), rng)
        boxes[waiting] = (abs(y) < 1) & (abs(x) < 1)
        hidden = (boxes[waiting] & shapes[waiting]).sum((1, 2)) / shapes[waiting].sum((1, 2))
        waiting = waiting[abs(hidden - 0.25) > 0.03]
    return boxes


def toys(
    pictures: Sequence[np.ndarray], count: int, rng: np.random.Generator, occluded: bool = False
) -> Toys:
    """Objects on patches of the grey ``pictures``. If ``occluded``, other patches hide a quarter."""
    is_round = rng.permutation(count) % 2 == 1
    sizes = np.where(is_round[:, None], rng.choice(_ELLIPSES, count), rng.choice(_RECTANGLES, count))
    y, x = _place(sizes, rng)
    shapes = np.where(is_round[:, None, None], y**2 + x**2 < 1, (abs(y) < 1) & (abs(x) < 1))
    images = np.where(shapes, _textures(is_round, rng), patches(pictures, count, SIZE, rng))
    boxes = _occluders(shapes, rng) if occluded else np.zeros_like(shapes)
    if occluded:
        images = np.where(boxes, patches(pictures, count, SIZE, rng), images)
    return Toys(images.astype(np.float32), shapes & ~boxes, shapes, is_round)


def toy_splits(
    photos: Dataset, n_train: int, n_test: int, n_backgrounds: int, split: str, occluded: bool = False
) -> tuple[Toys, Toys, np.ndarray]:
    """Training toys, test toys on other photos, and background patches. Each ``split`` draws its own."""
    train, test = ([grey(photo) for photo in part.photos] for part in (photos.train, photos.test))
    rngs = [np.random.default_rng([purpose, split == "test"]) for purpose in range(3)]
    return (
        toys(train, n_train, rngs[0], occluded),
        toys(test, n_test, rngs[1], occluded),
        patches(train, n_backgrounds, SIZE, rngs[2]),
    )


def public_toys(count: int, occluded: bool = False) -> Toys:
    """Toys on scikit-image's photos, for figures."""
    pictures = [grey(photo) for photo in sample_photos("test") + sample_photos("train")]
    return toys(pictures, count, np.random.default_rng(1), occluded)
