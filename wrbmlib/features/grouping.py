"""Groups of alike patches. Training sees a few dozen of them a photo, not a thousand patches."""

from typing import NamedTuple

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


def membership(features: np.ndarray, count: int) -> np.ndarray:
    """One-hot (groups, patches) by spherical k-means.

    Each seed is the patch least like the seeds so far, so a small object gets a group of its own.
    """
    points = unit(features.reshape(-1, features.shape[-1]).astype(np.float32))
    likeness, seeds = points @ unit(points.mean(0)), []
    for _ in range(count):
        seeds.append(points[likeness.argmin()])
        likeness = np.maximum(likeness, points @ seeds[-1])
    centres = np.stack(seeds)
    for _ in range(4):
        members = (np.arange(count)[:, None] == (centres @ points.T).argmax(0)).astype(np.float32)
        centres = unit(members @ points)
    return members


def group_patches(patches: Patches, count: int) -> Groups:
    """Pool a photo's patches. An object is what the class token attends to and what avoids the border."""
    members = membership(patches.features, count)
    sizes = members.sum(1)
    average = members / sizes[:, None].clip(1)
    border = np.ones(patches.attention.shape[:2], np.float32)
    border[1:-1, 1:-1] = 0
    attention = average @ patches.attention.astype(np.float32).mean(2).ravel()
    saliency = np.log(attention + 0.05) - np.log(average @ border.ravel() / border.mean() + 0.3)
    features = average @ patches.features.reshape(members.shape[1], -1).astype(np.float32)
    return Groups(features.astype(np.float16), sizes / sizes.sum(), saliency, patches.summary)
