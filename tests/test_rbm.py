"""The plain RBMs as a scikit-learn user meets them."""

import pickle

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import expit
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from wrbmlib.errors import DivergenceError, InputError
from wrbmlib.masked.units import BetaRBM
from wrbmlib.rbm.coins import Stock
from wrbmlib.rbm.estimators import BernoulliRBM, GaussianRBM

DIGITS, LABELS = load_digits(return_X_y=True)
DIGITS = DIGITS / 16
each_kind = pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM, BetaRBM])


@each_kind
def test_codes_classify_digits_in_a_pipeline(kind):
    X = DIGITS * 4 if kind is GaussianRBM else DIGITS
    pipeline = clone(make_pipeline(kind(n_components=64, random_state=0), LogisticRegression(max_iter=500)))
    assert pipeline.fit(X[:1200], LABELS[:1200]).score(X[1200:], LABELS[1200:]) > 0.8


@each_kind
def test_seeds_tensors_and_saved_state_give_the_same_codes(kind):
    rbm = kind(n_components=5, n_iter=1, random_state=0)
    codes = rbm.fit_transform(DIGITS[:50])
    assert np.array_equal(codes, clone(rbm).fit_transform(torch.tensor(DIGITS[:50])))
    assert np.array_equal(codes, clone(rbm).set_state(rbm.get_state()).transform(DIGITS[:50]))
    assert np.array_equal(codes, pickle.loads(pickle.dumps(rbm)).transform(DIGITS[:50]))
    assert rbm.sample(3, 2).shape == rbm.gibbs(DIGITS[:3]).shape == (3, 64)
    assert not np.array_equal(codes, rbm.partial_fit(DIGITS[:50]).transform(DIGITS[:50]))


@pytest.mark.parametrize("batch_size", [1, 7, 10, 50])
def test_updates_are_those_of_persistent_contrastive_divergence(batch_size, monkeypatch):
    """With all noise at one half, each unit takes its likelier state."""
    monkeypatch.setattr(Stock, "uniform_like", lambda _, like: torch.full_like(like, 0.5))
    monkeypatch.setattr("wrbmlib.rbm.learner.torch.randperm", lambda n, **_: torch.arange(n))
    X, rbm = DIGITS[:30], BernoulliRBM(9, batch_size=batch_size, n_iter=0, random_state=0)
    W, b, c = (rbm.fit(X).get_state()[name] for name in ("weights", "visible_bias", "hidden_bias"))
    chains = expit(X[:batch_size] @ W.T + c)
    for v in np.split(X, range(batch_size, len(X), batch_size)) * 2:
        dreams = expit((chains > 0.5) @ W + b) > 0.5
        h, chains = expit(v @ W.T + c), expit(dreams @ W.T + c)
        W += 0.1 * (h.T @ v / len(v) - chains.T @ dreams / len(dreams))
        b += 0.1 * (v.mean(0) - dreams.mean(0))
        c += 0.1 * (h.mean(0) - chains.mean(0))
    learnt = rbm.set_params(n_iter=2).fit(X).get_state()
    torch.testing.assert_close(learnt, {"weights": W, "visible_bias": b, "hidden_bias": c}, atol=1e-5, rtol=0)


def test_noise_is_uniform_and_never_repeats():
    stock = Stock().fill_from(torch.manual_seed(0))
    values = np.stack([stock.uniform_like(torch.empty(100, 403)).ravel() for _ in range(8)])
    assert stats.kstest(values.ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(values) - np.eye(8)).max() < 0.02


def test_pseudo_likelihood_agrees_with_scikit_learn():
    X = np.tile(DIGITS > 0.5, (10, 1)).astype(np.float32)
    shared = {"n_components": 32, "n_iter": 5, "learning_rate": 0.05, "random_state": 0}
    ours, theirs = BernoulliRBM(**shared).fit(X[:1000]), neural_network.BernoulliRBM(**shared).fit(X[:1000])
    assert ours.score_samples(X).mean() > theirs.score_samples(X).mean() - 1
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        setattr(theirs, name, getattr(ours, name))
    assert ours.score_samples(X).mean() == pytest.approx(theirs.score_samples(X).mean(), rel=0.08)


@pytest.mark.parametrize("persistent", [False, True])
def test_beta_rbm_learns_mean_and_variance(persistent):
    spread = np.array([0.03, 0.15])
    X = np.random.default_rng(0).normal([0.3, 0.5], spread, (2000, 2)).clip(0, 1)
    rbm = BetaRBM(n_components=8, n_iter=60, learning_rate=0.2, persistent=persistent, random_state=0)
    drawn = rbm.fit(X).sample(4000, 50)
    assert drawn.mean(0) == pytest.approx([0.3, 0.5], abs=0.02)
    assert drawn.std(0) == pytest.approx(spread, abs=0.015)


@pytest.mark.parametrize("X", [np.zeros((30, 9)), np.ones((1, 9)), np.eye(9)])
def test_beta_rbm_takes_black_white_and_flat_images(X):
    rbm = BetaRBM(n_components=4, n_iter=50, random_state=0).fit(X)
    assert np.isfinite(rbm.score_samples(X)).all()
    assert rbm.sample(200, 5).mean() == pytest.approx(X.mean(), abs=0.1)


def test_errors_name_the_cause():
    with pytest.raises(NotFittedError):
        BetaRBM().transform(DIGITS)
    with pytest.raises(InputError, match="255"):
        BetaRBM().fit(DIGITS * 255)
    with pytest.raises(InputError, match="n_components"):
        BernoulliRBM(n_components=0).fit(DIGITS)
    with pytest.raises(ValueError, match="expecting 64"):
        BernoulliRBM(n_iter=0).fit(DIGITS).transform(DIGITS[:, :5])
    with pytest.raises(DivergenceError, match="learning_rate"):
        GaussianRBM(learning_rate=100, optimizer="sgd").fit(DIGITS * 100)
