"""SLIC superpixels (Achanta et al. 2012), and what their layout says about objects."""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from skimage.measure import label as connected_parts

from wrbmlib.kernels import kernel


def at_most(photo: np.ndarray, pixels: int) -> np.ndarray:
    """The photo, scaled down to about that many pixels if it has more."""
    height, width = photo.shape[:2]
    if height * width <= pixels:
        return photo
    scale = (pixels / (height * width)) ** 0.5
    return cv2.resize(
        photo, (max(1, round(width * scale)), max(1, round(height * scale))), interpolation=cv2.INTER_AREA
    )


def to_lab(photo: np.ndarray) -> np.ndarray:
    """CIELAB as float32, with L from 0 to 100."""
    return cv2.transform(cv2.cvtColor(photo, cv2.COLOR_RGB2Lab).astype(np.float32), _UNPACK_LAB)


_UNPACK_LAB = np.array([[100 / 255, 0, 0, 0], [0, 1, 0, -128], [0, 0, 1, -128]], np.float32)


def slic(lab: np.ndarray, n_segments: int, compactness: float, n_iter: int = 5) -> np.ndarray:
    """About ``n_segments`` connected regions, numbered from 0. A higher compactness makes them squarer."""
    step = max((lab.shape[0] * lab.shape[1] / n_segments) ** 0.5, 2)
    planes = np.ascontiguousarray(cv2.GaussianBlur(lab, (3, 3), 0).transpose(2, 0, 1))
    parts = connected_parts(
        _cluster(planes, step, (compactness / step) ** 2, n_iter), background=-1, connectivity=1
    )
    return _absorb_small(parts, step * step / 4)


@kernel(fastmath=True)
def _cluster(lab: np.ndarray, step: float, weight: float, n_iter: int) -> np.ndarray:
    """k-means on colour and position, in which a centre only reaches the pixels near it."""
    _, height, width = lab.shape
    rows, columns = max(1, round(height / step)), max(1, round(width / step))
    reach = int(max(height / rows, width / columns)) + 1
    labels = np.empty((height, width), np.int32)
    for y in range(height):
        labels[y] = y * rows // height * columns + np.arange(width) * columns // width
    xs = np.arange(width).astype(np.float32)
    for _ in range(n_iter):
        sums = np.zeros((rows * columns, 6), np.float32)
        for y in range(height):
            for x in range(y % 2, width, 2):  # Every other pixel places a centre as well as all do.
                for i, value in enumerate(
                    (lab[0, y, x], lab[1, y, x], lab[2, y, x], xs[x], np.float32(y), np.float32(1))
                ):
                    sums[labels[y, x], i] += value
        best = np.full((height, width), 1e30, np.float32)
        for k in np.flatnonzero(sums[:, 5]):
            light, a, b, cx, cy = sums[k, :5] / sums[k, 5]
            left, right = max(0, int(cx) - reach), min(width, int(cx) + reach + 1)
            for y in range(max(0, int(cy) - reach), min(height, int(cy) + reach + 1)):
                ls, As, Bs, Xs = (
                    lab[0, y, left:right],
                    lab[1, y, left:right],
                    lab[2, y, left:right],
                    xs[left:right],
                )
                nearest, owner, down = best[y, left:right], labels[y, left:right], np.float32((y - cy) ** 2)
                for x in range(right - left):
                    colour = (ls[x] - light) ** 2 + (As[x] - a) ** 2 + (Bs[x] - b) ** 2
                    distance = colour + np.float32(weight) * ((Xs[x] - cx) ** 2 + down)
                    owner[x] = k if distance < nearest[x] else owner[x]
                    nearest[x] = min(distance, nearest[x])
    return labels


@kernel()
def _absorb_small(parts: np.ndarray, least: float) -> np.ndarray:
    """Renumber the parts; a small one joins the region to the left of, or above, its first pixel."""
    sizes = np.bincount(parts.ravel())
    number = np.full(len(sizes), -1, np.int32)
    regions, count = np.empty(parts.shape, np.int32), 0
    for y in range(parts.shape[0]):
        for x in range(parts.shape[1]):
            part = parts[y, x]
            if number[part] < 0:
                if sizes[part] >= least or count == 0:
                    number[part] = count
                    count += 1
                else:
                    number[part] = regions[y, x - 1] if x else regions[y - 1, x]
            regions[y, x] = number[part]
    return regions


def objectness(lab: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each region: how much colour change lies between it and the photo's border.

    Backgrounds run into the border and objects are enclosed (geodesic saliency, Wei et al. 2012),
    so this needs no boxes or other labels.
    """
    flat, count = regions.ravel(), int(regions.max()) + 1
    sums = np.stack([np.bincount(flat, plane.ravel()) for plane in lab.transpose(2, 0, 1)], 1)
    colours = sums / np.bincount(flat)[:, None]
    touching = np.zeros((count, count), bool)
    for one, other in ((regions[1:], regions[:-1]), (regions[:, 1:], regions[:, :-1])):
        edge = one != other
        touching[one[edge], other[edge]] = True
    first, second = (ends.astype(np.int32) for ends in np.nonzero(touching))  # scipy 1.14 takes no other.
    cost = np.linalg.norm(colours[first] - colours[second], axis=1) + 1e-3
    border = np.unique(np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]]))
    distance = dijkstra(coo_array((cost, (first, second)), (count, count)), False, border, min_only=True)
    return (distance / max(distance.max(), 1e-6)).astype(np.float32)
