"""Large pictures, seen piece by piece at the scale of the training photos.

Tiles overlap, and their patches' probabilities are blended on one grid. Pixels are then settled in windows
with a margin, so neither step leaves a seam, and only that grid grows with the picture.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product

import cv2
import numpy as np

from wrbmlib.parallel import thread_map
from wrbmlib.progress import progress

_STRIDE = 0.7  # Of a tile, at most.
_WINDOW, _MARGIN = 48, 8  # In patches. The layers look about that far.


def blended(photo: np.ndarray, tile: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """(rows, columns, classes) for the whole photo, from what ``predict`` gives for each ``tile``."""
    sizes = np.minimum(tile, photo.shape[:2])
    starts = (
        np.linspace(0, whole - size, math.ceil((whole - size) / (_STRIDE * size)) + 1).round().astype(int)
        for whole, size in zip(photo.shape[:2], sizes, strict=True)
    )
    corners = list(product(*starts))
    grids = thread_map(predict, (photo[y : y + sizes[0], x : x + sizes[1]] for y, x in corners))
    total = None
    for corner, grid in zip(corners, progress(grids, "Tiles", len(corners)), strict=True):
        scale = grid.shape[:2] / sizes
        if total is None:
            total = np.zeros((*np.round(scale * photo.shape[:2]).astype(int), grid.shape[2]), np.float32)
        # A tile counts most in its middle. It rarely starts on a whole patch, so it is shifted into place.
        weight = np.outer(*(np.sin((np.arange(n) + 0.5) * np.pi / n) ** 2 for n in grid.shape[:2]))
        place = np.multiply(corner, total.shape[:2]) / photo.shape[:2]
        y, x = np.minimum(place.round().astype(int), np.subtract(total.shape[:2], grid.shape[:2]))
        shift = np.array([[1, 0, place[1] - x], [0, 1, place[0] - y]])
        size, planes = weight.shape[::-1], grid.transpose(2, 0, 1)  # OpenCV takes at most 128 channels.
        moved = np.dstack([cv2.warpAffine(p, shift, size, borderMode=cv2.BORDER_REPLICATE) for p in planes])
        total[y : y + len(grid), x : x + grid.shape[1]] += moved * weight[..., None]
    assert total is not None
    return np.divide(total, total.sum(2, keepdims=True), out=total)


def in_windows(
    photo: np.ndarray, patches: np.ndarray, paint: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """``paint(photo, patches)``, a value for each pixel, computed a window at a time."""
    windows = [
        tuple(zip(*pair, strict=True))
        for pair in product(*map(_spans, photo.shape[:2], patches.shape[:2], strict=True))
    ]
    painted = thread_map(lambda window: paint(photo[window[1]], patches[window[0]])[window[2]], windows)
    whole = None
    for window, part in zip(windows, painted, strict=True):
        whole = np.empty(photo.shape[:2], part.dtype) if whole is None else whole
        whole[window[3]] = part
    assert whole is not None
    return whole


def _spans(pixels: int, patches: int) -> Iterator[tuple[slice, ...]]:
    """Along one side: each window's patches and pixels, and its core within itself and within the photo."""
    for start in range(0, patches, _WINDOW):
        edges = np.clip([start - _MARGIN, start, start + _WINDOW, start + _WINDOW + _MARGIN], 0, patches)
        a, b, c, d = (edges * pixels / patches).round().astype(int)
        yield slice(edges[0], edges[3]), slice(a, d), slice(b - a, c - a), slice(b, c)
