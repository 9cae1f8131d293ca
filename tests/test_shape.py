"""The two-layer shape model: its sampler against enumeration, and completion of known shapes."""

from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from wrbmlib import InputError, ShapeModel


@pytest.mark.parametrize("seed", range(3))
def test_completion_is_the_posterior_of_the_two_layer_energy(seed):
    rng, beliefs = np.random.default_rng(seed), np.array([1, 0.5, 0.2])
    lower, upper, (b, c1, c2) = (
        rng.normal(size=(2, 3)),
        rng.normal(size=(2, 2)),
        np.split(rng.normal(size=7), [3, 5]),
    )
    state = {"weights": np.hstack([lower, upper]), "visible_bias": np.append(b, c2), "hidden_bias": c1}
    state = {name: np.float32(array) for name, array in (state | {"resting": [0.5, 0.5]}).items()}
    model = ShapeModel(n_first=2, n_second=2, n_sweeps=300, n_chains=100, random_state=0)
    m, h1, h2 = np.split(np.array(list(product([0, 1], repeat=7))), [3, 5], 1)
    minus_energy = m @ b + h1 @ c1 + h2 @ c2 + (h1 * (m @ lower.T + h2 @ upper.T)).sum(1)
    weight = softmax(minus_energy) * np.where(m, beliefs, 1 - beliefs).prod(1)
    found = model.set_state(state | {"grid": np.array([1, 3])}).complete(beliefs[None, None])
    np.testing.assert_allclose(found[0, 0], weight @ m / weight.sum(), atol=0.01)


def boxes(n, seed):
    """Boxes of any place and size, and the same with one corner of the image hidden."""
    rng, line = np.random.default_rng(seed), np.arange(12)
    inside = (line >= rng.integers(0, 5, (2, n, 1))) & (line < rng.integers(8, 13, (2, n, 1)))
    corner = (line < 6) == rng.integers(0, 2, (2, n, 1))
    shapes, hidden = (own[0, :, :, None] & own[1, :, None] for own in (inside, corner))
    return shapes, np.where(hidden, 0.5, shapes)


@pytest.mark.parametrize("lesson", [0, 1], ids=["whole", "hidden"])
def test_it_completes_boxes_far_better_than_their_mean(lesson):
    model = ShapeModel(n_first=200, n_updates=400, weight_decay=0.3, random_state=0).fit(
        boxes(500, 0)[lesson]
    )
    shapes, given = boxes(100, 1)
    completed, hidden = model.complete(given) > 0.5, given == 0.5
    assert np.array_equal(completed[~hidden], shapes[~hidden])
    assert (completed != shapes).sum() < ((shapes.mean(0) > 0.5) != shapes)[hidden].sum() / 2
    assert (model.machine_.weights[:, :144] != 0).sum(1).max() <= 25  # Each unit keeps to its window.


def test_errors_name_the_cause():
    model = ShapeModel(n_first=3, n_updates=1).fit(np.ones((2, 4, 4)))
    for masks, cause in [
        (np.ones((4, 4)), "height"),
        (np.ones((1, 4, 5)), "4, 5"),
        (np.full((1, 4, 4), 255), "0 to 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.complete(masks)
