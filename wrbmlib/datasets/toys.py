"""The masked RBM paper's toy data: textured rectangles and round shapes on patches of real photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
import skimage.data

from wrbmlib.files.photos import as_photo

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


def cartoon_faces(backgrounds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A drawn head on each square background, and its mask: the demo's stand-in for photos of faces."""
    line, column = np.linspace(-1, 1, backgrounds.shape[1]), (len(backgrounds), 1, 1)
    y = (line[:, None] - rng.normal(0, 0.05, column)) / rng.uniform(0.7, 0.9, column)
    x = (line - rng.normal(0, 0.08, column)) / rng.uniform(0.5, 0.7, column)
    skin = rng.uniform(0.5, 0.8, column) + rng.normal(0, 0.1, column) * x
    head = np.where(y < rng.uniform(-0.7, -0.4, column), rng.uniform(0.05, 0.4, column), skin)
    eyes, mouth = np.hypot(abs(x) - 0.4, y + 0.1) < 0.17, np.hypot(x / 3, y - 0.5) < 0.13
    masks = x**2 + y**2 < 1
    images = np.where(masks, np.where(eyes | mouth, skin / 3, head), backgrounds).clip(0, 1)
    return images.astype(np.float32), masks.astype(np.float32)
