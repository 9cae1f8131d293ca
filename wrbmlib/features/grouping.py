"""Groups of alike patches. Training sees a few dozen of them a photo, not a thousand patches."""

from typing import NamedTuple, Self

import numpy as np

from wrbmlib.features.backbone import Patches


class Groups(NamedTuple):
    """One photo's groups, or those of many photos stacked along a first axis."""

    features: np.ndarray  # (groups, width): the mean of their patches, float16
    area: np.ndarray  # (groups,): share of the photo; 0 for an unused group
    saliency: np.ndarray  # (groups,): log odds of being an object, about 0 for an average group
    summary: np.ndarray  # (width,): the photo's class token


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1."""
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-6)


class Grouping(NamedTuple):
    """Which of one photo's patches belong together."""

    member: np.ndarray  # (patches,): each one's group
    average: np.ndarray  # (groups, patches): weights that sum to 1 in a used group
    area: np.ndarray  # (groups,)

    @classmethod
    def of(cls, features: np.ndarray, count: int) -> Self:
        """Spherical k-means on (rows, columns, width).

        Each seed is the patch least like the seeds so far, so a small object gets a group of its own.
        """
        points = unit(features.reshape(-1, features.shape[-1]).astype(np.float32))
        likeness, seeds = points @ unit(points.mean(0)), []
        for _ in range(count):
            seeds.append(points[likeness.argmin()])
            likeness = np.maximum(likeness, points @ seeds[-1])
        centres = np.stack(seeds)
        for _ in range(4):
            member = (centres @ points.T).argmax(0)
            members = (np.arange(count)[:, None] == member).astype(np.float32)
            centres = unit(members @ points)
        sizes = members.sum(1)
        return cls(member, members / sizes[:, None].clip(1), sizes / sizes.sum())

    def mean(self, grid: np.ndarray) -> np.ndarray:
        """Each group's mean of values of shape (rows, columns) or (rows, columns, width)."""
        return self.average @ grid.reshape(-1, *grid.shape[2:]).astype(np.float32)

    def attention(self, patches: Patches) -> np.ndarray:
        """The log of how much the class token attends to each group."""
        return np.log(self.mean(patches.attention).mean(1) + 0.05)


def group_patches(patches: Patches, count: int) -> Groups:
    """Pool a photo's patches. An object is what the class token attends to and what avoids the border."""
    groups = Grouping.of(patches.features, count)
    border = np.ones(patches.attention.shape[:2], np.float32)
    border[1:-1, 1:-1] = 0
    saliency = groups.attention(patches) - np.log(groups.mean(border) / border.mean() + 0.3)
    return Groups(groups.mean(patches.features).astype(np.float16), groups.area, saliency, patches.summary)
