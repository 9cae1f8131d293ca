"""``BernoulliRBM.fit`` beside scikit-learn's, learnergy's, and the matrix products that it cannot avoid."""

from itertools import product

import numpy as np
import torch
from common import Quality, best_time, row
from learnergy.models.bernoulli import RBM
from scipy.ndimage import zoom
from sklearn import neural_network
from sklearn.datasets import load_digits

from wrbmlib.rbm.estimators import BernoulliRBM

EPOCHS = 5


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


def products_alone(X: np.ndarray, n_hidden: int, batch_size: int) -> float:
    """Seconds for each update's five products: up, down, up, and the two that change the weights."""
    weights = torch.zeros(n_hidden, X.shape[1])

    def work() -> None:
        for v in torch.from_numpy(X).split(batch_size) * EPOCHS:
            h = v @ weights.T
            model_v = h @ weights
            weights.addmm_(h.T, v).addmm_((model_v @ weights.T).T, model_v)

    return best_time(work)


def run() -> list[dict]:
    rows = []
    for (side, n_hidden), batch_size in product([(8, 100), (20, 512)], [10, 256]):
        X = digits(side)
        shared = {"n_components": n_hidden, "batch_size": batch_size, "n_iter": EPOCHS, "random_state": 0}
        shared["learning_rate"] = 0.01
        ours_s, ours = fit_and_score(BernoulliRBM(device="cpu", **shared), X)
        peers = {"scikit-learn": fit_and_score(neural_network.BernoulliRBM(**shared), X)}
        peers["learnergy"] = fit_and_score(Learnergy(**shared), X)
        work = f"BernoulliRBM.fit, {side * side}x{n_hidden}, batch {batch_size}"
        for peer, (peer_s, score) in peers.items():
            quality = Quality("pseudo-likelihood", ours, score, 1.02 * score)  # It is negative.
            rows.append(row(work, peer, ours_s, peer_s, 2.5, quality))
        if batch_size == 256:
            ceiling = products_alone(X, n_hidden, batch_size)
            rows.append(row(work, "matrix products alone", ours_s, ceiling, 0.7, quality._replace(peer=None)))
    return rows
