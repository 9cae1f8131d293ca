"""The one shape that every tagged dataset has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wrbmlib.files.classes import BACKGROUND
from wrbmlib.files.sources import Lazy


def class_areas(masks: Sequence[np.ndarray], n_classes: int) -> np.ndarray:
    """Pixels of each class (columns) in each mask (rows)."""
    return np.stack([np.bincount(mask.ravel(), minlength=256)[:n_classes] for mask in masks])


@dataclass
class Split:
    """Photos with true masks. Training is given ``photos`` and ``tags``, never ``masks`` or ``areas``."""

    photos: Sequence[np.ndarray]
    masks: Sequence[np.ndarray]
    areas: np.ndarray
    background: bool

    def __len__(self) -> int:
        return len(self.photos)

    @cached_property
    def tags(self) -> np.ndarray:
        """Whether each class (columns) is in each photo (rows). Every photo has the background tag."""
        tags = self.areas > 0
        tags[:, 0] |= self.background
        return tags

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        """The split with only these photos."""
        rows = list(rows)
        photos, masks = Lazy(self.photos.__getitem__, rows), Lazy(self.masks.__getitem__, rows)
        return replace(self, photos=photos, masks=masks, areas=self.areas[rows])


@dataclass
class Dataset:
    """``fingerprint`` is a hash of the photos and masks. Only ``public`` pictures may be committed."""

    name: str
    classes: list[str]
    train: Split
    test: Split
    fingerprint: str
    public: bool = False

    @classmethod
    def cut(
        cls,
        name: str,
        classes: list[str],
        whole: Split,
        is_test: np.ndarray,
        fingerprint: str,
        public: bool = False,
    ) -> Self:
        """Split the photos in two. Training photos with no tag at all are left out."""
        train = np.flatnonzero(~is_test & whole.tags.any(1))
        return cls(name, classes, whole.take(train), whole.take(np.flatnonzero(is_test)), fingerprint, public)

    @property
    def background(self) -> bool:
        """Whether class 0 is a background that no tag describes."""
        return self.classes[0] == BACKGROUND

    def validation(self, every: int = 5) -> Self:
        """The dataset for choosing settings: every fifth training photo stands in for the test photos."""
        held_out = np.arange(len(self.train)) % every == 0
        return self.cut(self.name, self.classes, self.train, held_out, self.fingerprint, self.public)
