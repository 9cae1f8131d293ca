"""How many patches a photo needs. A trial on some of the training photos shows how small the classes are."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from wrbmlib.default.backbone import Backbone
from wrbmlib.default.groups import spaced
from wrbmlib.errors import log

Trial = Callable[[], tuple[np.ndarray, np.ndarray]]
"""Gives each class's typical size, in patches, and its held-out IoU."""

_ENOUGH = 8.0  # Patches, for the median class.
_POOR, _CLOSER = 15.0, 4  # If no class has this IoU, all may be too small to find: so many times the patches.
_STEP = 1.5  # A smaller rise is not worth its time.
_MEASURED = 9  # Photos whose size is looked at.


def choose_patches(photos: Sequence[np.ndarray], backbone: Backbone, finest: int, trial: Trial) -> int:
    """The backbone's ``max_patches``, doubled as often as the classes need and the photos' pixels allow."""
    pixels = np.median([photos[row][..., 0].size for row in spaced(len(photos), _MEASURED)])
    patches, most = backbone.max_patches, min(finest, int(pixels / backbone.patch_size() ** 2))
    if backbone.side or most < _STEP * patches:
        return patches
    sizes, overlap = trial()
    times = 2 ** math.ceil(math.log2(_ENOUGH / np.median(sizes[sizes > 0]))) if sizes.any() else 1
    if len(overlap := overlap[~np.isnan(overlap)]) and overlap.max() < _POOR:
        times = max(times, _CLOSER)
    if times > 1:
        patches = min(times * patches, most)
        log.info("The classes are small, so photos get up to %d patches, which takes longer.", patches)
    return patches
