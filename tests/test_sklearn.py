"""The plain RBMs in the place of scikit-learn's."""

import pickle
import re
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from wrbmlib import BernoulliRBM, BetaRBM, GaussianRBM, MaskedRBM
from wrbmlib.errors import InputError

X = load_digits().data[:120] / 16
KINDS = [BernoulliRBM, GaussianRBM, BetaRBM]
PARAMETERS = ("components_", "intercept_hidden_", "intercept_visible_")
each_kind = pytest.mark.parametrize("kind", KINDS)

OUT_OF_RANGE = dict.fromkeys(
    ["check_fit_idempotent", "check_fit_check_is_fitted", "check_n_features_in"],
    "It fits values of about 100, which units from 0 to 1 refuse. It passes without that refusal.",
)
RANDOM_SCORE = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
    "The bit that score_samples flips depends on the row's position, as in scikit-learn's own RBM.",
)
EXEMPT = {BernoulliRBM: OUT_OF_RANGE | RANDOM_SCORE, GaussianRBM: {}, BetaRBM: OUT_OF_RANGE}


def small(kind=BernoulliRBM, **changes):
    return kind(**{"n_components": 6, "n_iter": 2, "random_state": 0} | changes)


@pytest.fixture
def small_parts(monkeypatch):
    """Sparse digits are made dense 25 rows at a time."""
    monkeypatch.setattr("wrbmlib.rbm.learner._VALUES_AT_ONCE", 25 * 64)


@pytest.mark.filterwarnings("ignore:.*need values from 0 to 1")
@parametrize_with_checks([small(k) for k in KINDS], expected_failed_checks=lambda rbm: EXEMPT[type(rbm)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [BernoulliRBM, BetaRBM])
@pytest.mark.parametrize("name", OUT_OF_RANGE)
def test_only_the_range_fails_the_checks_exempted_for_it(kind, name, monkeypatch):
    monkeypatch.setattr("wrbmlib.rbm.units.Units.check_range", lambda *_: None)
    getattr(estimator_checks, name)(kind.__name__, small(kind))


@each_kind
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.dok_array])
def test_sparse_rows_give_the_dense_results(kind, form, small_parts):
    dense, rbm = small(kind).fit(X), small(kind).fit(form(X))
    for method in ("transform", "score_samples", "free_energy"):
        np.testing.assert_allclose(getattr(rbm, method)(form(X)), getattr(dense, method)(X), 1e-3, 1e-3)
    assert rbm.gibbs(form(X)).shape == X.shape


@pytest.mark.parametrize("centred", [False, True])
def test_a_sparse_batch_in_parts_makes_one_whole_update(centred, small_parts, monkeypatch):
    for module in ("units", "machine"):
        monkeypatch.setattr(f"wrbmlib.rbm.{module}.coin_flips", lambda p, _: (p > 0.5).to(p))
    rbm = small(persistent=False, centred=centred).fit(X)
    whole = deepcopy(rbm).partial_fit(X)
    torch.testing.assert_close(rbm.partial_fit(sparse.csr_array(X)).get_state(), whole.get_state())


@each_kind
def test_sparse_rows_are_never_dense_all_at_once(kind, small_parts, monkeypatch):
    sizes, toarray = [], sparse.csr_array.toarray
    monkeypatch.setattr(
        sparse.csr_array, "toarray", lambda part: sizes.append(part.shape[0]) or toarray(part)
    )
    rbm = small(kind, batch_size=20, verbose=True)
    for method in ("fit", "partial_fit", "transform", "score_samples", "gibbs"):
        getattr(rbm, method)(sparse.csr_array(X))
    assert max(sizes) == 25


@each_kind
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, bool])
def test_precision_follows_the_data(kind, method, dtype):
    rows, expected = X.astype(dtype), np.float32 if kind is BetaRBM or dtype is np.float32 else np.float64
    rbm = getattr(small(kind), method)(rows).partial_fit(X).partial_fit(X.astype(np.float32))
    arrays = [*rbm.get_state().values(), rbm.transform(rows), rbm.score_samples(rows), rbm.sample(1, 1)]
    assert {array.dtype.type for array in arrays} == {expected}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scikit_learns_parameters_give_its_answers(order, fitted, dtype):
    theirs = small(neural_network.BernoulliRBM, n_components=9).fit(X)
    ours = small().fit(X) if fitted else small()
    for name in PARAMETERS[::order]:
        setattr(ours, name, getattr(theirs, name))
    for method in ("transform", "score_samples"):
        np.testing.assert_allclose(*(getattr(rbm, method)(X.astype(dtype)) for rbm in (ours, theirs)), 1e-6)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())
    draws = (rbm._sample_hiddens(X[0], np.random.RandomState(0)) for rbm in (ours, theirs))
    assert np.array_equal(*draws)
    assert ours.partial_fit(X).components_.shape == (9, 64)


def test_an_assigned_bias_starts_partial_fit():
    rbm = small(learning_rate=1e-9)
    rbm.intercept_hidden_ = np.full(6, -4.0)
    with pytest.raises(NotFittedError):
        rbm.transform(X)
    assert rbm.partial_fit(X).intercept_hidden_ == pytest.approx(-4)
    rbm.intercept_hidden_ = np.zeros(1)
    with pytest.raises(InputError, match="intercept_hidden_"):
        rbm.transform(X)


def test_h_samples_are_the_chains_and_reading_them_changes_nothing():
    rbm, unread = small().fit(X), small().fit(X)
    assert rbm.h_samples_.shape == (10, 6) and set(rbm.h_samples_.flat) == {0, 1}
    assert np.array_equal(rbm.h_samples_, rbm.h_samples_)
    assert np.array_equal(rbm.partial_fit(X).components_, unread.partial_fit(X).components_)
    rbm.h_samples_ = np.eye(10, 6)
    assert np.array_equal(rbm.h_samples_, np.eye(10, 6))
    assert not hasattr(small(), "h_samples_")


@each_kind
@pytest.mark.filterwarnings("error")
def test_column_names(kind):
    frame = pd.DataFrame(X).add_prefix("pixel")
    rbm = small(kind).set_output(transform="pandas").fit(frame)
    assert list(rbm.feature_names_in_) == list(frame)
    assert list(rbm.transform(frame)) == [f"{kind.__name__.lower()}{i}" for i in range(6)]
    rbm.gibbs(rbm.gibbs(frame))
    with pytest.raises(ValueError, match="same order"):
        rbm.partial_fit(frame.iloc[:, ::-1])


@each_kind
def test_the_next_partial_fit_takes_a_new_learning_rate(kind):
    rbm = small(kind).fit(X)
    slow, fast = (
        deepcopy(rbm).set_params(learning_rate=rate).partial_fit(X).components_ - rbm.components_
        for rate in (0.01, 0.03)
    )
    assert slow.any() and fast == pytest.approx(3 * slow, abs=1e-6)


def test_the_next_partial_fit_takes_a_new_optimiser_and_decay():
    rbm = small().fit(X)
    adam, decayed, same = (
        deepcopy(rbm).set_params(**change).partial_fit(X).components_
        for change in ({"optimizer": "adam"}, {"weight_decay": 0.5}, {})
    )
    assert np.median(np.abs(adam - rbm.components_)) == pytest.approx(0.1, rel=1e-3)  # Adam's first step.
    assert same - decayed == pytest.approx(0.1 * 0.5 * rbm.components_)


def test_batches_may_differ_in_size_and_a_pickle_carries_on():
    rbm = small(random_state=np.random.RandomState(0)).partial_fit(X[:1])
    copy = pickle.loads(pickle.dumps(rbm))
    for size in (30, 4, 50):
        assert np.array_equal(rbm.partial_fit(X[:size]).components_, copy.partial_fit(X[:size]).components_)
    assert len(rbm.learner_.chains) == 50


def test_a_random_state_moves_on_between_fits():
    rbm = small(random_state=np.random.RandomState(0))
    assert np.array_equal(clone(rbm).fit(X).components_, small().fit(X).components_)
    assert not np.array_equal(rbm.fit(X).components_, rbm.fit(X).components_)


@pytest.mark.parametrize("row", [X[0], list(X[0]), torch.tensor(X[0]), pd.Series(X[0])])
def test_gibbs_takes_one_row_and_gives_booleans(row):
    drawn = small().fit(X).gibbs(row)
    assert drawn.shape == (64,) and drawn.dtype == bool


def test_verbose_prints_each_epochs_score(capsys):
    rbm = small(verbose=1).fit(X)
    lines = re.findall(r"Iteration (\d), pseudo-likelihood = (\S+),", capsys.readouterr().out)
    assert len(lines) == 2 and lines[-1] == ("2", f"{rbm.score_samples(X).mean():.2f}")
    assert np.array_equal(rbm.components_, small().fit(X).components_)


@pytest.mark.parametrize("kind", [BernoulliRBM, BetaRBM])
@pytest.mark.parametrize("method", ["fit", "partial_fit", "transform", "gibbs"])
@pytest.mark.filterwarnings("error")
def test_values_outside_0_to_1(kind, method):
    call = getattr(small(kind).fit(X), method)
    for rows in (X * 1.6 - 0.3, sparse.csr_array(X.shape)):
        call(rows)
    with pytest.warns(UserWarning, match="MinMaxScaler"):
        call(X * 3)
    for rows in (X * 255, X * -16, sparse.csr_array(X * 16)):
        with pytest.raises(InputError, match="by 255"):
            call(rows)


@pytest.mark.parametrize("units", ["beta", "bernoulli", "gaussian"])
def test_the_masked_rbm_stays_in_float32_and_prints_nothing(units, capsys):
    model = MaskedRBM(units, 4, n_iter=1, n_background=4, background_iter=1, verbose=True, random_state=0)
    single, double = (
        clone(model).fit(images, backgrounds=images).get_state()
        for images in (X.reshape(-1, 8, 8).astype(dtype) for dtype in (np.float32, np.float64))
    )
    torch.testing.assert_close(single, double, rtol=0, atol=0)
    assert not capsys.readouterr().out


def test_the_masked_rbm_refuses_pixels_outside_0_to_1():
    with pytest.raises(InputError, match="from 0 to 1"):
        MaskedRBM().fit_background(X.reshape(-1, 8, 8) * 1.2)
