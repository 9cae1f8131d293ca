"""``BernoulliRBM.fit`` beside scikit-learn's, and beside the matrix products that it cannot avoid."""

import time
from itertools import product

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import zoom
from sklearn import neural_network
from sklearn.datasets import load_digits

from wrbmlib.models.rbm import BernoulliRBM

EPOCHS = 5


def digits(side: int) -> np.ndarray:
    """scikit-learn's digits, three times over, as random binary images of side x side pixels."""
    images = np.tile(zoom(load_digits().images / 16, (1, side / 8, side / 8), order=1), (3, 1, 1))
    return (
        (np.random.default_rng(0).random(images.shape) < images).reshape(len(images), -1).astype(np.float32)
    )


def best_time(work) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def fit_and_score(model, X: np.ndarray) -> tuple[float, float]:
    """Seconds to fit, and the pseudo-likelihood by scikit-learn's estimator, with the same flips for all."""
    seconds = best_time(lambda: model.fit(X))
    judge = neural_network.BernoulliRBM(random_state=0)
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        setattr(judge, name, getattr(model, name))
    return seconds, float(judge.score_samples(np.tile(X, (5, 1))).mean())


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
        if batch_size == 256:
            peers["matrix products alone"] = products_alone(X, n_hidden, batch_size), None
        rows += [
            {
                "work": f"BernoulliRBM.fit, {side * side}x{n_hidden}, batch {batch_size}",
                "peer": peer,
                "ours_s": ours_s,
                "peer_s": peer_s,
                "quality_ours": ours,
                "quality_peer": quality,
                "quality_name": "pseudo-likelihood",
            }
            for peer, (peer_s, quality) in peers.items()
        ]
    return rows


if __name__ == "__main__":
    print(pd.DataFrame(run()).to_string(index=False))
