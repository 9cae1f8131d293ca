"""Groups of alike patches. Training sees a few dozen of them a photo, not a thousand patches."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize

from wrbmlib.default.backbone import Patches

_ROUNDS = 4  # Of k-means; its seeds are already far apart.
_AREA_POWER = 0.65  # Below 1, a small group counts for more than its area.
_LEAST_ATTENTION = 0.05  # Of an even share. It bounds the log odds of a group that gets none.


class Groups(NamedTuple):
    """One photo's groups, or those of many photos stacked along a first axis, as arrays or tensors."""

    features: Any  # (groups, width): the mean of their patches
    area: Any  # (groups,): share of the photo; 0 for an unused group
    saliency: Any  # (groups,): log odds of being an object, about 0 for an average group

    @property
    def weight(self) -> Tensor:
        """How much each group counts within its photo, for stacked tensors."""
        return normalize(self.area**_AREA_POWER, p=1, dim=1)


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1."""
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-6)


def affinity(features: Tensor, sharpness: float, log_weight: Tensor | float = 0.0) -> Tensor:
    """Rows that average over a photo's regions or patches, most over those that look alike."""
    directions = normalize(features, dim=-1)
    return (directions @ directions.mT).mul_(sharpness).add_(log_weight).softmax(-1)


def group_patches(patches: Patches, count: int) -> tuple[np.ndarray, Groups]:
    """Each patch's group, and the groups. Their saliency is the log of the class token's attention.

    This is spherical k-means. Each seed is the patch least like the seeds so far, so a small object gets
    a group of its own.
    """
    points = unit(patches.features.reshape(-1, patches.features.shape[-1]).astype(np.float32))
    likeness, seeds = points @ unit(points.mean(0)), []
    for _ in range(count):
        seeds.append(points[likeness.argmin()])
        likeness = np.maximum(likeness, points @ seeds[-1])
    centres = np.stack(seeds)
    for _ in range(_ROUNDS):
        member = (centres @ points.T).argmax(0)
        members = (np.arange(count)[:, None] == member).astype(np.float32)
        centres = unit(members @ points)
    features, attention = (group_means(member, count, grid) for grid in (patches.features, patches.attention))
    saliency = np.log(attention.mean(1) + _LEAST_ATTENTION)
    return member, Groups(features.astype(np.float16), members.mean(1), saliency)


def group_means(member: np.ndarray, count: int, grid: np.ndarray) -> np.ndarray:
    """Each group's mean of values of shape (rows, columns) or (rows, columns, width)."""
    members = (np.arange(count)[:, None] == member).astype(np.float32)
    rows = grid.reshape(-1, *grid.shape[2:]).astype(np.float32)
    return members / members.sum(1, keepdims=True).clip(1) @ rows
