"""Training a masked RBM so that an interrupted stage carries on, and a later one finds it done."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wrbmlib.files.cache import fetch, fingerprint, keep, source_fingerprint
from wrbmlib.masked.pictures import as_photos
from wrbmlib.masked.preset import PixelForeground
from wrbmlib.rbm.arrays import nest

_FOLLOWED = 6
_CODE = source_fingerprint(Path(__file__), *(Path(__file__).parents[1] / name for name in ("rbm", "masked")))


def fit_or_resume(
    preset: PixelForeground, images: np.ndarray, backgrounds: Sequence[np.ndarray], seconds: float
) -> np.ndarray:
    """Train as ``wrbm train-foreground`` does on grey images, with a checkpoint every so many seconds.

    Returns the first images' masks after each epoch, of shape (epochs + 1, images, height, width).
    """
    key = fingerprint(_CODE, preset.to_settings(), images, *backgrounds)
    if resume := fetch(key):
        preset.set_state(resume)
        if "epoch" not in resume:  # It is finished.
            return resume["history"]
    else:
        preset.fit_background(backgrounds)
    history, saved = list(resume["history"][:-1]) if resume else [], time.monotonic()
    for training in preset.epochs(as_photos(images), resume=resume):
        history.append(training.shapes()[:_FOLLOWED].copy())
        if time.monotonic() - saved >= seconds:
            keep(key, training.state() | {"history": np.stack(history)})
            saved = time.monotonic()
    background = nest(background=preset.get_background())
    keep(key, preset.get_state() | background | {"history": np.stack(history)})
    return np.stack(history)
