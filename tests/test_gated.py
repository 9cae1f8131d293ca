"""The default preset's RBM against enumeration, and its tag audit against known noise."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from wrbmlib.default.audit import audit_tags, leave_one_out
from wrbmlib.default.groups import Groups
from wrbmlib.default.tags.machine import GatedMachine
from wrbmlib.default.tags.model import GatedWRBM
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
def test_the_tag_gradient_is_that_of_the_enumerated_cross_entropy(seed):
    model = GatedWRBM(temperature=3.0)
    model.machine_, v, _ = tiny(seed)
    total, wanted = model.machine_.hidden_input(v).requires_grad_(), torch.rand(4, 3).double()
    log_p = (((total @ STATES.T).exp() @ STATES[:, :3]).log() / 3).log_softmax(1)
    (expected,) = torch.autograd.grad(-3 * (wanted * log_p).sum(), total)
    np.testing.assert_allclose(model.penalty(lambda _: wanted, total.detach(), None), expected, atol=1e-7)


def test_tags_alone_teach_it_each_regions_label():
    rng = np.random.default_rng(0)
    truth = np.stack([rng.choice(rng.choice(5, 2, replace=False), 8) for _ in range(80)])
    features = (4 * np.eye(5, 16)[truth] + 0.5 * rng.normal(size=(80, 8, 16))).astype(np.float32)
    tags = (truth[..., None] == np.arange(5)).any(1)
    model = GatedWRBM(min_updates=100).fit(
        Groups(features, np.full((80, 8), 1 / 8), np.zeros((80, 8))), np.zeros((80, 8, 5)), tags, False
    )
    assert np.mean([model.predict_log_proba(rows).argmax(1).numpy() for rows in features] == truth) > 0.97


def test_leave_one_out_equals_refitting_without_each_photo():
    rng = np.random.default_rng(0)
    x, tags = rng.normal(size=(12, 4)), rng.random((12, 2)) < 0.5
    scaled, y = (x - x.mean(0)) / np.sqrt(x.var(0).sum()), tags - tags.mean(0)
    fits = [Ridge(fit_intercept=False).fit(np.delete(scaled, i, 0), np.delete(y, i, 0)) for i in range(12)]
    np.testing.assert_allclose(
        leave_one_out(x, tags), [fit.coef_ @ row for fit, row in zip(fits, scaled, strict=True)]
    )


@pytest.mark.parametrize(("false_rate", "drop_rate"), [(0, 0), (0.1, 0), (0, 0.3), (0.05, 0.2)])
def test_the_audit_recovers_noise_rates_that_it_was_not_told(false_rate, drop_rate):
    rng = np.random.default_rng(0)
    true = rng.random((1500, 6)) < 0.3
    tags = np.where(true, rng.random(true.shape) >= drop_rate, rng.random(true.shape) < false_rate)
    audit = audit_tags(tags, rng.normal(size=(1500, 2)), 3 * true + rng.normal(size=true.shape))
    assert (audit.false_rate, audit.drop_rate) == pytest.approx((false_rate, drop_rate), abs=0.04)
    assert roc_auc_score(true.ravel(), audit.log_odds.ravel()) > 0.98
