"""``BernoulliRBM.fit`` beside scikit-learn's and learnergy's."""

import numpy as np
import torch
from common import Quality, best_time, row
from learnergy.models.bernoulli import RBM
from scipy.ndimage import zoom
from sklearn import neural_network
from sklearn.datasets import load_digits

from wrbmlib.rbm.estimators import BernoulliRBM

EPOCHS = 3
SHAPES = [(8, 100, 10), (13, 120, 40), (22, 384, 128), (18, 300, 20), (28, 200, 200)]
"""The side of the images, hidden units and batch size."""


def digits(side: int) -> np.ndarray:
    """scikit-learn's digits, three times over, as random binary images of side x side pixels."""
    images = np.tile(zoom(load_digits().images / 16, (1, side / 8, side / 8), order=1), (3, 1, 1))
    return (
        (np.random.default_rng(0).random(images.shape) < images).reshape(len(images), -1).astype(np.float32)
    )


def fit_and_score(model, X: np.ndarray) -> tuple[float, float]:
    """Seconds to fit, and the pseudo-likelihood by scikit-learn's estimator, with the same flips for all."""
    seconds = best_time(lambda: model.fit(X))
    judge = neural_network.BernoulliRBM(random_state=0)
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        setattr(judge, name, getattr(model, name))
    return seconds, float(judge.score_samples(np.tile(X, (5, 1))).mean())


class Learnergy:
    """learnergy's RBM, trained by CD-1, behind the attributes that ``fit_and_score`` uses."""

    def __init__(
        self, n_components: int, batch_size: int, n_iter: int, learning_rate: float, random_state: int
    ):
        self.size, self.rate, self.schedule = n_components, learning_rate, (batch_size, n_iter)
        torch.manual_seed(random_state)

    def fit(self, X: np.ndarray) -> None:
        model = RBM(X.shape[1], self.size, learning_rate=self.rate)
        model.fit(torch.utils.data.TensorDataset(torch.from_numpy(X), torch.zeros(len(X))), *self.schedule)
        learnt = (part.detach().numpy() for part in (model.W.T, model.a, model.b))
        self.components_, self.intercept_visible_, self.intercept_hidden_ = learnt


def run() -> list[dict]:
    rows = []
    for side, n_hidden, batch_size in SHAPES:
        shared = {"n_components": n_hidden, "batch_size": batch_size, "n_iter": EPOCHS, "random_state": 0}
        shared["learning_rate"] = 0.01
        for dtype in ("float32", "float64"):
            X, peers = digits(side).astype(dtype), {"scikit-learn": neural_network.BernoulliRBM}
            ours_s, ours = fit_and_score(BernoulliRBM(device="cpu", **shared), X)
            work = f"BernoulliRBM.fit, {side * side}x{n_hidden}, batch {batch_size}, {dtype}"
            if dtype == "float32":  # learnergy has no other.
                peers["learnergy"] = Learnergy
            for peer, kind in peers.items():
                peer_s, score = fit_and_score(kind(**shared), X)
                quality = Quality("pseudo-likelihood", ours, score, 1.02 * score)  # It is negative.
                rows.append(row(work, peer, ours_s, peer_s, 2.5, quality))
    return rows
