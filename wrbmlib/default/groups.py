"""Groups of alike patches. Tags are placed among a few dozen of them a photo, not a thousand patches."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from wrbmlib.rbm.products import linear

GROUPS = 48
"""In a photo: enough for a small thing to get one of its own."""
_ROUNDS = 4  # Of k-means; its seeds are already far apart.
_AREA_POWER = 0.65  # Below 1, a small group counts for more than its area.
_LEAST_ATTENTION, _LEAST_BORDER = 0.05, 0.3  # Of an even share. They bound the logarithms.


class Groups(NamedTuple):
    """One photo's groups, or those of many photos stacked along a first axis, as arrays or tensors."""

    features: Any  # (groups, width): the mean of their patches
    area: Any  # (groups,): share of the photo; 0 for an unused group
    attention: Any  # (groups,): log of the class token's attention, 0 for an even share
    border: Any  # (groups,): log of the share of the photo's border, likewise
    off_centre: Any  # (groups,): mean squared distance from the centre; 1 is the middle of an edge

    @property
    def weight(self) -> Tensor:
        """How much each group counts within its photo, for stacked tensors."""
        return normalize(self.area**_AREA_POWER, p=1, dim=1)


def spaced(length: int, most: int) -> list[int]:
    """At most so many indices below ``length``, evenly spaced."""
    count = min(length, most)
    return [k * length // count for k in range(count)]


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1."""
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-6)


def affinity(features: Tensor, sharpness: float, log_weight: Tensor | float = 0.0) -> Tensor:
    """Rows that average over a photo's groups or patches, most over those that look alike."""
    directions = normalize(features, dim=-1)
    cosines = linear(directions, directions) if directions.ndim == 2 else directions @ directions.mT
    return cosines.mul_(sharpness).add_(log_weight).softmax(-1)


def far_apart(points: np.ndarray, count: int) -> np.ndarray:
    """So many rows' indices, each drawn by its squared distance from those before, as k-means++ does."""
    chosen, distance, lengths = [], np.ones(len(points), np.float32), np.square(points).sum(1)
    for k, draw in enumerate(np.random.default_rng(0).random(count)):
        total = distance.cumsum()
        chosen.append(new := total.searchsorted(np.float32(draw) * total[-1]))
        to_new = (lengths + lengths[new] - 2 * (points @ points[new])).clip(0)
        distance = np.minimum(distance, to_new) if k else to_new
    return np.array(chosen)


def group_patches(features: np.ndarray, attention: np.ndarray, step: int = 1) -> tuple[np.ndarray, Groups]:
    """Each patch's group, on the grid of (rows, columns, width) features, and the groups.

    This is spherical k-means. Each seed is the patch least like the seeds so far, so a small thing gets
    a group of its own. It compares every ``step``-th feature.
    """
    rows = torch.as_tensor(features).reshape(attention.size, -1).float().numpy()  # Faster than numpy at this.
    points = unit(rows[:, ::step])
    likeness, seeds = points @ unit(points.mean(0)), []
    for _ in range(GROUPS):
        seeds.append(points[likeness.argmin()])
        likeness = np.maximum(likeness, points @ seeds[-1])
    centres = np.stack(seeds)
    for _ in range(_ROUNDS):
        member = (centres @ points.T).argmax(0)
        members = (np.arange(GROUPS)[:, None] == member).astype(np.float32)
        centres = unit(members @ points)
    means, border = members / members.sum(1, keepdims=True).clip(1), np.ones(attention.shape, np.float32)
    border[1:-1, 1:-1] = 0
    y, x = (((np.arange(size, dtype=np.float32) + 0.5) * 2 / size - 1) ** 2 for size in attention.shape)
    return member.astype(np.uint8).reshape(attention.shape), Groups(
        (means @ rows).astype(np.float16),
        members.mean(1),
        np.log(means @ attention.ravel() + _LEAST_ATTENTION),
        np.log(means @ border.ravel() / border.mean() + _LEAST_BORDER),
        means @ np.add.outer(y, x).ravel(),
    )
