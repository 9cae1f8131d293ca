"""What training tells its user about the labels, and about the model that came of them."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from wrbmlib.errors import log
from wrbmlib.files.classes import BACKGROUND

_TOGETHER = 0.95  # Of the photos that have either tag. So few others cannot tell two tags apart.
_WEAK = 40  # A held-out IoU below this is near what guessing between two classes gives, which is 33.


def inseparable(tags: np.ndarray, classes: list[str], drawn: set[str]) -> list[list[str]]:
    """Sets of classes that (photos, classes) tags nearly always name together, with two or more undrawn."""
    both = tags.T.astype(np.float32) @ tags
    either = np.add.outer(both.diagonal(), both.diagonal()) - both
    count, part = connected_components(both > _TOGETHER * either)
    sets = [np.compress(part == k, classes).tolist() for k in range(count)]
    return [names for names in sets if len(set(names) - drawn) > 1]


def warn_of_labels(tags: np.ndarray, classes: list[str], drawn: set[str]) -> None:
    """Name the classes that the labels cannot tell apart, and say what would."""
    for names in inseparable(tags, classes, drawn):
        if BACKGROUND in names and len(names) == 2:
            log.warning(
                "%r is on nearly every photo, so it is taken to be what stands out in them. If that is "
                "wrong, add photos without it, or give a dab of it and of the background with --masks.",
                names[1],
            )
        else:
            log.warning(
                "The tags cannot tell these apart, as they are nearly always on the same photos: %s. "
                "Give a dab of each on a few photos with --masks, or add photos with one and not the others.",
                ", ".join(name for name in names if name != BACKGROUND),
            )


def verdict(quality: pd.Series) -> str:
    """A sentence or two on the held-out IoU of each class."""
    known = quality.drop(BACKGROUND, errors="ignore").dropna().sort_values()
    if known.empty:
        return "There are too few photos to estimate the model's quality; look at its masks."
    text = (
        f"Estimated quality: {known.mean():.0f} of 100. This is the IoU with which the model finds its "
        "classes in held-out photos, by the labels that their tags and masks give."
    )
    if len(weak := known[known < _WEAK]):
        text += f"\nHardly learnt: {', '.join(f'{name} ({iou:.0f})' for name, iou in weak.items())}. "
        text += "Check their tags, add photos of them, or give a few dabs or masks with --masks."
    return text
