"""The RBM core against enumeration, and its samplers against their distributions."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from wrbmlib.masked.beta import SMALLEST_SHAPE, log_beta, sample_beta
from wrbmlib.masked.units import UNITS, Joint
from wrbmlib.rbm.learner import Learner
from wrbmlib.rbm.machine import Machine
from wrbmlib.rbm.products import add_outer, linear

KINDS = ["bernoulli", "gaussian", "beta", "joint"]
HIDDEN = torch.tensor(list(product([0.0, 1.0], repeat=3)))
AXES = {  # Each kind's values, and the weight of one in a sum or an integral.
    "bernoulli": (torch.tensor([0.0, 1.0]), 1),
    "gaussian": (torch.linspace(-10, 10, 201), 0.1),
    "beta": ((torch.arange(200) + 0.5) / 200, 1 / 200),
}
shapes = st.floats(SMALLEST_SHAPE, 5000, width=32)


def tiny(kind):
    """A machine with two visible units, all their values, and the volume of each."""
    (first, width), (second, height) = (
        AXES[k] for k in (["bernoulli", "beta"] if kind == "joint" else [kind] * 2)
    )
    units = Joint(UNITS["beta"], 1) if kind == "joint" else UNITS[kind]
    bias = {"beta": [1.0, -1, 6, 7], "joint": [0.3, 1, 6]}.get(kind, [0.3, -0.5])
    weights = 0.6 * torch.randn(3, len(bias), generator=torch.manual_seed(1))
    machine = Machine(units, weights, torch.tensor(bias), torch.tensor([0.2, -0.4, 0.1]))
    return machine, torch.cartesian_prod(first, second), width * height


def negative_energy(machine, v):
    """-E(v, h) for each row of v and each hidden state, written out."""
    s = machine.units.statistics(v)
    visible = s @ machine.visible_bias + machine.units.log_base(v).sum(1)
    return s @ machine.weights.T @ HIDDEN.T + visible[:, None] + HIDDEN @ machine.hidden_bias


@pytest.mark.parametrize("kind", KINDS)
def test_conditionals_and_free_energy_follow_from_the_energy(kind):
    machine, v, volume = tiny(kind)
    table = negative_energy(machine, v)
    assert torch.allclose(machine.free_energy(v), -table.logsumexp(1), atol=1e-4)
    assert torch.allclose(machine.encode(v), table.softmax(1) @ HIDDEN, atol=1e-4)
    for eta, column in zip(machine.decode(HIDDEN), table.T, strict=True):
        density = machine.units.log_density(v, eta.repeat(len(v), 1)).sum(1)
        assert torch.allclose(density, column.log_softmax(0) - np.log(volume), atol=2e-3)
        assert torch.allclose(machine.units.mean(eta[None])[0], column.softmax(0) @ v, atol=2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_gibbs_chains_reach_the_model_distribution(kind):
    machine, v, _ = tiny(kind)
    generator = torch.manual_seed(0)
    drawn = machine.units.sample(machine.dream(40000, 25, generator), generator)
    exact = (-machine.free_energy(v)).softmax(0)
    assert torch.allclose(drawn.mean(0), exact @ v, atol=0.03)
    assert torch.allclose(drawn.T @ drawn / len(drawn), (exact * v.T) @ v, atol=0.01, rtol=0.04)


@pytest.mark.parametrize("kind", KINDS)
def test_persistent_gradient_is_that_of_the_likelihood(kind):
    machine, v, _ = tiny(kind)
    data = v[[len(v) // 3 + len(v) // 700, len(v) // 2 + len(v) // 500]]
    learner = Learner(machine, torch.manual_seed(0), 0.1, persistent=True)
    for _ in range(25):
        estimate = learner.gradient(data.repeat(20000, 1))
    exact = Machine(machine.units, *(p.clone().requires_grad_() for p in machine.parameters()))
    likelihood = negative_energy(exact, data).logsumexp(1).mean() - negative_energy(exact, v).logsumexp(
        (0, 1)
    )
    for ours, theirs in zip(estimate, torch.autograd.grad(likelihood, exact.parameters()), strict=True):
        assert torch.allclose(ours, theirs, atol=0.03)


def test_penalty_gradient_matches_autograd():
    machine, v, _ = tiny("bernoulli")
    learner = Learner(machine, torch.manual_seed(0), 0.1, generative=0)
    dW, _, dc = learner.gradient(v, lambda total, h: h * (1 - h))
    machine.weights.requires_grad_(), machine.hidden_bias.requires_grad_()
    loss = machine.encode(v).sum() / len(v)
    expected = torch.autograd.grad(-loss, [machine.weights, machine.hidden_bias])
    assert torch.allclose(dW, expected[0], atol=1e-6) and torch.allclose(dc, expected[1], atol=1e-6)


def test_large_products_are_those_of_torch():
    x, weight, bias, total = torch.randn(70, 300), torch.randn(90, 300), torch.randn(90), torch.randn(90, 300)
    torch.testing.assert_close(y := linear(x, weight, bias), x @ weight.T + bias, atol=1e-3, rtol=0)
    torch.testing.assert_close(linear(y, weight.T), y @ weight, atol=1e-2, rtol=0)
    wanted = total + 0.1 * y.T @ x
    add_outer(total, y, x, 0.1)
    torch.testing.assert_close(total, wanted, atol=1e-3, rtol=0)


def test_sgd_step_follows_the_gradient():
    machine, v, _ = tiny("bernoulli")
    gradient = Learner(machine, torch.manual_seed(3), 0.1).gradient(v)
    expected = [p + 0.1 * g for p, g in zip(machine.parameters(), gradient, strict=True)]
    Learner(machine, torch.manual_seed(3), 0.1, "sgd").step(v)
    assert all(torch.allclose(p, e, atol=1e-6) for p, e in zip(machine.parameters(), expected, strict=True))


def test_centring_takes_the_gradient_about_the_means():
    machine, v, _ = tiny("bernoulli")
    dW, db, dc = Learner(machine, torch.manual_seed(3), 0.1).gradient(v)
    centred, *_ = Learner(machine, torch.manual_seed(3), 0.1, centred=True).gradient(v)
    assert torch.allclose(centred, dW - dc.outer(v.mean(0)) - machine.encode(v).mean(0).outer(db), atol=1e-6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(shapes, shapes)
def test_beta_sampler_and_normaliser(a, b):
    a, b = sorted((a, b))  # float32 resolves a peak at 0, but not one at 1.
    first, second = torch.full((20000,), a), torch.full((20000,), b)
    drawn = sample_beta(first, second, torch.manual_seed(0)).numpy()
    cuts = np.minimum(stats.beta(a, b).ppf(np.linspace(0.01, 0.99, 50)), 0.9999)
    assert np.abs((drawn[:, None] < cuts).mean(0) - stats.beta(a, b).cdf(cuts)).max() < 0.015
    assert log_beta(first, second)[0].item() == pytest.approx(special.betaln(a, b), rel=1e-5, abs=1e-3)


def test_beta_draws_are_exact_and_independent_with_mixed_shapes():
    a, b = torch.from_numpy(np.exp(np.random.default_rng(0).uniform(-0.5, 6, (2, 500, 600)))).float()
    generator = torch.manual_seed(0)
    first, second = (stats.beta.cdf(sample_beta(a.T, b.T, generator), a.T, b.T).ravel() for _ in range(2))
    assert stats.kstest(first, "uniform").pvalue > 0.01
    assert (
        abs(np.corrcoef(first, second)[0, 1]) < 0.01 and abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.01
    )
