"""The ``paper`` preset with one thing changed at a time, and the published numbers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from wrbmlib.cluster import Cluster
from wrbmlib.experiments.bench import KNOWN, Bench, Counts

PUBLISHED = {
    ("true masks", "Shotton et al. 2006"): 13,
    ("true masks", "Liu et al. 2009"): 24,
    ("true masks", "Tighe and Lazebnik 2010"): 29,
    ("true masks", "Myeong and Lee 2013"): 32,
    ("tags", "Vezhnevets et al. 2011"): 14,
    ("tags", "Vezhnevets et al. 2012"): 21,
    ("tags", "Liu et al. 2013"): 26,
    ("tags", "WRBM, Li et al. 2015"): 41,
}
"""Class accuracy on LMO by kind of supervision, from Table 2 of Li et al. (2015)."""

_PLAIN_SGD = {"model__optimizer": "sgd", "model__anneal": False, "model__learning_rate": 0.05}
PARTS: dict[str, dict[str, Any]] = {
    "paper preset": {},
    "Algorithm 1 as printed": _PLAIN_SGD
    | {"model__units": "bernoulli", "model__balance": 0, "model__hidden_bias": 0},
    "alpha = 0": {"model__alpha": 0},
    "beta = 0": {"model__beta": 0},
    "equal blocks": {"model__adaptive": False},
    "plain neighbour graph": {"model__graph": "plain"},
    "binary visible units": {"model__units": "bernoulli"},
    "plain SGD": _PLAIN_SGD,
    "unweighted suppression": {"model__balance": 0},
    "hidden bias 0": {"model__hidden_bias": 0},
}
BACKGROUND_PARTS: dict[str, dict[str, Any]] = {
    "one background block": {"model__background_blocks": 1},
    "graph without objectness": {"objectness": 0},
    "no GrabCut": {"grabcut": False},
}
GRABCUT_ALONE = "control: rarest own tag + GrabCut"


def _rarest_tag(bench: Bench, photo: np.ndarray, features: Any, tags: np.ndarray) -> np.ndarray:
    """No RBM: every superpixel gets the photo's rarest tag, and objectness and GrabCut do the rest."""
    preset = bench.variant(0)
    preset.background_ = True
    return preset.paint(photo, features, np.tile(-bench.tags.mean(0), (len(features.counts), 1)), tags)


def ablate(bench: Bench, seeds: Sequence[int], cluster: Cluster) -> dict[str, list[Counts]]:
    """Each variant's runs, with tags known."""
    parts = PARTS | BACKGROUND_PARTS if bench.background else PARTS
    runs = list(
        cluster.map(bench.trial, [(seed, changes, [KNOWN]) for changes in parts.values() for seed in seeds])
    )
    results = {name: runs[i * len(seeds) : (i + 1) * len(seeds)] for i, name in enumerate(parts)}
    if bench.background:
        results[GRABCUT_ALONE] = [bench.score(partial(_rarest_tag, bench), [KNOWN])]
    return results
