"""What strokes and masks say about where the tags lie in all the other photos.

Dabs and masks show what a class is like. Corrections do not: they lie only where the model was wrong, so a
class that is learnt from them alone is not itself. So what is drawn counts as an example as far as it agrees
with the placing by tags alone, and where it disagrees, it shifts that placing.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from wrbmlib.default.examples import Example
from wrbmlib.default.groups import GROUPS, Groups, spaced
from wrbmlib.default.hints import Cues, peak
from wrbmlib.default.ridge import products, solve, with_intercept

_PHOTOS = 200  # At most so many, evenly spaced, guide the placing of tags.
_RIDGE = 300.0  # In labelled groups.
_INERTIA = 4.0, 20.0  # In filled groups: how all other groups resist a shift, by strokes and by whole masks.
_SHIFT_RIDGE = 10.0
_STRONG = 0.35, 0.85  # A shift in probability that may overturn the tags, and one that surely does.
_FOUND = 0.6  # Of a drawn class's typical score: enough to count a photo as having it, if no tag names it.


class DrawnGroups(NamedTuple):
    """The groups of the photos that have strokes or masks."""

    features: Tensor  # (photos, groups, width)
    patches: Tensor  # (photos, groups, labels): how many patches' worth of each label was drawn on each
    filled: Tensor  # (photos, groups): the share of each that is labelled
    coverage: float  # the same, of all those photos
    rows: Tensor  # each photo's place among the tagged ones, or -1

    @classmethod
    def of(cls, examples: Mapping[int, Example], tagged: Sequence[int]) -> Self | None:
        """What was drawn on any of the photos."""
        if not (drawn := [row for row, example in examples.items() if example.drawn is not None]):
            return None
        drawn, places = (
            [drawn[k] for k in spaced(len(drawn), _PHOTOS)],
            {row: k for k, row in enumerate(tagged)},
        )
        features = torch.tensor(np.stack([examples[row].groups.features for row in drawn])).float()
        patches = torch.tensor(np.stack([examples[row].drawn_groups() for row in drawn]))
        sizes = torch.tensor(
            np.stack([np.bincount(examples[row].member.ravel(), minlength=GROUPS) for row in drawn])
        )
        rows = torch.tensor([places.get(row, -1) for row in drawn])
        return cls(
            features, patches, patches.sum(2) / sizes.clamp_min(1), float(patches.sum() / sizes.sum()), rows
        )

    def scores(self, features: Tensor) -> Tensor:
        """Each label's score by a ridge regression on what was drawn alone; 1 is typical of the label."""
        used = (amount := self.patches.sum(2)) > 0
        rows, targets = with_intercept(self.features[used]), normalize(self.patches[used], p=1, dim=1)
        weight = amount[used].clamp_min(1).sqrt()
        weight /= weight.mean()
        fit = solve(products(rows, weight, rows), _RIDGE, products(rows, weight, targets))
        inside = targets * weight[:, None]
        typical = (inside * (rows @ fit)).sum(0) / inside.sum(0).clamp_min(1e-6)
        return with_intercept(features) @ fit / typical.clamp_min(0.1)

    def added_to(self, tags: Tensor, groups: Groups) -> Tensor:
        """The tags, and those of classes that were only drawn, wherever they seem to be."""
        if tags.any(0).all():
            return tags
        return tags.where(tags.any(0), (peak(groups, self.scores(groups.features))[:, 0] > _FOUND).float())

    def cues(self, groups: Groups, guess: Tensor, background: bool) -> Cues:
        """Cues beside the ``guess`` from tags alone. They count more for a class drawn in several photos."""
        photos = (self.patches.sum(1) > 0).sum(0)
        trust, used = photos / (photos + 1), (self.patches.sum(2) > 0) & (self.rows >= 0)[:, None]
        shares, placed = normalize(self.patches[used], p=1, dim=1), guess[self.rows][used]
        weight = self.patches[used].sum(1).clamp_max(1)
        agreement = (weight @ (shares * placed).sum(1) / weight.sum()) ** 2 if used.any() else 1
        # A stroke that only grazes a group mends an edge, and says little about the group.
        every, own, filled = (
            with_intercept(groups.features),
            with_intercept(self.features[used]),
            self.filled[used],
        )
        inertia = float(np.interp(self.coverage, (0, 1), _INERTIA)) * len(self.rows) ** 0.5 / len(every)
        gram = inertia * products(every, groups.weight, every) + products(own, filled, own)
        shift = every @ solve(gram, _SHIFT_RIDGE, products(own, filled, shares - placed))
        strong = shift.sign() * (shift.abs().clamp(*_STRONG) - _STRONG[0])
        like = self.scores(groups.features) * trust
        return {
            "shift": shift - background * shift[..., :1],
            "strong shift": strong - background * strong[..., :1],
            "like strokes": like * agreement,
            "has strokes": trust * agreement,
            "like masks": like * self.coverage,
            "has masks": trust * self.coverage,
        }
