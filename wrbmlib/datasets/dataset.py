"""The one shape that every tagged dataset has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wrbmlib.files.cache import fingerprint
from wrbmlib.files.classes import BACKGROUND
from wrbmlib.files.names import plain


@dataclass
class Split:
    """Photos with true masks. Training is given ``photos`` and their tags, never ``masks`` or ``areas``.

    areas: pixels of each class (columns) in each photo (rows).
    tags: whether each class is in each photo. Every photo has the tag of any background.
    names: the same tags by name, as users give them.
    """

    photos: Sequence[np.ndarray]
    masks: Sequence[np.ndarray]
    classes: list[str]

    def __post_init__(self) -> None:
        self.classes = list(map(plain, self.classes))  # As tags are read.
        counts = [np.bincount(mask.ravel(), minlength=256) for mask in self.masks]
        self.areas = np.reshape(counts, (-1, 256))[:, : len(self.classes)]
        self.tags = self.areas > 0
        self.tags[:, 0] |= self.classes[0] == BACKGROUND
        self.names = [np.compress(own, self.classes).tolist() for own in self.tags]

    def __len__(self) -> int:
        return len(self.photos)

    def without(self, name: str) -> list[np.ndarray]:
        """The photos that lack a tag."""
        return [self.photos[row] for row, own in enumerate(self.names) if name not in own]

    def some(self, count: int = 7) -> Split:
        """So many evenly spaced photos, to look at."""
        return self.take(np.linspace(0, len(self) - 1, count).astype(int))

    def take(self, rows: Sequence[int] | np.ndarray) -> Split:
        """The split with only these photos."""
        return Split([self.photos[row] for row in rows], [self.masks[row] for row in rows], self.classes)


@dataclass
class Dataset:
    """Training and test photos. Only those of a ``public`` dataset may be shown in committed figures."""

    train: Split
    test: Split
    public: bool = False

    @classmethod
    def cut(cls, whole: Split, is_test: Sequence[bool] | np.ndarray, public: bool = False) -> Self:
        """Split the photos in two. Training photos with no tag at all are left out."""
        train = np.flatnonzero(np.logical_not(is_test) & whole.tags.any(1))
        return cls(whole.take(train), whole.take(np.flatnonzero(is_test)), public)

    @property
    def classes(self) -> list[str]:
        """The name of each index in the masks; 255 is unlabelled."""
        return self.train.classes

    @property
    def background(self) -> bool:
        """Whether class 0 is a background that no tag describes."""
        return self.classes[0] == BACKGROUND

    def fingerprint(self) -> str:
        """A hash of the classes, the pixels and the split."""
        train, test = self.train, self.test
        return fingerprint(self.classes, len(train), *train.photos, *train.masks, *test.photos, *test.masks)

    def validation(self, every: int = 5) -> Self:
        """The dataset for choosing settings: every fifth training photo stands in for the test photos."""
        return self.cut(self.train, np.arange(len(self.train)) % every == 0, self.public)
