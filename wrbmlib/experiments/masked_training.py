"""What the masked RBM's experiments share: seeds in parallel, checkpoints and saved models."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import field
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from pydantic import NonNegativeFloat, PositiveInt
from safetensors.numpy import load_file, save_file
from sklearn.base import clone

from wrbmlib.base import State, settings
from wrbmlib.datasets import public
from wrbmlib.datasets.toys import grey, sample_photos
from wrbmlib.experiments.scoring import Scoring
from wrbmlib.files.atomic import replacing
from wrbmlib.files.cache import fetch, fingerprint, keep, source_fingerprint
from wrbmlib.models.masked import MaskedRBM

T = TypeVar("T")
N_FOLLOWED = 6


@settings
class Experiment(Scoring):
    """One masked RBM for each seed, all on the same data. ``params.yaml`` explains the settings."""

    workers: PositiveInt = 1
    backgrounds: Literal["voc", "samples"] = "samples"
    n_backgrounds: PositiveInt = 20000
    sample_steps: PositiveInt = 100
    checkpoint_seconds: NonNegativeFloat = 60
    model: MaskedRBM = field(default_factory=MaskedRBM)

    def pictures(self, downloads: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Grey photos to cut backgrounds from: some for training, and others for scoring."""
        if self.backgrounds == "samples":
            return [grey(p) for p in sample_photos("train")], [grey(p) for p in sample_photos("test")]
        data = self.choose(public.voc(downloads))
        return [grey(p) for p in data.train.photos], [grey(p) for p in data.test.photos]

    def rng(self, purpose: int) -> np.random.Generator:
        """Random numbers for making data; the validation and test data share none."""
        return np.random.default_rng([purpose, self.split == "test"])

    def each_seed(self, work: Callable[[MaskedRBM], T]) -> list[T]:
        """``work`` done with an unfitted model of each seed, in parallel processes."""
        models = [clone(self.model).set_params(random_state=seed) for seed in self.seeds]
        return Parallel(min(self.workers, len(models)))(map(delayed(work), models))

    def train(self, model: MaskedRBM, images: np.ndarray, backgrounds: np.ndarray) -> np.ndarray:
        """Fit the model, carrying on from the checkpoint of an interrupted run if there is one.

        Returns the first images' masks after each epoch, of shape (epochs + 1, images, height, width).
        """
        code = source_fingerprint(
            *(name for name in sorted(sys.modules) if name.startswith("wrbmlib.models."))
        )
        key = fingerprint(code, model.to_settings(), images, backgrounds)
        resume = fetch(key) or None
        if resume is None:
            model.fit_background(backgrounds)
        history, saved = list(resume["history"][:-1]) if resume else [], time.monotonic()
        for training in model.epochs(images, resume=resume):
            history.append(training.shapes()[:N_FOLLOWED].copy())
            if time.monotonic() - saved >= self.checkpoint_seconds:
                keep(key, training.state() | {"history": np.stack(history)})
                saved = time.monotonic()
        keep(key, {})
        return np.stack(history)


def _save(state: State, path: Path) -> None:
    with replacing(path) as scratch:
        save_file(state, scratch)


def save_model(model: MaskedRBM, folder: Path) -> None:
    """Keep a seed's parameters for later stages."""
    _save(model.get_state(), folder / f"seed-{model.random_state}.safetensors")


def load_model(model: MaskedRBM, folder: Path) -> MaskedRBM:
    """Fill a seed's model with what ``save_model`` kept."""
    return model.set_state(load_file(folder / f"seed-{model.random_state}.safetensors"))


def pixel_accuracy(truth: np.ndarray, guess: np.ndarray) -> float:
    """Percent of pixels on which boolean masks agree."""
    return 100 * float((truth == guess).mean())


def constant_mask(masks: np.ndarray) -> np.ndarray:
    """The baseline that never looks at an image: each pixel's commoner value."""
    return masks.mean(0) > 0.5


def over_seeds(scores: Sequence[dict[str, float]]) -> pd.DataFrame:
    """Each score's mean and standard deviation, a row for each."""
    table = pd.DataFrame(scores)
    return pd.DataFrame({"mean": table.mean(), "sd": table.std(ddof=0)})


def on_red(shape: np.ndarray, appearance: np.ndarray) -> np.ndarray:
    """Grey images in colour, turning red where the shape is off, as in the paper's figures."""
    return shape[..., None] * appearance[..., None] + (1 - shape[..., None]) * (0.75, 0.1, 0.1)


def sample_rows(model: MaskedRBM, n_samples: int, n_steps: int) -> dict[str, np.ndarray]:
    """Rows for ``plots.gallery``: samples of shape, appearance and both."""
    shape, appearance = model.sample(n_samples, n_steps)
    return {"shape": shape, "appearance": appearance, "both": on_red(shape, appearance)}
