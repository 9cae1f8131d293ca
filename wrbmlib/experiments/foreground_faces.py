"""The default foreground preset on faces, with more and more masks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import cv2
import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from wrbmlib.base import settings
from wrbmlib.datasets.dataset import Dataset
from wrbmlib.datasets.faces import Faces, faces
from wrbmlib.datasets.toys import cartoon_faces, grey, patches, sample_photos
from wrbmlib.experiments.foreground import ForegroundExperiment, seeded
from wrbmlib.features.upsample import upsample_probability
from wrbmlib.files.cache import fingerprint
from wrbmlib.presets.layers import FeatureForeground, coverage
from wrbmlib.stage import Stage
from wrbmlib.threads import thread_map

MODEL, LINEAR, MEAN_MASK = "layered model", "linear classifier", "mean true mask"
WHOLE, CROP, AREA = "whole photo", "central crop", "foreground area"
_SHOWN = 6

Predictor = Callable[[np.ndarray], np.ndarray]
"""Maps a photo's (rows, columns, width) patches to their probabilities."""


@dataclass
class FacePhotos:
    """RGB photos and boolean masks. Without Part Labels there are no masks, and ``why_no_masks`` says why."""

    train: Sequence[np.ndarray]
    test: Sequence[np.ndarray]
    backgrounds: Sequence[np.ndarray]
    train_masks: Sequence[np.ndarray] = ()
    test_masks: Sequence[np.ndarray] = ()
    why_no_masks: str = ""

    def fingerprint(self) -> str:
        """A hash of all photos and masks."""
        parts = self.train, self.test, self.backgrounds, self.train_masks, self.test_masks
        return fingerprint([fingerprint(picture) for part in parts for picture in part])


def accuracies(truth: np.ndarray, probability: np.ndarray) -> dict[str, float]:
    """Percent of the mask's pixels that are right: of all, and of the paper's central 210 of 250."""
    right = (cv2.resize(probability, truth.shape[::-1]) > 0.5) == truth
    top, left = (round(size * 20 / 250) for size in truth.shape)
    centre = right[top : len(right) - top, left : right.shape[1] - left]
    return {name: 100 * np.count_nonzero(part) / part.size for name, part in ((WHOLE, right), (CROP, centre))}


def linear_classifier(grids: Sequence[np.ndarray], covered: Sequence[np.ndarray], c: float) -> Predictor:
    """Logistic regression on the patches of the photos with masks."""
    rows = np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in grids], dtype=np.float32)
    labels = np.concatenate([part.ravel() for part in covered]) > 0.5
    fitted = LogisticRegression(C=c, max_iter=500).fit(rows, labels)
    return lambda grid: expit(grid.astype(np.float32) @ fitted.coef_[0] + fitted.intercept_[0])


@settings
class MaskCurve(ForegroundExperiment):
    """The ``foreground_faces`` section of ``params.yaml``."""

    faces: Literal["lfw", "cartoons"] = "cartoons"
    n_train: PositiveInt = 300
    n_scored: PositiveInt = 927
    n_masks: list[NonNegativeInt] = field(default_factory=lambda: [0, 1, 3, 10, 100])
    linear_c: PositiveFloat = 0.01

    def data(self, stage: Stage) -> FacePhotos:
        """Faces to train on and to score, and photos without people."""
        if self.faces == "lfw":
            return self.from_lfw(faces(stage.downloads), stage.dataset("voc"))
        rng, n = np.random.default_rng(self.split == "test"), self.n_train
        clutter = patches([grey(p) for p in sample_photos("train")], 2 * n + self.n_scored, 64, rng, (1, 3))
        drawn, masks = cartoon_faces(clutter[n:], rng)
        photos = [np.dstack([(255 * image).astype(np.uint8)] * 3) for image in (*clutter[:n], *drawn)]
        truth = list(masks > 0.5)
        return FacePhotos(photos[n : 2 * n], photos[2 * n :], photos[:n], truth[:n], truth[n:])

    def from_lfw(self, lfw: Faces, voc: Dataset) -> FacePhotos:
        """Evenly spaced faces of the Part Labels splits or, without those, of alternate photos."""
        backgrounds = voc.train.take(np.flatnonzero(~voc.train.tags[:, voc.classes.index("person")])).photos
        names = list(lfw.photo_files)
        splits = lfw.splits or {"train": names[::2], self.split: names[1::2]}
        train, scored = (
            splits[name][:: max(1, len(splits[name]) // count)][:count]
            for name, count in (("train", self.n_train), (self.split, self.n_scored))
        )
        masks = (list(lfw.masks(part)) if lfw.splits else [] for part in (train, scored))
        return FacePhotos(
            lfw.photos(train),
            list(lfw.photos(scored)),
            backgrounds,
            next(masks),
            next(masks),
            lfw.why_no_masks,
        )

    def run(
        self, preset: FeatureForeground, data: FacePhotos
    ) -> tuple[pd.DataFrame, dict[str, list[np.ndarray]]]:
        """Scores by method, number of masks and seed; and the first seed's masks of a few faces."""
        train, backgrounds = (
            list(thread_map(preset.describe, part)) for part in (data.train, data.backgrounds)
        )
        test = list(thread_map(preset.patches, data.test))
        saved = {
            seed: seeded(preset, seed).fit_background(backgrounds).get_background() for seed in self.seeds
        }
        shown: dict[int, list[np.ndarray]] = {}

        def learn(method: str, n_masks: int, seed: int) -> Predictor:
            chosen = np.random.default_rng(seed).permutation(len(train))[:n_masks].tolist()
            given = {row: coverage(data.train_masks[row], train[row].patches.shape) for row in chosen}
            if method == LINEAR:
                return linear_classifier(
                    [train[row].patches for row in given], [*given.values()], self.linear_c
                )
            model = seeded(preset, seed).set_background(saved[seed]).fit(train, given)
            return lambda grid: model.infer(grid)[0]

        def work(task: tuple[str, int, int]) -> pd.Series:
            predict, scores = learn(*task), []
            for row, (photo, grid) in enumerate(zip(data.test, test, strict=True)):
                probability = upsample_probability(photo, predict(grid))
                scores.append({AREA: 100 * float((probability > 0.5).mean())})
                if data.test_masks:
                    scores[-1] |= accuracies(data.test_masks[row], probability)
                if row < _SHOWN and (task[0], task[2]) == (MODEL, self.seeds[0]):
                    shown.setdefault(task[1], []).append(probability)
            return pd.DataFrame(scores).mean()

        counts = [n for n in self.n_masks if n <= len(data.train_masks)] or [0]
        tasks = [(m, n, s) for m in (MODEL, LINEAR) for n in counts for s in self.seeds if n or m == MODEL]
        index = pd.MultiIndex.from_tuples(tasks, names=["method", "masks", "seed"])
        scores = pd.DataFrame(self.each(work, tasks), index)
        return scores, {"1 mask" if n == 1 else f"{n} masks": shown[n] for n in counts}


def mean_mask_scores(data: FacePhotos) -> dict[str, float]:
    """The baseline that never looks at a photo: the mean of all training faces' true masks."""
    if not data.test_masks:
        return {}
    mean = np.asarray(np.mean(data.train_masks, 0, dtype=np.float32))
    return dict(pd.DataFrame([accuracies(truth, mean) for truth in data.test_masks]).mean())
