"""From the paper's model to the ``default`` preset, one step at a time, with controls."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from wrbmlib.cluster import Cluster
from wrbmlib.datasets.dataset import Split
from wrbmlib.experiments.bench import UNKNOWN, Bench, Counts
from wrbmlib.features.grabcut import resize_labels
from wrbmlib.features.grouping import Grouping
from wrbmlib.models.graph import NeighbourIndex
from wrbmlib.models.mixture import Bags
from wrbmlib.models.wrbm import WRBM
from wrbmlib.presets.default import DefaultPreset

FINAL = "+ edge-aware upsampling = default"
SUPERVISED = "control: linear head, true masks"
_BARE = {
    "neighbour_hint": 0,
    "saliency_hint": 0,
    "model__centring": 0,
    "model__peak_margin": 0,
    "doubt_tags": False,
}
_LINEAR = {"model__hidden_units": 0, "model__generative": 0}
CONTROLS = {"control: no generative term": {"model__generative": 0}, "control: linear head": _LINEAR}


def group_truth(preset: DefaultPreset, split: Split, n_classes: int) -> np.ndarray:
    """(photos, groups, classes): true pixels in each training group. Only the supervised control sees it."""
    counts = []
    for photo, mask in zip(split.photos, split.masks, strict=True):
        features = preset.features.backbone.describe(photo, preset.model.device).features
        group = Grouping.of(features, preset.features.groups).member.reshape(features.shape[:2])
        pairs = resize_labels(group.astype(np.int32), mask.shape) * 256 + mask
        counts.append(
            np.bincount(pairs.ravel(), minlength=preset.features.groups * 256).reshape(-1, 256)[:, :n_classes]
        )
    return np.stack(counts).astype(np.float32)


def _blocky(scores: Any, photo: np.ndarray, features: np.ndarray, tags: None) -> np.ndarray:
    """Each patch painted with its best label."""
    best = np.asarray(scores(features)).argmax(-1).reshape(features.shape[:2])
    return resize_labels(best.astype(np.uint8), photo.shape)


def _paper_model(bench: Bench, seed: int) -> Any:
    features = bench.prepared.groups.features
    rows, photo = (
        features.reshape(-1, features.shape[2]),
        np.repeat(np.arange(len(features)), features.shape[1]),
    )
    model = WRBM(random_state=seed).fit(
        rows, bench.tags, photo, bench.background, NeighbourIndex(rows[:, :32], photo)
    )
    return partial(_blocky, lambda patches: model.decision_function(patches.reshape(-1, rows.shape[1])))


def _unrefined(preset: DefaultPreset) -> Any:
    return partial(_blocky, lambda patches: preset.patch_probabilities(patches).cpu())


def _supervised(bench: Bench, truth: np.ndarray, seed: int) -> DefaultPreset:
    """True shares as the only hint, and nothing that second-guesses them."""
    preset = bench.variant(seed, _LINEAR | {"model__trust": 0, "model__claim": 0, "model__smoothing": 1e4})
    groups = bench.prepared.groups
    preset.model.fit(Bags(groups.features, groups.area, np.log(truth + 1e-3), bench.tags), bench.background)
    return preset


def _one_seed(bench: Bench, truth: np.ndarray, seed: int) -> dict[str, Counts]:
    full = bench.train(seed)
    labellers = {
        "the paper's WRBM on DINOv2": _paper_model(bench, seed),
        "+ competing blocks": _unrefined(bench.train(seed, _BARE)),
        "+ hints, centring, margin, tag audit": _unrefined(full),
        "+ smoothing along features": partial(
            _blocky, lambda x: full.features.smooth(x, full.patch_probabilities(x))
        ),
        FINAL: full.label,
        **{name: bench.train(seed, changes).label for name, changes in CONTROLS.items()},
        SUPERVISED: _supervised(bench, truth, seed).label,
    }
    return {name: bench.score(label, [UNKNOWN]) for name, label in labellers.items()}


def climb(bench: Bench, truth: np.ndarray, seeds: Sequence[int], cluster: Cluster) -> dict[str, list[Counts]]:
    """Each step's runs, with tags unknown."""
    runs = list(cluster.map(partial(_one_seed, bench, truth), seeds))
    return {name: [run[name] for run in runs] for name in runs[0]}
