"""What the benchmarks share."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

from wrbmlib.datasets.dataset import Dataset
from wrbmlib.pipeline.stage import Stage


def dataset(name: str) -> Dataset:
    return Stage("full", "benchmarks").dataset(name)


def timed(work: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    """Seconds on the clock, and the result."""
    start = time.perf_counter()
    result = work(*args)
    return time.perf_counter() - start, result


def best_time(work: Callable[[], Any]) -> float:
    """The least seconds among at least three runs that fill at least a second."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        times.append(timed(work)[0])
    return min(times)


@contextmanager
def fresh_cache() -> Iterator[None]:
    """Nothing is found in the feature cache inside this block, at first."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, WRBM_CACHE=folder):
        yield


class Quality(NamedTuple):
    """A score of both results, and the least that ours may have. Higher is better."""

    name: str
    ours: float
    peer: float | None
    least: float


def row(
    work: str, peer: str, ours_s: float, peer_s: float, target: float, quality: Quality
) -> dict[str, Any]:
    """One line of the results. ``target`` is the speed-up to reach."""
    return {
        "work": work,
        "peer": peer,
        "our seconds": ours_s,
        "its seconds": peer_s,
        "speed-up": peer_s / ours_s,
        "target": target,
        "quality": quality.name,
        "ours": quality.ours,
        "its": quality.peer,
        "verdict": "met" if peer_s / ours_s >= target and quality.ours >= quality.least else "missed",
    }
