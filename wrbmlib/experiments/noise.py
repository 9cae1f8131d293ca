"""Sweeps over wrong and missing training tags. Test tags stay clean."""

from dataclasses import field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from tqdm import tqdm

from wrbmlib.base import Settings, settings
from wrbmlib.cluster import Cluster
from wrbmlib.experiments.bench import KNOWN, Bench
from wrbmlib.files.cache import fetch, fingerprint, keep
from wrbmlib.scores import summarise

Percent = Annotated[int, Field(ge=1, le=100)]
RAREST = "no pixels: rarest own tag"


class Noise(NamedTuple):
    """``percent`` of the photos get ``extra`` false tags each, or that percent of all tags is dropped."""

    kind: Literal["clean", "false", "plausible", "dropped"]
    percent: int = 0
    extra: int = 0
    repeat: int = 0

    def apply(self, tags: np.ndarray, background: bool = False) -> np.ndarray:
        """Noisy tags. A plausible false tag is drawn by how often it occurs with the photo's own."""
        rng, noisy = np.random.default_rng([self.repeat, self.percent, self.extra]), tags.copy()
        if self.kind == "dropped":
            noisy[:, int(background) :] &= rng.random(tags.shape)[:, int(background) :] >= self.percent / 100
            return noisy
        together = tags.T.astype(float) @ tags / tags.sum(0)[:, None].clip(1)
        for row in rng.choice(len(tags), round(len(tags) * self.percent / 100), replace=False):
            weight = (tags[row] @ together + 1e-9 if self.kind == "plausible" else 1.0) * ~tags[row]
            if size := min(self.extra, int(np.count_nonzero(weight))):
                noisy[row, rng.choice(len(weight), size, replace=False, p=weight / weight.sum())] = True
        return noisy


@settings
class Sweep(Settings):
    """The grid; ``params.yaml`` explains each setting."""

    percents: list[Percent] = field(default_factory=lambda: list(range(10, 101, 10)))
    false_tags: list[PositiveInt] = field(default_factory=lambda: [1, 2, 3])
    repeats: PositiveInt = 5
    dropped: list[Percent] = field(default_factory=lambda: [10, 30, 50])
    paired_percents: list[Percent] = field(default_factory=lambda: [30, 100])
    paired_false_tags: list[PositiveInt] = field(default_factory=lambda: [1, 3])
    schedule: PositiveFloat = 1.0

    def grid(self) -> list[Noise]:
        """Every run of a preset, the clean reference included."""
        points = [Noise("clean"), *(Noise("dropped", percent) for percent in self.dropped)]
        points += [Noise("false", *point) for point in product(self.percents, self.false_tags)]
        return self._repeated(points)

    def paired(self) -> list[Noise]:
        """The points that are run again without the graph term."""
        points = product(self.paired_percents, self.paired_false_tags)
        return self._repeated([Noise("clean"), *(Noise("false", *point) for point in points)])

    def shortened(self, bench: Bench) -> dict[str, Any]:
        """The changes that scale a preset's training time by ``schedule``."""
        model = bench.preset.model
        updates = round(model.min_updates * self.schedule)
        return {"model__n_iter": model.n_iter * self.schedule, "model__min_updates": updates}

    def _repeated(self, points: list[Noise]) -> list[Noise]:
        return [point._replace(repeat=repeat) for point in points for repeat in range(self.repeats)]


def _run(bench: Bench, changes: dict[str, Any], protocol: str, noise: Noise) -> dict[str, np.ndarray]:
    tags = noise.apply(bench.tags, bench.background)
    model = bench.score(bench.train(noise.repeat, changes, tags).label, [protocol])[protocol]
    return {"model": model, RAREST: bench.baselines(tags)[RAREST][0][KNOWN]}


def _code() -> list[str]:
    """A hash of each source file that can change a run's numbers."""
    package = Path(__file__).parents[1]
    patterns = ("models/*.py", "features/*.py", "presets/*.py", "scores.py", "*/bench.py", "*/noise.py")
    return [fingerprint(path.read_bytes()) for pattern in patterns for path in sorted(package.glob(pattern))]


def run_sweep(
    bench: Bench, points: list[Noise], changes: dict[str, Any], protocol: str, cluster: Cluster
) -> pd.DataFrame:
    """Scores of the model and of the rarest tag at each point. A run is kept on disk when it ends."""
    key = fingerprint(
        _code(), bench.fingerprint, bench.tags, bench.variant(0, changes).to_settings(), protocol
    )
    done = {point: fetch(fingerprint(key, point)) for point in points}
    to_do = [point for point in points if done[point] is None]
    finished = cluster.completed(partial(_run, bench, changes, protocol), to_do)
    for index, counts in tqdm(finished, "Runs", len(to_do), leave=False):
        keep(fingerprint(key, to_do[index]), counts)
        done[to_do[index]] = counts
    return pd.DataFrame(
        point._asdict() | {"method": method} | summarise(counts)
        for point in points
        for method, counts in sorted((done[point] or {}).items())
    )


@settings
class AuditTrial(Settings):
    """``percent`` of the photos get one false tag, or that percent of the tags is dropped."""

    percent: Percent = 30
    repeats: PositiveInt = 3


def _cooccurrence(tags: np.ndarray) -> np.ndarray:
    """The log odds of each tag given the photo's other tags, by logistic regression."""
    odds = np.where(tags, 20.0, -20.0)
    for k in np.flatnonzero(tags.any(0) & ~tags.all(0)):
        others = np.delete(tags, k, axis=1)
        odds[:, k] = LogisticRegression().fit(others, tags[:, k]).decision_function(others)
    return odds


def audit_scores(bench: Bench, noise: Noise) -> dict[str, float]:
    """AUROC of ranking false tags among the given ones, or dropped tags among the absent ones."""
    first = int(bench.background)
    true, noisy = bench.tags[:, first:], noise.apply(bench.tags, bench.background)[:, first:]
    ranked = ~noisy if noise.kind == "dropped" else noisy
    scores = {
        "audit": bench.preset.audit(bench.prepared, noisy).log_odds,
        "no pixels: tag frequency": np.broadcast_to(noisy.mean(0), noisy.shape),
        "no pixels: co-occurrence": _cooccurrence(noisy),
    }
    return {name: float(roc_auc_score(true[ranked], score[ranked])) for name, score in scores.items()}
