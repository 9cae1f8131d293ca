"""From probabilities on a grid of cells to the photo's own pixels.

A guided filter (He, Sun and Tang 2010) expresses them as local linear functions of colour, which are
evaluated on the pixels, a strip at a time.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from wrbmlib.kernels import kernel

_STRIP_VALUES = 2**21
_GUIDE_RIDGE = 0.02  # Colour variances below this are noise, which the mask should not follow.


def upsample_labels(
    photo: np.ndarray, cells: np.ndarray, classes: np.ndarray, planes: np.ndarray
) -> np.ndarray:
    """Each pixel's likeliest class, from a plane of the cells' probabilities for each of ``classes``."""
    mask = np.full(photo.shape[:2], classes[0])
    if len(classes) > 1:
        for rows, values in _strips(photo, cells, planes):
            best = next(values)
            for label, plane in zip(classes[1:], values, strict=True):
                np.copyto(mask[rows], label, where=plane > best)
                np.maximum(best, plane, out=best)
        if len(photo) > 2 * len(cells):  # Single pixels are then noise, which the colours have let through.
            return cv2.medianBlur(mask, 3)
    return mask


def upsample_probabilities(
    photo: np.ndarray, cells: np.ndarray, classes: np.ndarray, planes: np.ndarray, count: int
) -> np.ndarray:
    """(height, width, count), likewise. They are 0 for the other classes."""
    p = np.zeros((*photo.shape[:2], count), np.float32)
    for rows, values in _strips(photo, cells, planes):
        strip = np.dstack([plane.clip(0) for plane in values])
        p[rows][..., classes] = strip / strip.sum(2, keepdims=True)
    return p


def _strips(
    photo: np.ndarray, cells: np.ndarray, planes: np.ndarray
) -> Iterator[tuple[slice, Iterator[np.ndarray]]]:
    """For each strip of rows, the probability of one class after another."""
    height, width = photo.shape[:2]
    coefficients = _guided(cells.astype(np.float32) / 255, planes)
    step = max(1, _STRIP_VALUES // width)
    for top in range(0, height, step):
        rows = slice(top, min(top + step, height))
        yield rows, (_evaluate(plane, photo[rows], top, height) for plane in coefficients)  # noqa: B023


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
