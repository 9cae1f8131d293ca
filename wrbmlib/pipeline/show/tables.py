"""Scores as tables, with their spread over seeds."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wrbmlib.datasets.dataset import Dataset
from wrbmlib.scores import NAMES, blind_baselines, per_class, summarise

Run = Mapping[tuple[str, str], np.ndarray]
"""One seed's confusion matrices, by protocol and method."""


def table(runs: Iterable[Run], data: Dataset) -> pd.DataFrame:
    """Rows of (protocol, method), with the blind baselines; columns of (score, mean or sd)."""
    blind = blind_baselines(data.train.tags, data.test.tags, data.test.areas)
    rows = [
        {"protocol": protocol, "method": method} | summarise(counts)
        for run in (*runs, blind)
        for (protocol, method), counts in run.items()
    ]
    groups = (
        pd.DataFrame(rows).sort_values("protocol", kind="stable").groupby(["protocol", "method"], sort=False)
    )
    return groups[NAMES].agg([("mean", "mean"), ("sd", lambda values: values.std(ddof=0))])


def by_class(runs: Sequence[Run], classes: Sequence[str]) -> pd.DataFrame:
    """One method's accuracy and IoU of each class under each protocol, as means over the runs."""
    tables = [pd.concat({key[0]: per_class(cm, classes) for key, cm in run.items()}, axis=1) for run in runs]
    return sum(tables) / len(tables)


def main_ious(runs: Sequence[Run], classes: Sequence[str], protocol: str) -> pd.Series:
    """The mean IoU, and that of the twelve largest classes, as means over one method's runs."""
    ious = by_class(runs, classes)[protocol, "IoU"]
    areas = pd.Series(next(iter(runs[0].values())).sum(1), classes)[ious.index]
    return pd.concat([pd.Series({"(mean)": ious.mean()}), ious[areas.nlargest(12).index]])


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


def over_seeds(scores: Iterable[Mapping[Any, float]]) -> pd.DataFrame:
    """Each score's mean and standard deviation, a row for each."""
    table = pd.DataFrame(scores)
    return pd.DataFrame({"mean": table.mean(), "sd": table.std(ddof=0)})
