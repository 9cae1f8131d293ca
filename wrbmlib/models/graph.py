"""The semantic-exclusion neighbour graph (eq. 8 of the WRBM paper).

A region looks for K neighbours once for each tag of its photo, among the photos that have that
tag and none of its photo's other tags: those that share *exactly* that tag with it. It keeps the
tag whose neighbours have the largest summed similarity. A short pool sums what it has, an empty
one cannot win, and a region whose pools are all empty has no edges.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, prange
from sklearn.cluster import MiniBatchKMeans


class Graph(NamedTuple):
    """K neighbours a node, and their similarities A. A missing neighbour has similarity 0."""

    neighbours: np.ndarray
    similarity: np.ndarray


class NeighbourIndex:
    """Nodes sorted into k-means cells. It does not depend on tags, so many graphs can share one."""

    def __init__(self, points: np.ndarray, photo: np.ndarray) -> None:
        self.points = np.ascontiguousarray(points, np.float32)
        self.photo = photo.astype(np.int32)
        means = MiniBatchKMeans(
            int(len(points) ** 0.5), init="random", batch_size=4096, max_iter=2, n_init=1, random_state=0
        ).fit(self.points)
        self.centres = means.cluster_centers_
        self.order = np.argsort(means.labels_, kind="stable").astype(np.int32)
        self.cell_ends = np.bincount(means.labels_, minlength=len(self.centres)).cumsum()

    def graph(
        self, tags: np.ndarray | None, k: int, decay: float, budget: int, active: np.ndarray | None = None
    ) -> Graph:
        """Link the ``active`` nodes, with A = exp(-squared distance / decay).

        ``tags`` is boolean, (photos, labels); ``None`` gives plain nearest neighbours in other photos.
        A node visits cells from the nearest outwards until it has seen ``budget`` candidates from its
        pools, so the search is exact for pools smaller than that.
        """
        if tags is None:
            tags = np.ones((self.photo.max() + 1, 1), bool)
        active = np.ones(len(self.photo), bool) if active is None else active
        members = self.order[active[self.order]]
        ends = np.concatenate([[0], active[self.order].cumsum()])[self.cell_ends]
        queries = np.flatnonzero(active)[np.argsort(self.photo[active], kind="stable")]
        starts = np.searchsorted(self.photo[queries], np.arange(len(tags) + 1))
        cells = self.centres, ends, members, self.points[members], self.photo[members]
        return Graph(
            *_search(self.points, queries, starts, np.ascontiguousarray(tags.T), cells, k, decay, budget)
        )


@njit(cache=True, fastmath=True, inline="always")
def _squared_distance(point: np.ndarray, others: np.ndarray, row: int) -> np.float32:
    total = np.float32(0)
    for i in range(len(point)):
        total += (point[i] - others[row, i]) ** 2
    return total


@njit(cache=True)
def _pools(has_tag: np.ndarray, photo: int) -> np.ndarray:
    """For each other photo, which of this photo's tags is the only one they share; else -1."""
    shared, last = np.zeros(has_tag.shape[1], np.int16), np.zeros(has_tag.shape[1], np.int16)
    for slot, tag in enumerate(np.flatnonzero(has_tag[:, photo])):
        shared += has_tag[tag]
        last += has_tag[tag] * np.int16(slot)
    shared[photo] = 0
    return np.where(shared == 1, last, np.int16(-1))


@njit(cache=True, parallel=True, fastmath=True)
def _search(
    points: np.ndarray,
    queries: np.ndarray,
    starts: np.ndarray,
    has_tag: np.ndarray,
    cells: tuple[np.ndarray, ...],
    k: int,
    decay: float,
    budget: int,
) -> tuple[np.ndarray, np.ndarray]:
    centres, ends, members, member_points, member_photo = cells
    neighbours, similarity = np.zeros((len(points), k), np.int64), np.zeros((len(points), k), np.float32)
    for photo in prange(len(starts) - 1):
        pool = _pools(has_tag, photo)
        if pool.max() < 0:
            continue
        # Each cell is filtered down to this photo's pools when a query first visits it.
        eligible, n_eligible = np.empty(len(members) + 1, np.int32), np.full(len(ends), -1)
        distances, found = np.empty((pool.max() + 1, k), np.float32), np.empty((pool.max() + 1, k), np.int64)
        keys = np.empty(len(ends), np.int64)
        for query in queries[starts[photo] : starts[photo + 1]]:
            point, seen = points[query], 0
            distances[:], found[:] = 1e30, 0
            for cell in range(len(ends)):  # Distance and cell in one integer, so that `min` finds both.
                keys[cell] = np.int64(_squared_distance(point, centres, cell) / decay * 1e5) << 20 | cell
            for _ in range(len(ends)):
                cell = _pop_least(keys) & 0xFFFFF
                first = ends[cell - 1] if cell else 0
                if n_eligible[cell] < 0:
                    count = 0
                    for member in range(first, ends[cell]):
                        eligible[first + count] = member
                        count += pool[member_photo[member]] >= 0
                    n_eligible[cell] = count
                for member in eligible[first : first + n_eligible[cell]]:
                    distance, slot = (
                        _squared_distance(point, member_points, member),
                        pool[member_photo[member]],
                    )
                    if distance < distances[slot, k - 1]:
                        _insert(distances[slot], found[slot], distance, members[member])
                seen += n_eligible[cell]
                if seen >= budget:
                    break
            weights = np.exp(-np.minimum(distances / decay, 700.0)) * (distances < 1e30)
            winner = weights.sum(1).argmax()
            neighbours[query], similarity[query] = found[winner], weights[winner]
    return neighbours, similarity


@njit(cache=True)
def _pop_least(keys: np.ndarray) -> int:
    least = keys[0]
    for key in keys:
        least = min(least, key)
    keys[least & 0xFFFFF] = 1 << 62
    return least


@njit(cache=True)
def _insert(distances: np.ndarray, found: np.ndarray, distance: np.float32, node: int) -> None:
    """Put a node into a list sorted by distance, dropping the last."""
    at = len(found) - 1
    while at and distances[at - 1] > distance:
        distances[at], found[at] = distances[at - 1], found[at - 1]
        at -= 1
    distances[at], found[at] = distance, node
