"""The masked RBM on toy data: segmentation, recognition from few examples, and occlusion."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveInt
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from wrbmlib.base import Settings, settings
from wrbmlib.datasets.toys import SIZE, Toys, grey, patches, sample_photos, toys
from wrbmlib.errors import InputError
from wrbmlib.experiments.crf import CRF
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
from wrbmlib.scores import foreground_iou

_CRF_IMAGES = 300


@dataclass
class ToyData:
    """Training is given ``train.images`` and ``backgrounds`` only."""

    train: Toys
    test: Toys
    backgrounds: np.ndarray

    def fingerprint(self) -> str:
        """A hash of all images."""
        return fingerprint(self.train.images, self.test.images, self.backgrounds)


def public_toys(count: int, occluded: bool = False) -> Toys:
    """Toys on scikit-image's photos, for figures."""
    pictures = [grey(photo) for photo in sample_photos("test") + sample_photos("train")]
    return toys(pictures, count, np.random.default_rng(1), occluded)


@settings
class ToyExperiment(Experiment):
    """The ``masked_toys`` section of ``params.yaml``."""

    n_train: PositiveInt = 10000
    n_test: PositiveInt = 5000

    def data(self, downloads: Path, occluded: bool = False) -> ToyData:
        """Training and test toys, on backgrounds from different photos."""
        train, test = self.pictures(downloads)
        return ToyData(
            toys(train, self.n_train, self.rng(0), occluded),
            toys(test, self.n_test, self.rng(1), occluded),
            patches(train, self.n_backgrounds, SIZE, self.rng(2)),
        )

    def run(self, data: ToyData, folder: Path) -> tuple[MaskedRBM, pd.DataFrame]:
        """Train and save every seed's model. Returns the first, and pixel accuracies with the baselines'."""

        def work(model: MaskedRBM) -> tuple[MaskedRBM, float]:
            self.train(model, data.train.images, data.backgrounds)
            save_model(model, folder)
            return model, pixel_accuracy(data.test.visible, model.predict(data.test.images))

        models, accuracies = zip(*self.each_seed(work), strict=True)
        crf = CRF.fit(data.train.images[:_CRF_IMAGES], data.train.visible[:_CRF_IMAGES])
        baselines = {
            "CRF": pixel_accuracy(data.test.visible, crf.predict(data.test.images)),
            "constant mask": pixel_accuracy(data.test.visible, constant_mask(data.train.visible)),
        }
        return models[0], over_seeds([{"masked RBM": accuracy} | baselines for accuracy in accuracies])


@settings
class Recognition(Settings):
    """The ``masked_recognition`` section of ``params.yaml``."""

    sizes: list[PositiveInt] = field(default_factory=lambda: [5, 10, 20, 50, 100])
    draws: PositiveInt = 20
    n_images: PositiveInt = 2000

    def curve(self, codes: np.ndarray, is_round: np.ndarray) -> dict[int, float]:
        """Percent right by examples a class, which are drawn from the first half; the second is scored."""
        rng, half = np.random.default_rng(0), len(codes) // 2
        pools = [np.flatnonzero(is_round[:half] == kind) for kind in (False, True)]
        if max(self.sizes) > min(map(len, pools)):
            raise InputError(f"{len(codes)} images are too few for {max(self.sizes)} examples a class.")

        def trial(size: int) -> float:
            rows = np.concatenate([rng.choice(pool, size, replace=False) for pool in pools])
            classifier = LogisticRegression(max_iter=1000).fit(codes[rows], is_round[rows])
            return 100 * classifier.score(codes[half:], is_round[half:])

        return {size: float(np.mean([trial(size) for _ in range(self.draws)])) for size in self.sizes}

    def run(self, experiment: ToyExperiment, data: ToyData, folder: Path) -> dict[str, pd.DataFrame]:
        """Curves of the saved models, and of plain RBMs with as many hidden units as both layers."""
        images, is_round = data.test.images[: self.n_images], data.test.is_round[: self.n_images]

        def work(model: MaskedRBM) -> dict[str, dict]:
            plain = model.plain_rbm(n_components=model.n_components + model.n_background)
            plain.fit(data.train.images.reshape(-1, SIZE * SIZE))
            return {
                "masked RBM": self.curve(load_model(model, folder).transform(images), is_round),
                "plain RBM": self.curve(plain.transform(images.reshape(-1, SIZE * SIZE)), is_round),
            }

        curves = experiment.each_seed(work)
        return {name: over_seeds([curve[name] for curve in curves]) for name in curves[0]}


def shape_iou(truth: np.ndarray, guesses: np.ndarray) -> float:
    """Foreground IoU, as the mean over images."""
    return float(
        np.mean([foreground_iou(*pair) for pair in zip(*np.broadcast_arrays(truth, guesses), strict=True)])
    )


@settings
class Occlusion(Settings):
    """The ``masked_occlusion`` section of ``params.yaml``."""

    n_train: PositiveInt = 10000
    n_images: PositiveInt = 1000
    n_iter: PositiveInt = 20
    restart_every: PositiveInt = 4
    reward: NonNegativeFloat = 0.17

    def run(self, experiment: ToyExperiment, data: ToyData, folder: Path) -> tuple[MaskedRBM, pd.DataFrame]:
        """IoU with the whole shapes of occluded toys, and the first saved model with an occluder added.

        ``whole`` models are the saved ones, learned from unoccluded toys. ``hidden`` ones are learned
        here, from ``data``, and so never see a whole object.
        """
        images, truth = data.test.images[: self.n_images], data.test.shapes[: self.n_images]

        def score(model: MaskedRBM) -> float:
            return shape_iou(truth, model.infer(images)[1] > 0.5)

        def work(model: MaskedRBM) -> tuple[MaskedRBM, dict[str, float]]:
            scores = {"two layers, whole": score(load_model(model, folder))}
            scores["three layers, whole"] = score(model.add_occluder())
            changes = {"n_iter": self.n_iter, "restart_every": self.restart_every, "reward": self.reward}
            changes |= {"outlier": 0, "first_bias": 0, "coldness": MaskedRBM.coldness}
            for name, occlusion in {"two layers, hidden": False, "three layers, hidden": True}.items():
                learner = clone(model).set_params(occlusion=occlusion, **changes)
                learner.set_background(model.get_background()).fit(data.train.images[: self.n_train])
                scores[name] = score(learner)
            return model, scores | {"constant shape": shape_iou(truth, constant_mask(data.train.shapes))}

        models, scores = zip(*experiment.each_seed(work), strict=True)
        return models[0], over_seeds(scores)
