"""``Segmenter.score``: how well a model's masks agree with true masks or, for want of those, with tags."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from wrbmlib.errors import InputError, refuse
from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.drawn import Drawn
from wrbmlib.files.masks import occurring
from wrbmlib.files.photos import as_photo
from wrbmlib.files.sources import gather
from wrbmlib.files.tags import numerals
from wrbmlib.parallel import thread_map
from wrbmlib.scores import confusion, summarise
from wrbmlib.segmenters.labels import Labels, are_masks

Predict = Callable[[np.ndarray], np.ndarray]


def _masks(predict: Predict, sources: Sequence[Any]) -> Iterator[np.ndarray]:
    return thread_map(lambda source: predict(as_photo(source)), sources)


def mask_overlap(
    predict: Predict, classes: list[str], photos: Any, masks: Any, indexed: Sequence[str]
) -> float:
    """Mean IoU. ``indexed`` names the indices of masks that have no class list; any more are always wrong."""
    names, sources = gather(photos, without=[masks])
    more = numerals(UNLABELLED)[len(indexed) :] if are_masks(masks) else []
    drawn = Drawn(masks, names, [*indexed, *more], background=BACKGROUND in classes, edited=False)
    shown = drawn.shown(sources)
    refuse("Masks that cannot be used", drawn.problems)
    both = classes + sorted(set().union(*shown.values()) - set(classes))
    truths = (drawn.numbered(both, row) for row in shown)
    counts = confusion(truths, _masks(predict, [sources[row] for row in shown]), len(both))
    return summarise(counts)["mean IoU"] / 100


def tag_overlap(predict: Predict, classes: list[str], labels: Labels) -> float:
    """For each tag, the IoU of the photos that have it and those in which it is painted; then their mean."""
    tags = [name for name in labels.classes if name != BACKGROUND]
    if not set(tags) & set(classes):
        raise InputError(f"None of these photos' tags ({', '.join(tags)}) is a class of the model.")
    painted = np.array(
        [np.isin(tags, [classes[k] for k in occurring(own)]) for own in _masks(predict, labels.sources)]
    )
    given = labels.tags[:, [labels.classes.index(name) for name in tags]]
    return float(np.mean((painted & given).sum(0) / (painted | given).sum(0)))
