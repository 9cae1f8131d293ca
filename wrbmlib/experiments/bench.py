"""A preset and a dataset, with all the work that tags and seeds do not affect already done."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd

from wrbmlib.datasets.dataset import Dataset
from wrbmlib.files.atomic import replacing
from wrbmlib.presets.preset import Mapper, Preset
from wrbmlib.scores import NAMES, blind_baselines, confusion, per_class, summarise

KNOWN, UNKNOWN = PROTOCOLS = "tags known", "tags unknown"
Counts = dict[str, np.ndarray]
"""A confusion matrix for each protocol."""


@dataclass
class Bench:
    """It holds no training mask and no path, so it can be sent to any worker."""

    preset: Any
    prepared: Any
    tags: np.ndarray
    classes: list[str]
    background: bool
    photos: list[np.ndarray]
    features: list[Any]
    masks: list[np.ndarray]
    test_tags: np.ndarray
    areas: np.ndarray
    fingerprint: str
    public: bool

    @classmethod
    def build(cls, preset: Preset, data: Dataset, mapper: Mapper = map) -> Self:
        """Extract the features of the training and the test photos."""
        prepared, test = preset.prepare(data.train.photos, mapper), data.test
        scored = (
            list(test.photos),
            list(mapper(preset.describe, test.photos)),
            list(test.masks),
            test.tags,
            test.areas,
        )
        return cls(
            preset,
            prepared,
            data.train.tags,
            data.classes,
            data.background,
            *scored,
            data.fingerprint,
            data.public,
        )

    def variant(self, seed: int, changes: Mapping[str, Any] | None = None) -> Any:
        """An untrained copy of the preset, with ``changes`` as for ``set_params``."""
        preset = copy.deepcopy(self.preset).set_params(**changes or {}, model__random_state=seed)
        preset.check_settings()
        return preset

    def train(
        self, seed: int, changes: Mapping[str, Any] | None = None, tags: np.ndarray | None = None
    ) -> Any:
        """A trained copy of the preset; ``tags`` replaces the true training tags."""
        return self.variant(seed, changes).learn(
            self.prepared, self.tags if tags is None else tags, self.background
        )

    def predict(self, label: Any, protocol: str, rows: Iterable[int] | None = None) -> Iterable[np.ndarray]:
        """Masks of test photos, by a function like ``Preset.label``."""
        for i in range(len(self.photos)) if rows is None else rows:
            yield label(self.photos[i], self.features[i], self.test_tags[i] if protocol == KNOWN else None)

    def score(self, label: Any, protocols: Sequence[str] = PROTOCOLS) -> Counts:
        """Score a function like ``Preset.label`` at full resolution."""
        return {
            name: confusion(self.masks, self.predict(label, name), len(self.classes)) for name in protocols
        }

    def trial(self, task: tuple[int, Mapping[str, Any], Sequence[str]]) -> Counts:
        """Train and score one (seed, changes, protocols)."""
        return self.score(self.train(*task[:2]).label, task[2])

    def examples(self, label: Any, count: int = 7) -> dict[str, list[np.ndarray]]:
        """Rows for ``plots.gallery``: evenly spaced test photos, their true masks, and ours."""
        rows = np.linspace(0, len(self.photos) - 1, count).astype(int).tolist()
        given = {"photo": [self.photos[i] for i in rows], "true mask": [self.masks[i] for i in rows]}
        return given | {protocol: list(self.predict(label, protocol, rows)) for protocol in PROTOCOLS}

    def baselines(self, tags: np.ndarray | None = None) -> dict[str, list[Counts]]:
        """The ways to paint a photo without seeing it, in the form that ``table`` takes."""
        counts = blind_baselines(self.tags if tags is None else tags, self.test_tags, self.areas)
        return {
            f"no pixels: {name}": [{KNOWN if "own" in name else UNKNOWN: cm}] for name, cm in counts.items()
        }


def table(results: Mapping[str, Sequence[Counts]]) -> pd.DataFrame:
    """Rows of (protocol, method), from each method's runs; columns of (score, mean or sd)."""
    rows = [
        {"protocol": protocol, "method": method} | summarise(counts)
        for method, runs in results.items()
        for run in runs
        for protocol, counts in run.items()
    ]
    groups = (
        pd.DataFrame(rows).sort_values("protocol", kind="stable").groupby(["protocol", "method"], sort=False)
    )
    return groups[NAMES].agg([("mean", "mean"), ("sd", lambda values: values.std(ddof=0))])


def by_class(runs: Sequence[Counts], classes: Sequence[str]) -> pd.DataFrame:
    """Each class's accuracy and IoU under each protocol, as means over the runs."""
    tables = [pd.concat({name: per_class(cm, classes) for name, cm in run.items()}, axis=1) for run in runs]
    return sum(tables) / len(tables)


def pretty(scores: pd.DataFrame) -> pd.DataFrame:
    """A ``table`` as text for reading: mean ± standard deviation."""
    return pd.DataFrame(
        {
            name: [f"{mean:.1f} ± {sd:.1f}" if sd else f"{mean:.1f}" for mean, sd in scores[name].to_numpy()]
            for name in NAMES
        },
        scores.index,
    )


def as_metrics(scores: pd.DataFrame) -> dict[str, Any]:
    """A ``table`` as protocol, method, score, and mean or sd."""
    metrics: dict[str, Any] = {}
    for (protocol, method), row in scores.iterrows():
        metrics.setdefault(protocol, {})[method] = {name: row[name].to_dict() for name in NAMES}
    return metrics


def three(scores: pd.DataFrame, protocol: str, method: str) -> str:
    """One row's means as ``class accuracy / pixel accuracy / mean IoU``."""
    return " / ".join(f"{scores.loc[(protocol, method), (name, 'mean')]:.1f}" for name in NAMES)


def store(value: Any, path: Path) -> None:
    """Hand an object to a later stage. These are scratch files of one checkout, not model files."""
    with replacing(path) as scratch:
        joblib.dump(value, scratch)


def recall(path: Path) -> Any:
    """What ``store`` kept."""
    return joblib.load(path)
