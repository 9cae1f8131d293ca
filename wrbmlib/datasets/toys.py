"""Toy data for the masked RBM: textured shapes on patches of real photos.

A family has two classes, each with its own outline and kind of texture. Place, size, brightness, contrast
and the texture's frequency, direction and phase vary from toy to toy.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from wrbmlib.datasets.dataset import Dataset, Split
from wrbmlib.datasets.samples import free_photo
from wrbmlib.files.classes import BACKGROUND
from wrbmlib.masked.pictures import as_photos, grey, patches

SIZE = 16
_PERIODS = 3, 8  # In pixels.
_SAMPLE_PHOTOS = {
    "train": ("astronaut", "camera", "coffee", "immunohistochemistry", "rocket"),
    "test": ("chelsea", "coins"),
}


class Kind(NamedTuple):
    """A class of toys.

    sizes: (height, width) of the boxes that it may fill.
    outline: from y and x, which run from -1 to 1 across the box, to the pixels inside.
    texture: from the phases along two directions at right angles, to a wave of height about 1.
    """

    sizes: list[tuple[int, ...]]
    outline: Callable[[np.ndarray, np.ndarray], np.ndarray]
    texture: Callable[[np.ndarray, np.ndarray], np.ndarray]


def _sides(*lengths: int) -> list[tuple[int, ...]]:
    return list(product(lengths, repeat=2))


FAMILIES = {
    # The paper's: striped rectangles of 9 sizes, and 4 kinds of round shape, with a plaid.
    "boxes": (
        Kind(_sides(10, 12, 13), lambda y, x: abs(y) < 1, lambda u, v: np.sin(u)),
        Kind(_sides(12, 14), lambda y, x: y**2 + x**2 < 1, lambda u, v: (np.sin(u) + np.sin(v)) / 2**0.5),
    ),
    # Crosses with rings, and domes with wavy lines.
    "crosses": (
        Kind(
            _sides(10, 12, 14),
            lambda y, x: (abs(y) < 0.45) | (abs(x) < 0.45),
            lambda u, v: np.sin(np.hypot(u, v)),
        ),
        Kind(
            _sides(10, 13), lambda y, x: (y - 1) ** 2 / 4 + x**2 < 1, lambda u, v: np.sin(u + np.sin(v / 2))
        ),
    ),
    # Triangles with bars, and diamonds with chequers.
    "points": (
        Kind(_sides(10, 12, 13), lambda y, x: 2 * abs(x) < y + 1, lambda u, v: np.tanh(4 * np.sin(u))),
        Kind(
            _sides(11, 13), lambda y, x: abs(y) + abs(x) < 1, lambda u, v: np.tanh(6 * np.sin(u) * np.sin(v))
        ),
    ),
}


@dataclass
class Toys:
    """Grey images from 0 to 1, with each object's visible mask, whole shape and class."""

    images: np.ndarray
    visible: np.ndarray
    shapes: np.ndarray
    classes: np.ndarray


def sample_photos(split: str) -> list[np.ndarray]:
    """Photos that come with scikit-image, for ``train`` or ``test``. They may be shown in public."""
    return [free_photo(name) for name in _SAMPLE_PHOTOS[split]]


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


def _objects(kind: Kind, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Shapes, and the textures that fill them."""
    y, x = _place(rng.choice(kind.sizes, count), rng)
    shapes, column = kind.outline(y, x) & (abs(y) < 1) & (abs(x) < 1), (count, 1, 1)
    rows, columns = np.mgrid[:SIZE, :SIZE][:, None] - rng.uniform(0, SIZE, (2, *column))
    phases = (rows + 1j * columns) * np.exp(2j * np.pi * rng.random(column)) * 2 * np.pi
    phases /= rng.uniform(*_PERIODS, column)
    wave = rng.uniform(0.1, 0.2, column) * kind.texture(phases.real, phases.imag)
    return shapes, (rng.uniform(0.3, 0.7, column) + wave + rng.normal(0, 0.02, wave.shape)).clip(0, 1)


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
    pictures: Sequence[np.ndarray],
    count: int,
    rng: np.random.Generator,
    occluded: bool = False,
    family: str = "boxes",
) -> Toys:
    """Objects on patches of the grey ``pictures``. If ``occluded``, other patches hide a quarter."""
    classes, both = rng.permutation(count) % 2, [_objects(kind, count, rng) for kind in FAMILIES[family]]
    shapes, textures = (np.choose(classes[:, None, None], pair) for pair in zip(*both, strict=True))
    images = np.where(shapes, textures, patches(pictures, count, SIZE, rng))
    boxes = _occluders(shapes, rng) if occluded else np.zeros_like(shapes)
    if occluded:
        images = np.where(boxes, patches(pictures, count, SIZE, rng), images)
    return Toys(images.astype(np.float32), shapes & ~boxes, shapes, classes)


def toy_splits(
    photos: Dataset,
    n_train: int,
    n_test: int,
    n_backgrounds: int,
    split: str,
    occluded: bool = False,
    family: str = "boxes",
) -> tuple[Toys, Toys, list[np.ndarray]]:
    """Training toys, test toys on other photos, and RGB background patches. Each ``split`` draws its own."""
    train, test = ([grey(photo) for photo in part.photos] for part in (photos.train, photos.test))
    rngs = [np.random.default_rng([purpose, split == "test"]) for purpose in range(3)]
    return (
        toys(train, n_train, rngs[0], occluded, family),
        toys(test, n_test, rngs[1], occluded, family),
        as_photos(patches(train, n_backgrounds, SIZE, rngs[2])),
    )


def public_toys(count: int, occluded: bool = False, family: str = "boxes") -> Toys:
    """Toys on scikit-image's photos, for figures."""
    pictures = [grey(photo) for photo in sample_photos("test") + sample_photos("train")]
    return toys(pictures, count, np.random.default_rng(1), occluded, family)
