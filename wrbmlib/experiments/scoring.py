"""Which seeds an experiment trains, and which photos it scores."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from wrbmlib.base import Settings, settings
from wrbmlib.datasets.dataset import Dataset


@settings
class Scoring(Settings):
    """``validation`` holds out some of the training photos, and is the split for choosing settings."""

    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = field(default_factory=lambda: [0, 1, 2])
    split: Literal["validation", "test"] = "test"

    def choose(self, data: Dataset) -> Dataset:
        """The dataset with the chosen photos as its test photos."""
        return data.validation() if self.split == "validation" else data
