"""The default preset's RBM against enumeration, and its tag audit against known noise."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from wrbmlib.default.audit import audit_tags, leave_one_out
from wrbmlib.default.machine import GatedMachine
from wrbmlib.default.model import GatedWRBM
from wrbmlib.rbm.units import Gaussian

# Three blocks with a gate and two units each: the states with one gate on and no unit on behind a closed one.
STATES = torch.tensor(
    [h for h in product((0.0, 1.0), repeat=9) if sum(h[:3]) == 1 and all(h[i] <= h[i % 3] for i in range(9))]
).double()


def tiny(seed):
    generator = torch.manual_seed(seed)
    weights, visible, hidden, v = (
        torch.randn(shape, generator=generator).double() for shape in [(9, 2), 2, 9, (4, 2)]
    )
    energy = 0.5 * v.square().sum(1, keepdim=True) + np.log(2 * np.pi) - (v @ visible)[:, None]
    return (
        GatedMachine(Gaussian(), weights, visible, hidden, 3),
        v,
        energy - (v @ weights.T + hidden) @ STATES.T,
    )


@given(st.integers(0, 1000))
def test_conditionals_and_free_energy_match_enumeration(seed):
    machine, v, energy = tiny(seed)
    np.testing.assert_allclose(machine.free_energy(v), -(-energy).logsumexp(1), atol=1e-7)
    np.testing.assert_allclose(machine.encode(v), (-energy).softmax(1) @ STATES, atol=1e-7)


def test_hidden_samples_have_the_exact_frequencies():
    machine, v, energy = tiny(0)
    draws = machine.hidden_sample(machine.encode(v[:1]).repeat(40_000, 1), torch.manual_seed(0))
    frequencies = (draws[:, None] == STATES).all(2).double().mean(0)
    assert frequencies.sum() == pytest.approx(1)
    np.testing.assert_allclose(frequencies, (-energy[0]).softmax(0), atol=0.01)


@given(st.integers(0, 1000))
def test_the_label_gradient_is_that_of_the_enumerated_cross_entropy(seed):
    model = GatedWRBM(temperature=3.0)
    model.machine_, v, _ = tiny(seed)
    total = model.machine_.hidden_input(v).requires_grad_()
    wanted = torch.randn(4, 3).double().softmax(1)
    log_p = (((total @ STATES.T).exp() @ STATES[:, :3]).log() / 3).log_softmax(1)
    (expected,) = torch.autograd.grad(-3 * (wanted * log_p).sum(), total)
    np.testing.assert_allclose(model.penalty(wanted, total.detach(), None), expected, atol=1e-7)


def test_hidden_units_learn_a_class_with_two_looks_that_no_linear_classifier_can():
    rng = np.random.default_rng(0)
    corners = rng.choice([-1, 1], (2000, 2))
    X, truth = np.float32(2 * corners + 0.3 * rng.normal(size=corners.shape)), corners.prod(1) > 0
    data = X, np.float32([~truth, truth]).T, np.ones(len(X), np.float32)
    linear, gated = (
        np.mean(
            GatedWRBM(hidden_units=units).fit(*data).predict_log_proba(X).argmax(1).cpu().numpy() == truth
        )
        for units in (0, 8)
    )
    assert linear < 0.8 and gated > 0.97


@pytest.mark.parametrize(("boost", "expected"), [(0.0, 0.2), (0.5, 1 / 3), (1.0, 0.5)])
def test_without_evidence_a_class_gets_its_boosted_share_of_the_weight(boost, expected):
    X, y, weight = np.zeros((2, 3), np.float32), np.eye(2, dtype=np.float32), np.float32([8, 2])
    model = GatedWRBM(rare_boost=boost, temperature=1.0).fit(X, y, weight)
    assert model.predict_log_proba(X)[0, 1].exp().item() == pytest.approx(expected, abs=0.03)


def test_leave_one_out_equals_refitting_without_each_photo():
    rng = np.random.default_rng(0)
    x, tags = rng.normal(size=(12, 4)), rng.random((12, 2)) < 0.5
    scaled, y = (x - x.mean(0)) / np.sqrt(x.var(0).sum()), tags - tags.mean(0)
    fits = [Ridge(fit_intercept=False).fit(np.delete(scaled, i, 0), np.delete(y, i, 0)) for i in range(12)]
    left_out, weights = leave_one_out(x, tags)
    np.testing.assert_allclose(left_out, [fit.coef_ @ row for fit, row in zip(fits, scaled, strict=True)])
    np.testing.assert_allclose(
        (x - x.mean(0)) @ weights, Ridge(fit_intercept=False).fit(scaled, y).predict(scaled)
    )


@pytest.mark.parametrize("n_labels", [1, 3])
def test_the_audits_weights_give_calibrated_odds_for_new_photos(n_labels):
    rng = np.random.default_rng(0)
    true = rng.random((4000, n_labels)) < 0.3
    clues = 2 * true + rng.normal(size=true.shape)
    descriptors = 50 + 7 * clues
    audit = audit_tags(true[:2000], descriptors[:2000])
    odds = descriptors @ audit.weights + audit.bias
    np.testing.assert_allclose(odds[:2000], audit.unseen_log_odds, atol=0.1)
    bayes = 2 * clues[2000:] - 2 + np.log(0.3 / 0.7)
    assert np.abs(expit(odds[2000:]) - expit(bayes)).mean() < 0.04


@pytest.mark.parametrize(("false_rate", "drop_rate"), [(0, 0), (0.1, 0), (0, 0.3), (0.05, 0.2)])
def test_the_audit_recovers_noise_rates_that_it_was_not_told(false_rate, drop_rate):
    rng = np.random.default_rng(0)
    true = rng.random((1500, 6)) < 0.3
    tags = np.where(true, rng.random(true.shape) >= drop_rate, rng.random(true.shape) < false_rate)
    audit = audit_tags(tags, np.hstack([rng.normal(size=(1500, 2)), 3 * true + rng.normal(size=true.shape)]))
    assert (audit.false_rate, audit.drop_rate) == pytest.approx((false_rate, drop_rate), abs=0.04)
    assert roc_auc_score(true.ravel(), audit.log_odds.ravel()) > 0.98
