"""The default foreground preset on unaligned objects: one model for each class, with no masks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from wrbmlib.base import Fraction, settings
from wrbmlib.datasets.dataset import Dataset
from wrbmlib.experiments.foreground import ForegroundExperiment, seeded
from wrbmlib.features.upsample import upsample_probability
from wrbmlib.files.classes import UNLABELLED
from wrbmlib.models.mixture import affinity
from wrbmlib.models.patchwise import Grouped
from wrbmlib.presets.layers import FeatureForeground
from wrbmlib.scores import foreground_iou
from wrbmlib.threads import thread_map

MODEL, BOX, SALIENCY = "layered model", "centred box", "saliency"


def class_iou(truth: np.ndarray, label: int, guess: np.ndarray) -> float:
    """IoU of a boolean guess with one class of a mask, without its unlabelled pixels."""
    return foreground_iou(truth == label, guess & (truth != UNLABELLED))


def centred_box(shape: Sequence[int], side: float) -> np.ndarray:
    """A box whose sides are this part of the photo's."""
    y, x = (np.abs((np.arange(size) + 0.5) / size - 0.5) < side / 2 for size in shape[:2])
    return np.outer(y, x)


def salient(photo: np.ndarray, seen: Grouped, margin: float, smoothing: float) -> np.ndarray:
    """What is more salient than its photo's mean by ``margin``, refined as the model's masks are."""
    odds = 3 * (seen.saliency - seen.area @ seen.saliency - margin)
    rows = torch.tensor(seen.patches).float().flatten(0, 1)
    probability = affinity(rows, smoothing).numpy() @ expit(odds, dtype=np.float32)[seen.member]
    return upsample_probability(photo, probability.reshape(seen.patches.shape[:2])) > 0.5


@settings
class ClassByClass(ForegroundExperiment):
    """The ``foreground_objects`` section of ``params.yaml``."""

    box_side: Fraction = 0.6
    saliency_margin: float = 1.0

    def run(
        self, preset: FeatureForeground, data: Dataset
    ) -> tuple[pd.DataFrame, dict[str, list[np.ndarray]]]:
        """Mean IoU of each method by class and seed; and one photo of each class with its masks.

        A class is learnt from the training photos that have it against those that do not, and scored on
        the test photos that have it.
        """
        data = data.validation(3) if self.split == "validation" else data
        train, test = (list(thread_map(preset.describe, part.photos)) for part in (data.train, data.test))
        tags = data.train.tags
        labels = np.flatnonzero(tags.any(0) & ~tags.all(0) & data.test.tags.any(0)).tolist()

        def work(label: int) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
            photos, others = ([train[row] for row in np.flatnonzero(tags[:, label] == has)] for has in (1, 0))
            models = [seeded(preset, seed).fit_background(others).fit(photos) for seed in self.seeds]
            scores = []
            for row in np.flatnonzero(data.test.tags[:, label]).tolist():
                photo, truth = data.test.photos[row], data.test.masks[row]
                blind = {
                    BOX: centred_box(photo.shape, self.box_side),
                    SALIENCY: salient(photo, test[row], self.saliency_margin, preset.model.smoothing),
                }
                for seed, model in zip(self.seeds, models, strict=True):
                    guesses = blind | {
                        MODEL: upsample_probability(photo, model.infer(test[row].patches)[0]) > 0.5
                    }
                    ious = {name: class_iou(truth, label, guess) for name, guess in guesses.items()}
                    scores.append({"class": data.classes[label], "seed": seed} | ious)
            example = {"photo": photo, "true mask": truth == label} | guesses
            return pd.DataFrame(scores).groupby(["class", "seed"]).mean(), example

        tables, examples = zip(*self.each(work, labels), strict=True)
        return pd.concat(tables), {name: [example[name] for example in examples] for name in examples[0]}
