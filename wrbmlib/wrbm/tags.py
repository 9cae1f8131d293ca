"""Tags as the WRBM takes them."""

from typing import Any

import numpy as np

from wrbmlib.errors import InputError
from wrbmlib.rbm.arrays import as_array


def as_tags(y: Any, groups: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Check tags of shape (photos, labels) and each row's photo; without ``groups`` each row is a photo."""
    tags = as_array(y)
    if tags.ndim != 2 or not np.isin(tags, (0, 1)).all() or not tags.any():
        raise InputError(
            "y is a table of 0 and 1 with a row for each photo, a column for each label, and some 1."
        )
    groups = np.arange(len(tags)) if groups is None else as_array(groups)
    if (
        groups.shape != (n_rows,)
        or groups.dtype.kind not in "iu"
        or not 0 <= groups.min() <= groups.max() < len(tags)
    ):
        raise InputError(
            f"groups gives each of the {n_rows} rows of X its photo, a row of y from 0 to {len(tags) - 1}."
        )
    return tags.astype(bool), groups.astype(np.int64)


def best_allowed(scores: np.ndarray, tags: Any = None) -> np.ndarray:
    """The best label of each row among its ``tags``; with none, among all."""
    if tags is None:
        return scores.argmax(-1)
    allowed = as_array(tags).astype(bool)
    return np.where(allowed | ~allowed.any(-1, keepdims=True), scores, -np.inf).argmax(-1)


def led_by(mask: np.ndarray, p: np.ndarray) -> np.ndarray:
    """(height, width, labels) probabilities, in which the mask's label changes places with any better one."""
    best = p.argmax(2)
    where = np.nonzero(best != mask)
    own, other = (*where, mask[where]), (*where, best[where])
    p[own], p[other] = np.nextafter(p[other], 1), p[own]
    return p
