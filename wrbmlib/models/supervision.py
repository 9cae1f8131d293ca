"""Tags and masks as the models take them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from wrbmlib.errors import InputError


def _array(values: Any) -> np.ndarray:
    return np.asarray(values.cpu() if isinstance(values, torch.Tensor) else values)


def as_tags(y: Any, groups: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Check tags of shape (photos, labels) and each row's photo; without ``groups`` each row is a photo."""
    tags = _array(y)
    if tags.ndim != 2 or not np.isin(tags, (0, 1)).all() or not tags.any():
        raise InputError(
            "y is a table of 0 and 1 with a row for each photo, a column for each label, and some 1."
        )
    groups = np.arange(len(tags)) if groups is None else _array(groups)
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
    allowed = _array(tags).astype(bool)
    return np.where(allowed | ~allowed.any(-1, keepdims=True), scores, -np.inf).argmax(-1)


def misfits(
    photos: Sequence[np.ndarray], masks: Mapping[int, Any], name: Callable[[int], str] = "mask {!r}".format
) -> list[str]:
    """A line for each mask that has no photo or not its photo's size, and for masks that teach nothing."""
    problems, seen = [], set()
    for index in masks:
        try:
            if index not in range(len(photos)):
                raise InputError(f"{name(index)}: no such photo")
            mask = _array(masks[index])
            if mask.shape != (wanted := photos[index].shape[:2]):
                raise InputError(
                    f"{name(index)}: its (height, width) is {mask.shape}, but its photo has {wanted}"
                )
            seen |= {bool(mask.any()), bool(mask.all())}
        except InputError as error:
            problems.append(str(error))
    if len(seen) == 1 and not problems:
        problems.append(
            f"every mask is all {'object' if True in seen else 'background'}; draw the object white on black"
        )
    return problems
