"""Eq. 8 against a literal reading of the paper."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wrbmlib.wrbm.graph import NeighbourIndex


def literal(points, photo, tags, active, node, k):
    own, best = set(np.flatnonzero(tags[photo[node]])), []
    for tag in own:
        pool = [
            other
            for other in np.flatnonzero(active & (photo != photo[node]))
            if tags[photo[other], tag] and not any(tags[photo[other], rest] for rest in own - {tag})
        ]
        edges = sorted((np.exp(-np.sum((points[node] - points[i]) ** 2) / 4), i) for i in pool)[::-1][:k]
        best = max(best, edges, key=lambda edges: sum(weight for weight, _ in edges))
    return best if active[node] else []


@given(st.integers(0, 10_000), st.integers(1, 5), st.integers(2, 12))
def test_the_search_is_exact_on_small_pools_including_short_and_empty_ones(seed, k, photos):
    rng = np.random.default_rng(seed)
    points, photo = rng.normal(size=(40, 3)), rng.integers(photos, size=40)
    tags, active = rng.random((photos, 4)) < 0.45, rng.random(40) < 0.8
    graph = NeighbourIndex(points, photo).graph(tags, k, 4.0, 100, active)
    for node, (neighbours, similarity) in enumerate(zip(*graph, strict=True)):
        edges = literal(points, photo, tags, active, node, k)
        assert neighbours[similarity > 0].tolist() == [other for _, other in edges]
        np.testing.assert_allclose(similarity[: len(edges)], [weight for weight, _ in edges], rtol=1e-4)


def test_a_limited_search_finds_nearly_all_plain_neighbours():
    rng = np.random.default_rng(0)
    points, photo = rng.normal(size=(3000, 6)), np.arange(3000) // 10
    distances = np.square(points[:, None] - points).sum(2) + 1e9 * (photo[:, None] == photo)
    found = NeighbourIndex(points, photo).graph(None, 5, 6.0, 400).neighbours
    assert (found[..., None] == distances.argsort(1)[:, None, :5]).any(2).mean() > 0.95
