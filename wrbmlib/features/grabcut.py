"""GrabCut (Rother, Kolmogorov and Blake 2004) on a coarse labelling of objects."""

import cv2
import numpy as np

from wrbmlib.features.superpixels import at_most

_PIXELS, _LEAST_SEED = 20_000, 20


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A label image at another (height, width), by nearest neighbour."""
    return cv2.resize(labels, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)


def grabcut(photo: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Refine a boolean mask of objects; the result has the mask's size. The photo's rim is background.

    The mask is returned as it is if either side is too small to learn colours from, or would vanish.
    """
    small = at_most(photo, _PIXELS)
    seeds = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    inside = resize_labels(objects.view(np.uint8), small.shape)[1:-1, 1:-1]
    seeds[1:-1, 1:-1] = np.where(inside, cv2.GC_PR_FGD, cv2.GC_PR_BGD)
    if not _LEAST_SEED <= inside.sum() <= seeds.size - _LEAST_SEED:
        return objects
    cv2.setRNGSeed(0)
    cv2.grabCut(small, seeds, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    cut = (seeds == cv2.GC_PR_FGD).astype(np.float32)
    return cv2.resize(cut, objects.shape[::-1]) > 0.5 if cut.any() else objects
