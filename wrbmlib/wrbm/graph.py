"""The semantic-exclusion neighbour graph (eq. 8 of the WRBM paper).

A region looks for K neighbours once for each tag of its photo, among the photos that have that
tag and none of its photo's other tags: those that share *exactly* that tag with it. It keeps the
tag whose neighbours have the largest summed similarity. A short pool sums what it has, an empty
one cannot win, and a region whose pools are all empty has no edges.
"""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from wrbmlib.kernels import kernel
from wrbmlib.parallel import thread_map

_FAR = np.float32(1e30)
_CELL_BITS = 2**12 - 1
_SAMPLE = 100_000  # Nodes that suffice to place the cells.
_SHARES = 256  # Of the photos, each a task for a thread.


class Graph(NamedTuple):
    """K neighbours a node, and their similarities A. A missing neighbour has similarity 0."""

    neighbours: np.ndarray
    similarity: np.ndarray


class Edges:
    """A graph's edges from both of their ends, since eq. 9 pulls on both."""

    def __init__(self, graph: Graph) -> None:
        self.graph, real = graph, np.flatnonzero(graph.similarity)
        targets = graph.neighbours.ravel()[real]
        self.incoming = np.append(real[targets.argsort(kind="stable")], 0)
        self.count = np.bincount(targets, minlength=len(graph.neighbours))
        self.start = self.count.cumsum() - self.count

    def some(self, nodes: np.ndarray, turn: int) -> Graph:
        """For each node, one edge out and one in. They take turns, and each stands for all of its kind."""
        (neighbours, similarity), k, count = self.graph, self.graph.neighbours.shape[1], self.count[nodes]
        out, into = (nodes + turn) % k, self.incoming[self.start[nodes] + (nodes + turn) % count.clip(1)]
        weights = [k * similarity[nodes, out], count * similarity.ravel()[into]]
        return Graph(np.stack([neighbours[nodes, out], into // k], 1), np.stack(weights, 1, dtype=np.float32))


class NeighbourIndex:
    """Nodes sorted into k-means cells. It does not depend on tags, so many graphs can share one."""

    def __init__(self, points: np.ndarray, photo: np.ndarray) -> None:
        self.points = np.ascontiguousarray(points, np.float32)
        self.photo = photo.astype(np.int32)
        means = MiniBatchKMeans(
            min(int(len(points) ** 0.5), _CELL_BITS),
            init="random",
            batch_size=4096,
            max_iter=2,
            n_init=1,
            random_state=0,
            compute_labels=False,
        ).fit(self.points[:: -(-len(points) // _SAMPLE)])
        cell = means.predict(self.points)
        self.centres = means.cluster_centers_
        self.order = np.argsort(cell, kind="stable").astype(np.int32)
        self.cell_ends = np.bincount(cell, minlength=len(self.centres)).cumsum()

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
        graph = Graph(np.zeros((len(active), k), np.int64), np.zeros((len(active), k), np.float32))
        has_tag = np.ascontiguousarray(tags.T)

        def link(photos: np.ndarray) -> None:
            for photo in photos:
                own = queries[starts[photo] : starts[photo + 1]]
                _search(self.points, own, _pools(has_tag, photo), cells, decay, budget, *graph)

        list(thread_map(link, np.array_split(np.arange(len(tags)), _SHARES)))
        return graph


@kernel(fastmath=True, inline="always")
def _squared_distance(point: np.ndarray, others: np.ndarray, row: int) -> np.float32:
    total = np.float32(0)
    for i in range(len(point)):
        total += (point[i] - others[row, i]) ** 2
    return total


def _pools(has_tag: np.ndarray, photo: int) -> np.ndarray:
    """For each other photo, which of this photo's tags is the only one they share; else -1."""
    own = has_tag[has_tag[:, photo]]
    pool = np.where(own.sum(0) == 1, np.arange(len(own)) @ own, -1).astype(np.int16)
    pool[photo] = -1
    return pool


@kernel(fastmath=True)
def _search(
    points: np.ndarray,
    queries: np.ndarray,
    pool: np.ndarray,
    cells: tuple[np.ndarray, ...],
    decay: float,
    budget: int,
    neighbours: np.ndarray,
    similarity: np.ndarray,
) -> None:
    """Fill in the edges of one photo's nodes."""
    centres, ends, members, member_points, member_photo = cells
    n_pools, k = pool.max() + 1, neighbours.shape[1]
    # Each cell is filtered down to this photo's pools when a query first visits it.
    eligible, n_eligible = np.empty(len(members) + 1, np.int32), np.full(len(ends), -1)
    distances, found = np.empty((n_pools, k), np.float32), np.empty((n_pools, k), np.int64)
    to_cell = np.empty(len(ends), np.float32)
    keys = to_cell.view(np.int32)  # Positive floats sort as their bits do; the last bits name the cell.
    for query in queries:
        point, seen, best = points[query], 0, 0.0
        distances.fill(_FAR)
        for cell in range(len(ends)):
            to_cell[cell] = _squared_distance(point, centres, cell)
        for cell in range(len(ends)):
            keys[cell] = keys[cell] & ~_CELL_BITS | cell
        for _ in range(len(ends) if n_pools else 0):
            cell = _pop_least(keys)
            first = ends[cell - 1] if cell else 0
            if n_eligible[cell] < 0:
                count = 0
                for member in range(first, ends[cell]):
                    eligible[first + count] = member
                    count += pool[member_photo[member]] >= 0
                n_eligible[cell] = count
            for member in eligible[first : first + n_eligible[cell]]:
                distance, slot = _squared_distance(point, member_points, member), pool[member_photo[member]]
                if distance < distances[slot, k - 1]:
                    _insert(distances, found, slot, distance, members[member])
            seen += n_eligible[cell]
            if seen >= budget:
                break
        for slot in range(n_pools):  # Eq. 8: the pool whose K nearest are most similar in sum.
            total, size = 0.0, 0
            while size < k and distances[slot, size] < _FAR:
                total += np.exp(-distances[slot, size] / decay)
                size += 1
            if total > best:
                best = total
                for i in range(k):
                    neighbours[query, i] = found[slot, i] if i < size else 0
                    similarity[query, i] = np.exp(-distances[slot, i] / decay) if i < size else 0


@kernel(inline="always")
def _pop_least(keys: np.ndarray) -> int:
    least = keys[0]
    for i in range(len(keys)):
        least = min(least, keys[i])
    keys[least & _CELL_BITS] = 2**31 - 1
    return least & _CELL_BITS


@kernel(inline="always")
def _insert(distances: np.ndarray, found: np.ndarray, row: int, distance: np.float32, node: int) -> None:
    """Put a node into a row that is sorted by distance, dropping the last."""
    at = found.shape[1] - 1
    while at and distances[row, at - 1] > distance:
        distances[row, at], found[row, at] = distances[row, at - 1], found[row, at - 1]
        at -= 1
    distances[row, at], found[row, at] = distance, node
