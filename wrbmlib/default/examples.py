"""What training keeps of each photo, and the labelled patches that the RBM learns from."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import cv2
import numpy as np

from wrbmlib.default.features import Seen
from wrbmlib.default.groups import GROUPS, Groups
from wrbmlib.default.layers import cells_of

_PER_GROUP = 5  # Patches that stand for a group, however small; its label is not known when they are drawn.
_BALANCE = 0.7  # Labelled patches are kept in proportion to their class's area to minus this power.


def _chances(areas: np.ndarray, total: float) -> np.ndarray:
    """Of keeping each row of (rows, labels) areas; they sum to ``total``, or to 0 if there is no area."""
    rarity = areas @ areas.sum(0).clip(1e-9) ** -_BALANCE
    return total * rarity / rarity.sum().clip(1e-9)


class Rows(NamedTuple):
    """Labelled patches. The weights of a photo that is labelled all over sum to 1."""

    visible: np.ndarray  # (rows, components), float16
    shares: np.ndarray  # (rows, labels)
    weight: np.ndarray
    photo: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """All rows of the parts."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows."""
        return type(self)(*(part[rows] for part in self))

    def thinned(self, count: int) -> Self:
        """About so many of the rows at most, weighted to stand for all. Rare classes lose the fewest."""
        chance = _chances(self.shares * self.weight[:, None], count).clip(max=1)
        kept = np.random.default_rng(0).random(len(chance)) < chance
        return self._replace(weight=self.weight / chance.clip(1e-30)).take(kept)

    def weighing(self, total: float) -> Self:
        """The rows with weights of that sum."""
        return self._replace(weight=self.weight * np.float32(total / self.weight.sum()))


class Example(NamedTuple):
    """A training photo."""

    groups: Groups
    member: np.ndarray  # (rows, columns): each patch's group
    cells: np.ndarray  # the photo, small
    size: tuple[int, ...]  # its (height, width)
    patch: np.ndarray  # the flat indices of a sample of patches
    visible: np.ndarray  # their features
    weight: np.ndarray  # and the share of the photo that each stands for
    drawn: np.ndarray | None  # (patches, labels): each label's share of each patch, by strokes or a mask

    @classmethod
    def of(cls, photo: np.ndarray, seen: Seen, drawn: np.ndarray | None, most_drawn: float) -> Self:
        """Keep a few patches of each group, and about ``most_drawn`` of those with labels."""
        member = seen.member.ravel()
        chance = _PER_GROUP / np.bincount(member, minlength=GROUPS)[member]
        if drawn is not None:
            chance = np.maximum(chance, _chances(drawn, most_drawn))
        patch = np.flatnonzero(np.random.default_rng(int(member.sum())).random(len(member)) < chance)
        visible = np.concatenate(seen.visible)[patch].astype(np.float16)
        weight = (1 / chance[patch].clip(max=1) / len(member)).astype(np.float32)
        cells = cells_of(photo, seen.member.shape)
        return cls(seen.groups, seen.member, cells, photo.shape[:2], patch, visible, weight, drawn)

    def rows(self, shares: np.ndarray, photo: int) -> Rows:
        """The kept patches that have a label in (patches, labels) ``shares``."""
        labelled = (own := shares[self.patch]).sum(1)
        rows = Rows(self.visible, own / labelled.clip(1e-9)[:, None], self.weight, np.full(len(own), photo))
        return rows.take(labelled > 0)

    @property
    def is_masked(self) -> bool:
        """Whether most of the photo is labelled, and not just a few strokes."""
        return self.drawn is not None and self.drawn.sum() > len(self.drawn) / 2

    def drawn_groups(self) -> np.ndarray:
        """(groups, labels): how many patches' worth of each label was drawn on each group."""
        return np.eye(GROUPS, dtype=np.float32)[self.member.ravel()].T @ self.drawn


def patch_shares(mask: np.ndarray, grid: tuple[int, ...], n_labels: int) -> np.ndarray:
    """(patches, labels): the part of each patch of a (rows, columns) grid that each label covers."""
    shares = np.zeros((*grid, n_labels), np.float32)
    for label in np.flatnonzero(cv2.calcHist([mask], [0], None, [n_labels], [0, n_labels])):
        shares[..., label] = cv2.resize(
            (mask == label).astype(np.float32), grid[::-1], interpolation=cv2.INTER_AREA
        )
    return np.concatenate(shares)
