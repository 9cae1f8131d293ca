"""Scores, in percent, and the baselines that never look at a pixel."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wrbmlib.errors import InputError
from wrbmlib.files.classes import UNLABELLED
from wrbmlib.files.pieces import count_pieces

NAMES = ["class accuracy", "pixel accuracy", "mean IoU"]
KNOWN, UNKNOWN = PROTOCOLS = "tags known", "tags unknown"
"""A test photo is labelled among its true tags, or among all classes."""


def confusion(truths: Iterable[np.ndarray], guesses: Iterable[np.ndarray], n_classes: int) -> np.ndarray:
    """Pixel counts by true class (rows) and guessed class, without unlabelled pixels."""
    counts = np.zeros(256 * 256, np.int64)
    for truth, guess in zip(truths, guesses, strict=True):
        counts += np.bincount((truth.astype(np.uint16) << 8 | guess).ravel(), minlength=len(counts))
    counts[UNLABELLED << 8 :] = 0
    return counts.reshape(256, 256)[:n_classes, :n_classes]


def per_class(counts: np.ndarray, classes: Sequence[str] | None = None) -> pd.DataFrame:
    """Accuracy and IoU of each class that has true pixels."""
    true, hit = counts.sum(1), counts.diagonal()
    if not true.any():
        raise InputError("The true masks have no labelled pixel.")
    union = true + counts.sum(0) - hit
    table = pd.DataFrame({"accuracy": hit / true.clip(1), "IoU": hit / union.clip(1)}, index=classes)
    return 100 * table[true > 0]


def summarise(counts: np.ndarray) -> dict[str, float]:
    """The three scores of one confusion matrix. Means run over the classes that have true pixels."""
    means = per_class(counts).mean()
    values = means["accuracy"], 100 * counts.trace() / counts.sum(), means["IoU"]
    return dict(zip(NAMES, map(float, values), strict=True))


def foreground_iou(truth: np.ndarray, guess: np.ndarray) -> float:
    """IoU of one photo's boolean masks; two empty masks agree."""
    union = np.count_nonzero(truth | guess)
    return 100 * np.count_nonzero(truth & guess) / union if union else 100.0


def pieces(masks: Iterable[np.ndarray], classes: Iterable[int]) -> int:
    """How many connected pieces of these classes the masks have in all."""
    return sum(count_pieces(mask, k) for mask, k in product(masks, classes))


def pixel_accuracy(truth: np.ndarray, guess: np.ndarray) -> float:
    """Percent of pixels on which boolean masks agree."""
    return 100 * float((truth == guess).mean())


def shuffled_accuracy(truth: np.ndarray, guesses: np.ndarray) -> float:
    """The pixel accuracy to expect if every guess is dealt to another image at random."""
    n, on_true, on_guess = len(truth), truth.sum(0), guesses.sum(0)
    agreeing = (on_true * on_guess + (n - on_true) * (n - on_guess)).mean()
    return float(100 * agreeing - n * pixel_accuracy(truth, guesses)) / (n * (n - 1))


def predicted(model: Any, split: Any, protocol: str) -> list[np.ndarray]:
    """A ``Segmenter``'s masks of a dataset's photos, in the dataset's numbering of classes."""
    known = [[name for name in own if name in model.classes_] for own in split.names]
    numbers = np.array([split.classes.index(name) for name in model.classes_], np.uint8)
    return [numbers[mask] for mask in model.predict(split.photos, known if protocol == KNOWN else None)]


def blind_baselines(
    train_tags: np.ndarray, test_tags: np.ndarray, areas: np.ndarray
) -> dict[tuple[str, str], np.ndarray]:
    """Confusion matrices of ways to paint a photo without seeing it, by protocol and method.

    ``areas[i, k]`` counts the true pixels of class k in test photo i. The random baseline is the
    expectation of drawing one of the photo's tags for each region.
    """
    frequency, one_hot = train_tags.sum(0), np.eye(train_tags.shape[1])
    own = test_tags | ~test_tags.any(1, keepdims=True)
    shares = {
        (KNOWN, "rarest own tag"): one_hot[np.where(own, frequency, np.inf).argmin(1)],
        (KNOWN, "commonest own tag"): one_hot[np.where(own, frequency, -1).argmax(1)],
        (KNOWN, "random own tag"): own / own.sum(1, keepdims=True),
        (UNKNOWN, "commonest tag"): one_hot[np.full(len(own), frequency.argmax())],
    }
    return {(protocol, f"no pixels: {name}"): areas.T @ share for (protocol, name), share in shares.items()}
