"""The semantic graph of LMO's training photos, beside an exact search for each label with scikit-learn."""

import numpy as np
from common import Quality, dataset, row, timed
from sklearn.neighbors import NearestNeighbors

from wrbmlib.wrbm.graph import NeighbourIndex
from wrbmlib.wrbm.preset import PaperPreset


def exact(points: np.ndarray, photo: np.ndarray, tags: np.ndarray, k: int, decay: float) -> np.ndarray:
    """Eq. 8, with one brute-force search for each label of each distinct set of tags."""
    neighbours, best = np.full((len(points), k), -1), np.zeros(len(points))
    tag_sets, which = np.unique(tags, axis=0, return_inverse=True)
    for number, own in enumerate(tag_sets):
        shares_one = (tags & own).sum(1) == 1
        # A photo with a single tag would be in its own pool, so such photos are searched one by one.
        photos = np.flatnonzero(which == number)
        for group in photos[:, None] if own.sum() == 1 else [photos]:
            queries = np.flatnonzero(np.isin(photo, group))
            shares_one[photos] = own.sum() == 1
            shares_one[group] = False
            for label in np.flatnonzero(own):
                pool = np.flatnonzero((shares_one & tags[:, label])[photo])
                if len(pool) >= k:
                    search = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(points[pool])
                    distances, found = search.kneighbors(points[queries])
                    total = np.exp(-(distances**2) / decay).sum(1)
                    wins = total > best[queries]
                    neighbours[queries[wins]], best[queries[wins]] = pool[found[wins]], total[wins]
    return neighbours


def run() -> list[dict]:
    train, preset = dataset("lmo").train, PaperPreset()
    nodes, model = preset.prepare(train.photos).nodes, preset.model
    model.link(NeighbourIndex(nodes.points[:999], nodes.photo[:999]), train.tags)  # Loads the compiled code.
    ours_s, graph = timed(lambda: model.link(NeighbourIndex(nodes.points, nodes.photo), train.tags))
    decay = model.similarity_decay * nodes.points.var(0).sum()
    peer_s, true = timed(lambda: exact(nodes.points, nodes.photo, train.tags, model.neighbours, decay))
    recall = (true[..., None] == graph.neighbours[:, None]).any(2)[true >= 0].mean()
    work = f"Semantic graph on LMO, {len(true):,} nodes, with its index"
    return [row(work, "scikit-learn, exact", ours_s, peer_s, 10, Quality("recall", recall, 1.0, 0.95))]
