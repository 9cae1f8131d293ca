"""What the experiments with the default foreground preset share."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from joblib import Parallel, delayed
from pydantic import PositiveInt

from wrbmlib.base import one_thread, settings
from wrbmlib.experiments.scoring import Scoring
from wrbmlib.models.patchwise import PatchwiseRBM
from wrbmlib.presets.layers import FeatureForeground

Task = TypeVar("Task")
Result = TypeVar("Result")


@settings
class ForegroundExperiment(Scoring):
    """The preset's model for several seeds. Photos are described once, and serve them all."""

    workers: PositiveInt = 1

    def each(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
        """The tasks' results. Workers are threads, so they share the features; each takes one core."""
        with one_thread():
            return Parallel(self.workers, prefer="threads")(map(delayed(work), tasks))


def seeded(preset: FeatureForeground, seed: int) -> PatchwiseRBM:
    """The preset's unfitted model with this seed."""
    return replace(preset, random_state=seed).new_model()
