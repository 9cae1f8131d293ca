"""The masked RBM on faces: segmentation, and matching a face across two backgrounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt
from scipy.spatial.distance import cdist

from wrbmlib.base import Settings, settings
from wrbmlib.datasets.faces import Faces, faces
from wrbmlib.datasets.toys import cartoon_faces, grey, patches
from wrbmlib.experiments.masked_training import (
    Experiment,
    constant_mask,
    load_model,
    over_seeds,
    pixel_accuracy,
    save_model,
)
from wrbmlib.files.cache import fingerprint
from wrbmlib.models.masked import MaskedRBM

_PAPER_TEST_FACES = 233


@dataclass
class FaceData:
    """Grey crops from 0 to 1. Training is given ``train`` and ``backgrounds`` only.

    ``masks`` gives the part of each pixel of ``test`` that is face. Without Part Labels it is None, as is
    ``mean_mask``, and ``why_no_masks`` says why.
    """

    train: np.ndarray
    test: np.ndarray
    backgrounds: np.ndarray
    test_backgrounds: np.ndarray
    masks: np.ndarray | None = None
    mean_mask: np.ndarray | None = None
    why_no_masks: str = ""

    def fingerprint(self) -> str:
        """A hash of all images and masks."""
        return fingerprint(*vars(self).values())


def crop(picture: np.ndarray, size: int) -> np.ndarray:
    """The paper's crop, the central 210 of 250 pixels, scaled to ``size``."""
    margin = round(len(picture) * 20 / 250)
    centre = picture[margin : len(picture) - margin, margin : len(picture) - margin].astype(np.float32)
    return cv2.resize(centre, (size, size), interpolation=cv2.INTER_AREA)


def shuffled_accuracy(truth: np.ndarray, guesses: np.ndarray) -> float:
    """The pixel accuracy to expect if every guess is dealt to another image at random."""
    n, on_true, on_guess = len(truth), truth.sum(0), guesses.sum(0)
    agreeing = (on_true * on_guess + (n - on_true) * (n - on_guess)).mean()
    return float(100 * agreeing - n * pixel_accuracy(truth, guesses)) / (n * (n - 1))


@settings
class FaceExperiment(Experiment):
    """The ``masked_faces`` section of ``params.yaml``."""

    faces: Literal["lfw", "cartoons"] = "cartoons"
    size: PositiveInt = 32
    zoom: tuple[PositiveFloat, PositiveFloat] = (1, 3)

    def data(self, downloads: Path) -> FaceData:
        """Faces to train on and to score, with backgrounds from different photos."""
        train, test = self.pictures(downloads)
        backgrounds = (
            patches(train, self.n_backgrounds, self.size, self.rng(0), self.zoom),
            patches(test, 2000, self.size, self.rng(1), self.zoom),
        )
        if self.faces == "lfw":
            return self.from_lfw(faces(downloads), *backgrounds)
        images, masks = cartoon_faces(patches(train, 1000, self.size, self.rng(2), self.zoom), self.rng(3))
        return FaceData(images[100:], images[:100], *backgrounds, masks[:100], constant_mask(masks[100:]))

    def from_lfw(self, lfw: Faces, backgrounds: np.ndarray, test_backgrounds: np.ndarray) -> FaceData:
        """Hold out the Part Labels test faces or, without those, the last faces, as the paper did."""

        def photos(names: Sequence[str]) -> np.ndarray:
            return np.stack([crop(grey(photo), self.size) for photo in lfw.photos(names)])

        def masks(names: Sequence[str]) -> np.ndarray:
            return np.stack([crop(mask, self.size) for mask in lfw.masks(names)])

        scored = lfw.splits[self.split] if lfw.splits else list(lfw.photo_files)[-_PAPER_TEST_FACES:]
        held_out = {*scored, *lfw.splits.get("test", [])}
        train = photos([name for name in lfw.photo_files if name not in held_out])
        data = FaceData(train, photos(scored), backgrounds, test_backgrounds, why_no_masks=lfw.why_no_masks)
        if lfw.splits:
            data.masks, data.mean_mask = masks(scored), constant_mask(masks(lfw.splits["train"]))
        return data

    def run(self, data: FaceData, folder: Path) -> tuple[MaskedRBM, np.ndarray, pd.DataFrame]:
        """Train and save every seed's model. Returns the first, its masks by epoch, and all scores."""

        def work(model: MaskedRBM) -> tuple[MaskedRBM, np.ndarray, dict[str, float]]:
            history = self.train(model, data.train, data.backgrounds)
            save_model(model, folder)
            return model, history, mask_scores(data, model.predict(data.test))

        models, histories, scores = zip(*self.each_seed(work), strict=True)
        return models[0], histories[0], over_seeds(scores)


def mask_scores(data: FaceData, guesses: np.ndarray) -> dict[str, float]:
    """Pixel accuracies in percent, as far as there are true masks, and the guesses' mean area."""
    area = {"foreground area": 100 * float(guesses.mean())}
    if data.masks is None or data.mean_mask is None:
        return area
    truth = data.masks > 0.5
    own, shuffled = pixel_accuracy(truth, guesses), shuffled_accuracy(truth, guesses)
    return {
        "masked RBM": own,
        "shuffled masks": shuffled,
        "gain over shuffled": own - shuffled,
        "mean true mask": pixel_accuracy(truth, data.mean_mask),
    } | area


def matched(encode: Callable[[np.ndarray], np.ndarray], pairs: np.ndarray) -> float:
    """Percent of faces whose nearest code in the second set, by RMS distance, is their own."""
    nearest = [cdist(encode(first), encode(second)).argmin(1) for first, second in pairs]
    return 100 * float(np.mean(nearest == np.arange(pairs.shape[2])))


@settings
class Matching(Settings):
    """The ``masked_matching`` section of ``params.yaml``."""

    n_faces: PositiveInt = 65
    draws: PositiveInt = 5
    n_chains: PositiveInt = 4

    def pairs(self, faces: np.ndarray, masks: np.ndarray, backgrounds: np.ndarray) -> np.ndarray:
        """Faces cut out and pasted on two backgrounds each, of shape (draws, 2, faces, height, width)."""
        rng = np.random.default_rng(0)
        rows = np.stack([[rng.permutation(len(faces))[: self.n_faces]] for _ in range(self.draws)])
        behind = rng.choice(backgrounds, (self.draws, 2, rows.shape[2]))
        return masks[rows] * faces[rows] + (1 - masks[rows]) * behind

    def run(
        self, experiment: FaceExperiment, train: np.ndarray, pairs: np.ndarray, folder: Path
    ) -> pd.DataFrame:
        """Percent matched by the saved models, and by plain Beta RBMs of the foreground's size."""

        def work(model: MaskedRBM) -> dict[str, float]:
            plain = model.plain_rbm().fit(train.reshape(len(train), -1))
            load_model(model, folder).set_params(n_chains=self.n_chains)
            return {
                "masked RBM": matched(model.transform, pairs),
                "plain RBM": matched(lambda images: plain.transform(images.reshape(len(images), -1)), pairs),
                "pixels": matched(lambda images: images.reshape(len(images), -1), pairs),
            }

        return over_seeds(experiment.each_seed(work))
