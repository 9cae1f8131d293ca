"""What the experiments with the default foreground preset share."""

from collections.abc import Callable, Iterable
from dataclasses import field, replace
from typing import Annotated, Literal, TypeVar

from joblib import Parallel, delayed
from pydantic import Field, NonNegativeInt, PositiveInt

from wrbmlib.base import Settings, one_thread, settings
from wrbmlib.models.patchwise import PatchwiseRBM
from wrbmlib.presets.layers import FeatureForeground

Task = TypeVar("Task")
Result = TypeVar("Result")


@settings
class ForegroundExperiment(Settings):
    """The preset's model for several seeds. Photos are described once, and serve them all."""

    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = field(default_factory=lambda: [0])
    workers: PositiveInt = 1
    split: Literal["validation", "test"] = "test"

    def each(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
        """The tasks' results. Workers are threads, so they share the features; each takes one core."""
        with one_thread():
            return Parallel(self.workers, prefer="threads")(map(delayed(work), tasks))


def seeded(preset: FeatureForeground, seed: int) -> PatchwiseRBM:
    """The preset's unfitted model with this seed."""
    return replace(preset, random_state=seed).new_model()
