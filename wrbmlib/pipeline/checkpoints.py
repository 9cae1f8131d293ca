"""Training a masked RBM so that an interrupted stage carries on, and a later one finds it done."""

import time
from pathlib import Path

import numpy as np

from wrbmlib.files.cache import fetch, fingerprint, keep, source_fingerprint
from wrbmlib.masked.model import MaskedRBM

_FOLLOWED = 6
_CODE = source_fingerprint(Path(__file__), *(Path(__file__).parents[1] / name for name in ("rbm", "masked")))


def fit_or_resume(
    model: MaskedRBM, images: np.ndarray, backgrounds: np.ndarray, seconds: float
) -> np.ndarray:
    """``model.fit(images, backgrounds=backgrounds)``, with a checkpoint in the cache every so many seconds.

    Returns the first images' masks after each epoch, of shape (epochs + 1, images, height, width).
    """
    key = fingerprint(_CODE, model.to_settings(), images, backgrounds)
    resume = fetch(key)
    if resume is None:
        model.fit_background(backgrounds)
    elif "epoch" not in resume:  # It is finished.
        model.set_state(resume)
        return resume["history"]
    history, saved = list(resume["history"][:-1]) if resume else [], time.monotonic()
    for training in model.epochs(images, resume=resume):
        history.append(training.shapes()[:_FOLLOWED].copy())
        if time.monotonic() - saved >= seconds:
            keep(key, training.state() | {"history": np.stack(history)})
            saved = time.monotonic()
    keep(key, model.get_state() | {"history": np.stack(history)})
    return np.stack(history)
