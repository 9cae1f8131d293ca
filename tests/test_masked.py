"""The masked RBM: its sampler against the exact posterior, and the estimator on images with known masks."""

from itertools import islice, product

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from wrbmlib.errors import InputError
from wrbmlib.masked.layers import Layer, Layers
from wrbmlib.masked.model import MaskedRBM
from wrbmlib.masked.units import UNITS, Joint

BITS = torch.tensor(list(product([0.0, 1.0], repeat=2)))


def tiny_layer(units, bias, generator):
    weights = 0.7 * torch.randn(2, len(bias), generator=generator)
    return Layer(units, weights, bias, torch.randn(2, generator=generator), torch.full((2,), 0.5))


def hidden_states(layer):
    """p(h) and the visible units' natural parameters, for each of the four hidden states."""
    eta = layer.decode(BITS)
    return (BITS @ layer.hidden_bias + layer.units.log_partition(eta).sum(1)).softmax(0), eta


def exact_posterior(layers, x):
    """P(m, o | x) of a two-pixel image, as a 4x4 table, by summing over every layer's hidden states."""
    units = layers.background.units

    def density(eta):
        return units.log_density(x.repeat(4, 1), eta).view(4, 2, -1).sum(2).exp()

    def bits(odds, value):
        return torch.distributions.Bernoulli(logits=odds).log_prob(value).sum(1).exp()

    (p_front, eta), (p_back, eta_back) = hidden_states(layers.foreground), hidden_states(layers.background)
    shape_odds, eta_front = layers.joint.split(eta)
    broad = units.log_broad(x).view(2, -1).sum(1).exp()
    clutter = (1 - layers.outlier) * density(eta_back) + layers.outlier * broad
    table = torch.zeros(4, 4)
    for (i, m), (j, o) in product(enumerate(BITS), enumerate(BITS if layers.cover else BITS[:1])):
        table[i, j] = p_front @ (bits(shape_odds, m) * (density(eta_front) ** (m * (1 - o))).prod(1))
        table[i, j] *= p_back @ (clutter ** ((1 - m) * (1 - o))).prod(1)
        if layers.cover:
            p_cover, cover_odds = hidden_states(layers.cover)
            table[i, j] *= (p_cover @ bits(cover_odds, o)) * (p_back @ (clutter**o).prod(1))
    return table / table.sum()


@pytest.mark.parametrize(
    ("kind", "channels", "outlier", "occlusion", "clamp"),
    [
        ("beta", 1, 0, False, -1),
        ("beta", 3, 0.3, False, -1),
        ("beta", 1, 0.3, True, -1),
        ("bernoulli", 1, 0.3, False, 1),
        ("bernoulli", 2, 0, True, 0),
        ("gaussian", 2, 0.3, True, 1),
    ],
)
def test_sampler_frequencies_match_the_exact_posterior(kind, channels, outlier, occlusion, clamp):
    generator, units, n = torch.manual_seed(2), UNITS[kind], 20000
    bias = torch.zeros(2 * channels)
    bias = torch.cat([bias, bias + 6]) if kind == "beta" else bias
    layers = Layers(
        tiny_layer(Joint(units, 2), torch.cat([torch.zeros(2), bias]), generator),
        tiny_layer(units, bias, generator),
        tiny_layer(UNITS["bernoulli"], -torch.ones(2), generator) if occlusion else None,
        outlier,
    )
    x = units.sample(bias[None], generator)
    exact, visible = exact_posterior(layers, x), BITS[:, None] * (1 - BITS)
    if clamp >= 0:
        exact *= visible[..., 0] == clamp
        exact /= exact.sum()

    images, given = x.repeat(n, 1), torch.tensor([[[{-1: 0, 0: -np.inf, 1: np.inf}[clamp], 0.0]]])
    latents = layers.settle(images, 3, generator, given)
    for _ in range(30):
        latents, beliefs = layers.sweep(images, latents, generator, given)
    cover = latents.cover if occlusion else torch.zeros(n, 2)
    states = torch.cat([latents.foreground[:, :2], cover], 1) @ torch.tensor([8.0, 4, 2, 1])
    assert torch.allclose(states.long().bincount(minlength=16) / n, exact.flatten(), atol=0.012)
    assert torch.allclose(beliefs.completed.mean(0), exact.sum(1) @ BITS, atol=0.012)
    assert torch.allclose(beliefs.visible.mean(0), (exact[..., None] * visible).sum((0, 1)), atol=0.012)


def chequers(n, kind="beta", channels=(), seed=0):
    """Flat 8x8 backgrounds, the same with a chequered 5x5 square somewhere, and the squares' masks."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:8, :8]
    top, left = rng.integers(0, 4, (2, n, 1, 1))
    masks = (y >= top) & (y < top + 5) & (x >= left) & (x < left + 5)
    level = rng.integers(0, 2, (n, 1, 1)) if kind == "bernoulli" else rng.uniform(0.35, 0.65, (n, 1, 1))
    backgrounds = np.broadcast_to(level, masks.shape)
    both = np.stack([backgrounds, np.where(masks, (x + y) % 2, backgrounds)]).astype(np.float32)
    both = np.stack([both] * channels[0], -1) if channels else both
    return *(8 * both - 4 if kind == "gaussian" else both), masks


def small(**changes):
    sizes = {
        "n_components": 24,
        "n_background": 8,
        "n_iter": 4,
        "background_iter": 10,
        "n_sweeps": 15,
        "guide_rounds": 0,
    }
    return MaskedRBM(**sizes | {"batch_size": 25, "learning_rate": 0.04, "random_state": 0} | changes)


@pytest.mark.parametrize(("kind", "channels"), [("beta", ()), ("beta", (3,)), ("gaussian", (2,))])
def test_learns_masks_without_seeing_any(kind, channels):
    backgrounds, images, _ = chequers(500, kind, channels)
    model = small(units=kind, n_iter=30, outlier=0).fit(images, backgrounds=backgrounds)
    _, images, masks = chequers(100, kind, channels, seed=1)
    constant = ((masks.mean(0) > 0.5) == masks).mean()
    assert (model.predict(images) == masks).mean() > constant + 0.08
    shapes, appearances = model.sample(3, 5)
    assert shapes.shape == (3, 8, 8) and appearances.shape == (3, 8, 8, *channels)
    assert model.transform(torch.from_numpy(images)).shape == (100, 24)


def test_binary_images_learn_from_some_masks():
    """Half of a binary chequer equals its background, so only given masks can say that it is object."""
    backgrounds, images, masks = chequers(500, "bernoulli")
    model = small(units="bernoulli", n_iter=30, outlier=0, learning_rate=0.1, weight_decay=0.01)
    model.fit(images, masks=dict(enumerate(masks[:200])), backgrounds=backgrounds)
    assert (model.predict(images[200:]) == masks[200:]).mean() > 0.9


def test_given_masks_stay_clamped():
    backgrounds, images, masks = chequers(60)
    model = small(restart_every=2).fit_background(backgrounds)
    for training in islice(model.epochs(images, {3: masks[3], 7: ~masks[7]}), 1, None):
        assert np.array_equal(training.shapes()[[3, 7]], [masks[3], ~masks[7]])


@pytest.mark.parametrize("occlusion", [False, True])
def test_resumed_run_equals_an_uninterrupted_one(occlusion):
    backgrounds, images, _ = chequers(60)
    model = small(
        occlusion=occlusion,
        guide_rounds=1,
        guide_from=0.7,
        shape_updates=5,
        pretrain_iter=1,
        restart_every=3,
        persistent_from=0.25,
    )
    checkpoints = [training.state() for training in model.fit_background(backgrounds).epochs(images)]
    for start in (2, 3):  # Before the guide has learnt, and after.
        *_, resumed = clone(model).epochs(images, resume=checkpoints[start])
        np.testing.assert_equal(resumed.state(), checkpoints[-1])
    loaded = MaskedRBM.from_settings(model.to_settings()).set_state(model.get_state())
    assert all(map(np.array_equal, loaded.infer(images), model.infer(images), strict=True))


def test_a_background_can_be_shared_and_replaced():
    backgrounds, images, _ = chequers(60)
    first = small().fit(images, backgrounds=backgrounds)
    second = small().set_background(first.get_background()).fit(images)
    before = second.predict_proba(images)
    assert np.array_equal(before, first.predict_proba(images))
    second.fit_background(backgrounds / 3)
    assert torch.equal(first.foreground_.weights, second.foreground_.weights)
    assert not np.array_equal(before, second.predict_proba(images))


@pytest.mark.parametrize("level", [0, 0.5, 1])
def test_flat_images_are_ordinary_input(level):
    images = np.full((20, 4, 4), level)
    assert np.isfinite(small(guide_rounds=1).fit(images, backgrounds=images).predict_proba(1 - images)).all()


def test_outliers_are_uniform_over_the_pixels_range():
    units, levels = UNITS["beta"], torch.linspace(0, 1, 101)[None]
    values = units.from_data(levels)
    assert torch.trapezoid(units.log_broad(values).exp(), values).item() == pytest.approx(1)


def test_the_guide_keeps_no_picture_and_draws_none_of_the_callers_random_numbers():
    backgrounds, images, _ = chequers(60)
    before = torch.get_rng_state()
    model = small(guide_rounds=1).fit(images, backgrounds=backgrounds)
    assert torch.equal(before, torch.get_rng_state())
    assert "clutter" in model.get_background() and "background.clutter" not in model.get_state()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_guide_learns_from_given_masks_that_cover_more_than_max_area(mode):
    backgrounds, images, masks = chequers(100)
    with mode():
        model = small(guide_rounds=1, max_area=0.3).fit(
            images, masks=dict(enumerate(masks)), backgrounds=backgrounds
        )
    assert (model.predict(images) == masks).mean() > 0.95


def test_errors_name_the_cause():
    backgrounds, images, masks = chequers(10)
    with pytest.raises(NotFittedError, match="fit_background"):
        small().fit(images)
    model = small().fit_background(backgrounds)
    with pytest.raises(NotFittedError):
        model.predict(images)
    with pytest.raises(InputError, match=r"shape \(4, 8\)"):
        model.fit(images[:, :4])
    with pytest.raises(InputError, match="Mask 10 has no image"):
        model.fit(images, masks={10: masks[0]})
    with pytest.raises(InputError, match="Mask 1 has shape"):
        model.fit(images, masks={1: masks[0, :4]})
    with pytest.raises(InputError, match="beta units"):
        small(units="gaussian").set_background(model.get_background())
    with pytest.raises(InputError, match="outlier"):
        small(outlier=1).fit_background(backgrounds)
