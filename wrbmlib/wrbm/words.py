"""The WRBM paper's features: each superpixel is a bag of dense SIFT words and colour words."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PositiveFloat, PositiveInt
from sklearn.cluster import MiniBatchKMeans

from wrbmlib.files.cache import cached, fingerprint, source_fingerprint
from wrbmlib.kernels import kernel
from wrbmlib.progress import progress
from wrbmlib.rbm.arrays import State
from wrbmlib.settings import Settings, settings
from wrbmlib.wrbm.superpixels import at_most, objectness, slic, to_lab

CELL = 4
"""Pixels between descriptors, and the side of each of a descriptor's 4 x 4 cells."""
_FLAT = 4 * CELL**2  # Added to a descriptor's mass: a quarter of a lightness step at each pixel.
_VOCABULARY_PHOTOS, _VOCABULARY_SAMPLES = 300, 30_000


class Regions(NamedTuple):
    """One photo's superpixels."""

    layout: np.ndarray  # (height, width) at the working size: each pixel's superpixel
    counts: np.ndarray  # (superpixels, words)
    objectness: np.ndarray  # (superpixels,)


def dense_sift(grey: np.ndarray, scales: int) -> list[np.ndarray]:
    """Upright RootSIFT at each CELL x CELL square, over 16, 32, 64... pixels. Flat areas give short ones."""
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    cells, found = _orientation_cells(*cv2.cartToPolar(dx, dy)), []
    for step in (2**scale for scale in range(scales)):
        # A cell twice as wide is a triangular average of the narrow ones.
        kernel = np.bartlett(2 * step + 1)[1:-1].astype(np.float32) / step
        margin = [((3 * step - 1) // 2, 3 * step // 2)] * 2 + [(0, 0)]
        wide = np.pad(np.sqrt(cv2.sepFilter2D(cells, -1, kernel, kernel)), margin, "edge")
        windows = sliding_window_view(wide, (3 * step + 1, 3 * step + 1, 8))[..., ::step, ::step, :].reshape(
            -1, 128
        )
        found.append(windows / np.sqrt(np.einsum("ij,ij->i", windows, windows) + _FLAT)[:, None])
    return found


@kernel(fastmath=True)
def _orientation_cells(magnitude: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Gradients shared linearly among 8 directions and the corners of the grid's squares."""
    height, width = magnitude.shape
    cells = np.zeros(((height - 1) // CELL + 2, (width - 1) // CELL + 2, 8), np.float32)
    for y in range(height):
        row, down = y // CELL, (y % CELL + 0.5) / CELL
        for x in range(width):
            column, across, turn = x // CELL, (x % CELL + 0.5) / CELL, angle[y, x] * (4 / np.pi)
            low, share = int(turn), turn - int(turn)
            for direction, part in ((low & 7, 1 - share), ((low + 1) & 7, share)):
                value = magnitude[y, x] * part
                cells[row, column, direction] += value * (1 - down) * (1 - across)
                cells[row, column + 1, direction] += value * (1 - down) * across
                cells[row + 1, column, direction] += value * down * (1 - across)
                cells[row + 1, column + 1, direction] += value * down * across
    return cells


def nearest_word(points: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The index of the nearest word for each point."""
    closeness = points @ words.T
    closeness -= 0.5 * np.square(words).sum(1)
    return closeness.argmax(1)


@settings
class BagOfWords(Settings):
    """Superpixels and their word counts.

    superpixels: about how many a photo gets; more keep small objects, but each has fewer words.
    compactness: SLIC's trade between square regions (high) and regions of one colour (low).
    sift_scales: how many sizes of descriptor, each twice the last and with a vocabulary of its own.
    sift_words, colour_words: the vocabularies' sizes.
    max_pixels: larger photos are scaled down to this first.
    """

    superpixels: Annotated[int, Field(ge=1, le=5000)] = 100
    compactness: PositiveFloat = 15.0
    sift_scales: Annotated[int, Field(ge=1, le=5)] = 4
    sift_words: PositiveInt = 128
    colour_words: PositiveInt = 100
    max_pixels: Annotated[int, Field(ge=256)] = 100_000

    def _superpixels(self, lab: np.ndarray) -> np.ndarray:
        return slic(lab, self.superpixels, self.compactness)

    def _sift(self, grey: np.ndarray) -> list[np.ndarray]:
        return dense_sift(grey, self.sift_scales)

    def _points(self, lab: np.ndarray) -> dict[str, np.ndarray]:
        """By vocabulary, a SIFT descriptor or a colour for each square of the grid."""
        sift = self._sift(np.ascontiguousarray(lab[..., 0]))
        return {"colour": _on_grid(lab).reshape(-1, 3)} | {
            f"sift{i}": points for i, points in enumerate(sift)
        }

    def fit(self, photos: Sequence[np.ndarray]) -> Self:
        """Learn both vocabularies by k-means on evenly spaced photos; no seed is involved."""
        self.check_settings()
        chosen = range(0, len(photos), -(-len(photos) // _VOCABULARY_PHOTOS))
        small = [at_most(photos[i], self.max_pixels) for i in progress(chosen, "Vocabulary")]
        key = fingerprint(_CODE, self.to_settings(), *small)
        self.words_ = cached(key, lambda: self._vocabulary(small))
        return self

    def _vocabulary(self, photos: list[np.ndarray]) -> State:
        rng, each = np.random.default_rng(0), _VOCABULARY_SAMPLES // len(photos)
        samples, words = defaultdict(list), {}
        for photo in photos:
            for name, points in self._points(to_lab(photo)).items():
                samples[name].append(rng.choice(points, each))
        for name, parts in samples.items():
            size = self.colour_words if name == "colour" else self.sift_words
            means = MiniBatchKMeans(
                size, batch_size=2048, max_iter=5, n_init=1, compute_labels=False, random_state=0
            )
            words[name] = means.fit(np.concatenate(parts)).cluster_centers_
        return words

    def describe(self, photo: np.ndarray) -> Regions:
        """The superpixels of an RGB photo; they are cached on disk."""
        small = at_most(photo, self.max_pixels)
        key = fingerprint(
            _CODE, self.to_settings(), *(self.words_[name] for name in sorted(self.words_)), small
        )
        return Regions(**cached(key, lambda: self.run(small)))

    def run(self, photo: np.ndarray) -> State:
        """The fields of ``Regions`` for a photo at the working size, without the cache."""
        lab = to_lab(photo)
        index = self._superpixels(lab)
        owner, count = _on_grid(index).ravel(), int(index.max()) + 1
        counts = []
        for name, points in self._points(lab).items():
            words = self.words_[name]
            pairs = owner * len(words) + nearest_word(points, words)
            counts.append(np.bincount(pairs, minlength=count * len(words)).reshape(count, -1))
        return {
            "layout": index.astype(np.min_scalar_type(count)),
            "counts": np.hstack(counts).astype(np.min_scalar_type(max(part.max() for part in counts))),
            "objectness": objectness(lab, index),
        }


def _on_grid(image: np.ndarray) -> np.ndarray:
    """The pixel in the middle of each CELL x CELL square."""
    rows, columns = (np.minimum(np.arange(0, size, CELL) + CELL // 2, size - 1) for size in image.shape[:2])
    return image[rows[:, None], columns]


# Cached results are of no use once the code that made them has changed.
_CODE = fingerprint(
    source_fingerprint(Path(__file__), Path(__file__).with_name("superpixels.py")), cv2.__version__
)
