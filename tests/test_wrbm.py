"""The WRBM's equations against finite differences and hand-worked answers."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from wrbmlib import WRBM, DivergenceError, InputError
from wrbmlib.wrbm.context import Context, bands_of
from wrbmlib.wrbm.graph import Edges, Graph
from wrbmlib.wrbm.model import block_response, block_sizes, propagation_gradient


def bags(seed=0, photos=150, regions=12, labels=4):
    """Regions around one centre for each label; a photo has two labels."""
    rng = np.random.default_rng(seed)
    centres = 3 * np.linalg.qr(rng.normal(size=(12, labels)))[0].T
    truth = np.stack([rng.choice(rng.choice(labels, 2, replace=False), regions) for _ in range(photos)])
    tags = (truth[..., None] == np.arange(labels)).any(1)
    X = centres[truth.ravel()] + 0.5 * rng.normal(size=(truth.size, 12))
    return X - X.mean(0), tags, np.repeat(np.arange(photos), regions), truth.ravel()


@given(st.integers(0, 1000), st.floats(0, 5), st.floats(0, 5))
def test_both_extra_gradients_match_finite_differences(seed, alpha, beta):
    rng = np.random.default_rng(seed)
    total, absent = rng.normal(size=(3, 4)), rng.random((3, 4)) * (rng.random((3, 4)) < 0.6)
    neighbours, similarity = rng.random((3, 2, 4)), rng.random((3, 2))

    def energy(total):
        h = 1 / (1 + np.exp(-total))
        suppression = sum(absent[i, m] * h[i, m] ** 2 for i in range(3) for m in range(4))
        graph = sum(
            similarity[i, j] * np.sum((h[i] - neighbours[i, j]) ** 2) for i in range(3) for j in range(2)
        )
        return alpha * suppression + beta * graph

    steps = 1e-6 * np.eye(12).reshape(12, 3, 4)
    numeric = np.reshape([(energy(total + step) - energy(total - step)) / 2e-6 for step in steps], (3, 4))
    total, absent, *edges = map(torch.tensor, (total, absent, neighbours, similarity))
    analytic = WRBM(alpha=alpha, beta=beta).penalty(absent, edges, total, total.sigmoid())
    np.testing.assert_allclose(analytic, numeric, atol=1e-6)


@given(st.integers(0, 1000))
def test_edges_in_turn_give_the_whole_gradient_of_eq_9(seed):
    rng, nodes = np.random.default_rng(seed), np.arange(3)
    graph = Graph(rng.integers(3, size=(3, 2)), rng.random((3, 2)) * (rng.random((3, 2)) < 0.7))
    h = torch.tensor(rng.random((3, 4)), requires_grad=True)
    (torch.tensor(graph.similarity) * (h[:, None] - h[graph.neighbours]).square().sum(2)).sum().backward()
    turns = (Edges(graph).some(nodes, turn) for turn in range(60))  # Any count of up to 6 edges divides it.
    mean = (
        sum(propagation_gradient(h.data, h.data[ends], torch.tensor(weight)) for ends, weight in turns) / 60
    )
    np.testing.assert_allclose(mean, h.grad, atol=1e-5)


def test_context_tells_sea_from_river_by_the_rest_of_the_photo():
    (sky, tree, sea, river), layout = np.eye(4), np.arange(16).repeat(4).reshape(16, 4) // 8
    scenes = [np.array([sky, sea]), np.array([tree, river])]
    context = Context().fit([(bands_of(layout), scene) for scene in scenes * 10], 0)
    for top, water in scenes:
        scores = np.array([top + 0.01, sea + river - 0.2 * water])  # Its looks favour the wrong one.
        assert Context().set_state(context.get_state()).weighed(layout, scores)[1].argmax() == water.argmax()


def test_block_response_is_a_sum_of_squares():
    response = block_response(torch.tensor([[0.5, 1.0, 0.1, 0.2, 0.3]]), torch.tensor([0, 0, 1, 2, 2]))
    np.testing.assert_allclose(response, [[1.25, 0.01, 0.13]], rtol=1e-6)


def test_rare_labels_get_larger_blocks():
    tags = np.array([[1, 0, 0]] * 6 + [[0, 1, 0]] * 3 + [[0, 0, 1]], bool)
    # 20 exp(-f / 0.3) + 2 for f = 0.6, 0.3 and 0.1 is 4.7, 9.4 and 16.3.
    assert block_sizes(tags, 20, 0.3, 2).tolist() == [5, 9, 16]


def test_it_learns_region_labels_from_tags_and_only_through_suppression():
    X, tags, groups, truth = bags()
    model = WRBM(batch_size=64).fit(X, tags, groups)
    assert np.mean(model.predict(X) == truth) > 0.95
    assert np.mean(clone(model).set_params(alpha=0).fit(X, tags, groups).predict(X) == truth) < 0.7


def test_eq_11_keeps_to_the_given_tags():
    X, tags, groups, _ = bags()
    model = WRBM(min_updates=5).fit(X, tags, groups)
    assert tags[groups, model.predict(X, tags[groups])].all()
    assert np.array_equal(model.predict(X, np.zeros(4)), model.predict(X))


def test_background_blocks_answer_as_one_label():
    X, tags, groups, _ = bags()
    model = WRBM(background_blocks=3, min_updates=5).fit(X, tags, groups, background=True)
    assert model.block_label_.tolist() == [0, 0, 0, 1, 2, 3]
    blocks = block_response(torch.tensor(model.transform(X)), model.block_).numpy()
    np.testing.assert_allclose(model.decision_function(X), np.c_[blocks[:, :3].max(1), blocks[:, 3:]])


def test_the_seed_decides_the_model_for_arrays_and_tensors():
    X, tags, groups, _ = bags()
    one, same = (
        WRBM(min_updates=20).fit(*data) for data in [(X, tags, groups), map(torch.tensor, (X, tags, groups))]
    )
    other = WRBM(min_updates=20, random_state=1).fit(X, tags, groups)
    assert np.array_equal(one.transform(X), same.transform(X))
    assert not np.array_equal(one.transform(X), other.transform(X))


def test_divergence_stops_with_advice():
    X, tags, groups, _ = bags()
    with pytest.raises(DivergenceError, match="learning_rate"):
        WRBM(optimizer="sgd", learning_rate=1e4).fit(X, tags, groups)


@pytest.mark.parametrize(
    ("settings", "change", "named"),
    [
        ({"alpha": -1}, {}, "alpha"),
        ({"graph": "knn"}, {}, "graph"),
        ({}, {"y": [1, 2]}, "y is"),
        ({}, {"groups": [0]}, "groups"),
    ],
)
def test_bad_input_is_named(settings, change, named):
    X, tags, groups, _ = bags()
    with pytest.raises(InputError, match=named):
        WRBM(**settings).fit(**{"X": X, "y": tags, "groups": groups} | change)
