"""From class probabilities on a grid of patches to a mask that follows the photo's edges.

Probabilities spread between cells of like colour on a grid FINE times finer than the patches.
A guided filter (He, Sun and Tang 2010) then expresses them as local linear functions of colour,
which are evaluated on the photo's own pixels, a strip at a time.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from wrbmlib.kernels import kernel
from wrbmlib.wrbm.superpixels import to_lab

FINE = 4
_STRIP_VALUES = 2**21
_ROUNDS, _OFFSETS = 6, (1, 2, 4, 7)  # Rounds of spreading, and neighbours' distances: up to two patches.
_COLOUR_SCALE = 3.0  # A neighbour counts e times less for each such step in CIELAB.
_GUIDE_RIDGE = 1e-3  # Colour variances below this are noise, which the mask should not follow.
_NEIGHBOURS = np.array([(y * d, x * d) for d in _OFFSETS for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y])


def upsample_labels(photo: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each pixel's likeliest class, among those that win a patch of (rows, columns, classes)."""
    classes = np.unique(probabilities.argmax(2)).astype(np.uint8)
    mask = np.full(photo.shape[:2], classes[0])
    if len(classes) > 1:
        for rows, planes in _strips(photo, probabilities[..., classes]):
            best = next(planes)
            for label, plane in zip(classes[1:], planes, strict=True):
                np.copyto(mask[rows], label, where=plane > best)
                np.maximum(best, plane, out=best)
    return mask


def upsample_probability(photo: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """One class's probability at each pixel, from (rows, columns)."""
    return np.concatenate([next(planes).clip(0, 1) for _, planes in _strips(photo, probability[..., None])])


def _strips(photo: np.ndarray, coarse: np.ndarray) -> Iterator[tuple[slice, Iterator[np.ndarray]]]:
    """For each strip of rows, the probability of one class after another."""
    height, width = photo.shape[:2]
    size = coarse.shape[1] * FINE, coarse.shape[0] * FINE
    small = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
    planes = np.stack([cv2.resize(plane, size) for plane in coarse.astype(np.float32).transpose(2, 0, 1)])
    coefficients = _guided(small.astype(np.float32) / 255, propagate(to_lab(small), planes))
    step = max(1, _STRIP_VALUES // width)
    for top in range(0, height, step):
        rows = slice(top, min(top + step, height))
        yield rows, (_evaluate(plane, photo[rows], top, height) for plane in coefficients)  # noqa: B023


def propagate(lab: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Replace each cell of each plane, a few times over, by a mean of its neighbours weighted by likeness."""
    reach = max(_OFFSETS)
    height, width = lab.shape[:2]
    padded = cv2.copyMakeBorder(lab, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    steps = [
        np.square(padded[y : y + height, x : x + width] - lab) @ np.ones(3, np.float32)
        for y, x in _NEIGHBOURS + reach
    ]
    weights = np.exp(np.sqrt(steps) / np.float32(-_COLOUR_SCALE)) + np.float32(1e-9)
    weights /= weights.sum(0)
    for _ in range(_ROUNDS):
        planes = _weighted_mean(
            np.pad(planes, [(0, 0), (reach, reach), (reach, reach)], "edge"), weights, _NEIGHBOURS + reach
        )
    return planes


@kernel(fastmath=True)
def _weighted_mean(padded: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    _, height, width = weights.shape
    mean = np.zeros((len(padded), height, width), np.float32)
    for y in range(height):
        for n in range(len(offsets)):
            for k in range(len(padded)):
                out, weight, source = mean[k, y], weights[n, y], padded[k, y + offsets[n, 0], offsets[n, 1] :]
                for x in range(width):
                    out[x] += weight[x] * source[x]
    return mean


def _guided(guide: np.ndarray, planes: np.ndarray) -> list[np.ndarray]:
    """For each plane and cell, the weights of R, G, B and 1 that best give it in a 3 x 3 window."""

    def blur(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values.reshape(*values.shape[:2], -1), (3, 3)).reshape(values.shape)

    mean = blur(guide)
    covariance = blur(guide[..., None] * guide[..., None, :]) - mean[..., None] * mean[..., None, :]
    a, b, c = (covariance + np.eye(3, dtype=np.float32) * _GUIDE_RIDGE).transpose(2, 0, 1, 3)
    inverse = np.stack(
        [np.cross(b, c), np.cross(c, a), np.cross(a, b)], 2
    )  # Far faster than a batched solve.
    inverse /= np.einsum("yxi,yxi->yx", a, inverse[:, :, 0])[..., None, None]
    fits = []
    for plane in planes:
        level = blur(plane)
        slope = np.einsum("yxij,yxj->yxi", inverse, blur(guide * plane[..., None]) - mean * level[..., None])
        fits.append(blur(np.dstack([slope / 255, level - np.einsum("yxi,yxi->yx", slope, mean)])))
    return fits


@kernel(fastmath=True)
def _evaluate(fit: np.ndarray, strip: np.ndarray, top: int, height: int) -> np.ndarray:
    """Interpolate the weights bilinearly to a strip of the photo, and apply them to its colours."""
    out: np.ndarray = np.empty(strip.shape[:2], np.float32)
    xs = np.clip((np.arange(out.shape[1]) + 0.5) * fit.shape[1] / out.shape[1] - 0.5, 0, fit.shape[1] - 1.001)
    left, across = xs.astype(np.uint32), (xs % 1).astype(np.float32)
    for y in range(len(out)):
        at = min(max((top + y + 0.5) * len(fit) / height - 0.5, 0), len(fit) - 1.001)
        line = fit[int(at)] + np.float32(at % 1) * (fit[int(at) + 1] - fit[int(at)])
        for x in range(out.shape[1]):
            i, j = left[x], left[x] + np.uint32(1)
            one, other = line[i, 3], line[j, 3]
            for channel in range(3):
                one += line[i, channel] * np.float32(strip[y, x, channel])
                other += line[j, channel] * np.float32(strip[y, x, channel])
            out[y, x] = one + across[x] * (other - one)
    return out
