"""GrabCut (Rother, Kolmogorov and Blake 2004) on a coarse labelling of objects."""

import cv2
import numpy as np

from wrbmlib.wrbm.superpixels import at_most

_PIXELS = 20_000  # GrabCut's time grows with them, and superpixels are no finer.
_LEAST_SEED = 20  # Pixels that its colour models need on each side.


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A label image at another (height, width), by nearest neighbour."""
    return cv2.resize(labels, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)


def grabcut(photo: np.ndarray, probable: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """Refine a boolean mask of probable objects, keeping the ``sure`` ones. The photo's rim is background.

    The result has the masks' size. It is ``probable`` if either side is too small to learn colours from.
    """
    small = at_most(photo, _PIXELS)
    levels = np.select([sure, probable], [cv2.GC_FGD, cv2.GC_PR_FGD], cv2.GC_PR_BGD).astype(np.uint8)
    seeds = resize_labels(levels, small.shape)
    seeds[[0, -1]] = seeds[:, [0, -1]] = cv2.GC_BGD
    if not _LEAST_SEED <= np.count_nonzero(seeds & 1) <= seeds.size - _LEAST_SEED:  # Odd levels are objects.
        return probable
    cv2.setRNGSeed(0)
    cv2.grabCut(small, seeds, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 1, cv2.GC_INIT_WITH_MASK)
    return cv2.resize((seeds & 1).astype(np.float32), probable.shape[::-1]) > 0.5
