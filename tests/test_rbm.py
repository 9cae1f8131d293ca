"""The plain RBMs as a scikit-learn user meets them."""

import pickle
from itertools import count, islice

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from wrbmlib.errors import DivergenceError, InputError
from wrbmlib.masked.units import BetaRBM
from wrbmlib.rbm.estimators import BernoulliRBM, GaussianRBM
from wrbmlib.rbm.plain import uniform_noise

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
def test_the_fast_epoch_takes_the_learners_steps(batch_size, monkeypatch):
    """With all noise at one half, both draw each unit's likelier state."""
    for module in ("units", "machine"):
        monkeypatch.setattr(f"wrbmlib.rbm.{module}.coin_flips", lambda p, generator: (p > 0.5).to(p))
    monkeypatch.setattr("wrbmlib.rbm.learner.torch.randperm", lambda n, **_: torch.arange(n))
    monkeypatch.setattr(
        "wrbmlib.rbm.plain.uniform_noise",
        lambda rows, widths, *_: (
            [torch.full((rows, width), 0.5).double() for width in widths] for _ in count()
        ),
    )
    X, shared = DIGITS[:30], {"n_components": 9, "batch_size": batch_size, "random_state": 0}
    fast, slow = BernoulliRBM(n_iter=2, **shared).fit(X), BernoulliRBM(n_iter=0, **shared).fit(X)
    for start in [*range(0, len(X), batch_size)] * 2:
        slow.partial_fit(X[start : start + batch_size])
    torch.testing.assert_close(*(rbm.partial_fit(X).get_state() for rbm in (fast, slow)), atol=1e-4, rtol=0)


def test_noise_is_uniform_and_never_repeats():
    draws = list(islice(uniform_noise(100, (3, 400), torch.manual_seed(0), torch.float32), 8))
    assert [part.shape for part in draws[0]] == [(100, 3), (100, 400)]
    values = np.stack([np.hstack(pair).ravel() for pair in draws])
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
