"""What the two presets that learn from tags have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from wrbmlib.base import Settings, State
from wrbmlib.models.audit import Audit

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like ``map``. ``wrbmlib.cluster`` has one that spreads the calls over Dask workers."""


class Preset(Settings, ABC):
    """Training has two halves, so that experiments can pay once for the half that ignores tags."""

    model: Any

    def fit(self, photos: Sequence[np.ndarray], tags: np.ndarray, background: bool) -> Self:
        """Learn from RGB photos and boolean (photos, labels) tags. With ``background``, that is label 0."""
        return self.learn(self.prepare(photos), tags, background)

    def predict(self, photo: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
        """The photo's mask, using only the labels in ``tags`` if those are given."""
        return self.label(photo, self.describe(photo), tags)

    @abstractmethod
    def prepare(self, photos: Sequence[np.ndarray], mapper: Mapper = map) -> Any:
        """Fit the features, and return what ``learn`` needs of these photos."""

    @abstractmethod
    def learn(self, prepared: Any, tags: np.ndarray, background: bool, audit: Audit | None = None) -> Self:
        """Train the model. ``audit`` is that of these tags, if it is at hand."""

    @abstractmethod
    def audit(self, prepared: Any, tags: np.ndarray) -> Audit:
        """Judge the training tags; no background may be among them."""

    @abstractmethod
    def describe(self, photo: np.ndarray) -> Any:
        """One photo's features."""

    @abstractmethod
    def label(self, photo: np.ndarray, features: Any, tags: np.ndarray | None = None) -> np.ndarray:
        """``predict``, from features that ``describe`` gave."""

    @abstractmethod
    def get_state(self) -> State:
        """What was learnt, as named arrays."""

    @abstractmethod
    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
