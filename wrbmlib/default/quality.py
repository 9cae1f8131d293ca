"""An estimate of a model's quality that needs no true masks."""

import numpy as np

from wrbmlib.default.examples import Rows
from wrbmlib.default.model import GatedWRBM

_EVERY = 4  # One photo in so many is held out.


def held_out_overlap(model: GatedWRBM, rows: Rows, prior: np.ndarray | None = None) -> np.ndarray:
    """For each label, the IoU in percent between its labels in held-out photos and what is predicted there.

    A second, quicker model learns from the other photos. The held-out photos' labels come from their tags
    and strokes, which that model never sees. ``prior`` is each photo's log P(label is present), likewise
    without its tags. A label that no held-out photo has gets NaN, and one that was placed nowhere 0.
    """
    held = np.unique(rows.photo, return_inverse=True)[1] % _EVERY == 1
    if not held.any():
        return np.full(rows.shares.shape[1], np.nan, np.float32)
    test, quick = rows.take(held), model.changed(n_updates=-(-model.n_updates // 3))
    log_p = quick.fit(*rows.take(~held)[:3]).predict_log_proba(test.visible).cpu()
    guess = (log_p.numpy() + (0 if prior is None else prior[test.photo])).argmax(1)
    label = model.boosted(rows.shares, rows.weight).argmax(1)[held]
    n_labels = rows.shares.shape[1]
    counts = np.bincount(label * n_labels + guess, test.weight, n_labels**2).reshape(n_labels, -1)
    overlap = 100 * counts.diagonal() / (counts.sum(0) + counts.sum(1) - counts.diagonal()).clip(1e-30)
    return np.where(test.shares.any(0) | ~rows.shares.any(0), overlap, np.nan)
