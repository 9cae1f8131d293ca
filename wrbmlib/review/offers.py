"""Which photo is most worth correcting.

A photo is unsure of a class as far as its patches' probabilities of it are neither 0 nor 1. That is measured
beside the class's area in all photos, so that small classes get their turn. A class counts for less as the
photos that are unsure of it are corrected.
"""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.special import softmax

from wrbmlib.default.examples import Example
from wrbmlib.default.labeller import Labeller


def most_worth(
    model: Labeller, photos: Mapping[str, tuple[np.ndarray, Example]], done: Collection[str]
) -> str:
    """The best of the photos that are not ``done``. Each has its summary and a sample of patches."""
    areas, unsure = [], []
    for summary, example in photos.values():
        p = softmax(model.model.predict_log_proba(example.visible).cpu().numpy() + model.expected(summary), 1)
        areas.append(example.weight @ p)
        unsure.append(example.weight @ (p * (1 - p)))
    shares, is_done = (
        np.array(unsure) / np.sum(areas, 0).clip(1e-3),
        np.array([name in done for name in photos]),
    )
    worth = shares @ (1 / (1 + shares[is_done].sum(0) / shares.max(0).clip(1e-9)))
    return list(photos)[np.where(is_done, -1, worth).argmax()]
