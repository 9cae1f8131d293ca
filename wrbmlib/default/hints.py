"""Where in its photo each tag lies.

Each pair of a group and a tag gets a few *cues*, and their weighted sum is the tag's log odds against the
background. No photo is evidence about itself, which keeps a mistake from confirming itself.
"""

from collections.abc import Callable, Iterable
from dataclasses import field
from itertools import repeat

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor
from torch.nn.functional import normalize, pad

from wrbmlib.default.groups import Groups, affinity
from wrbmlib.default.ridge import products, solve, with_intercept
from wrbmlib.errors import refuse
from wrbmlib.rbm.products import linear
from wrbmlib.settings import Settings, settings

Cues = dict[str, Tensor]
"""Each broadcasts to (photos, groups, labels)."""

_COMPARED = 200  # Photos in which look-alikes are sought, or 6 for each label if that is more.
_COMPONENTS, _WHITENING = 128, 0.3  # Look-alikes are sought in the last layer, with the scene weakened.
_KERNEL_WIDTH = 0.05  # A look-alike counts e times less for each such step down in cosine similarity.
_FEW_WITHOUT = 5  # With so few photos without a tag, what they lack says half as much.
_CENTRED = 0.5  # Where attention and nearness to the centre correlate this well, photos are of objects.
_FOLDS = 3
_RIDGE_PHOTOS = 100  # The ridge grows with the photos, as if there were so many more.
_CLUTTER_RIDGE = 13  # Among untagged objects, a sharp fit shrinks a cat to the head that tells it from a dog.
_LEAST_PEAK = 0.2  # Of a class's typical score: a photo that lacks it should not have its best group raised.

# These weights were fitted to the true masks of training photos; docs/default.md says which, and how.
FIRST = {
    "attention": 1.9,
    "attention in objects": 2.7,
    "border, everywhere": -1.7,
    "everywhere": 5.3,
    "excess": 7.2,
    "has masks": -5.5,
    "has strokes": -7.9,
    "like masks": 9.0,
    "like strokes": 19.6,
    "nearer": 10.3,
    "off centre": -2.5,
    "off centre in clutter": 3.6,
    "recurs": 18.0,
    "recurs in clutter": 12.9,
    "strong shift": 27.0,
    "tag": -2.7,
    "tag in clutter": -1.4,
}
LATER = {
    "attention": 0.3,
    "attention in objects": 1.3,
    "frequency": -0.8,
    "has masks": -1.0,
    "has strokes": -3.0,
    "like masks": 1.9,
    "like strokes": 5.0,
    "nearer in clutter": 23.6,
    "of peak": 4.2,
    "of peak in clutter": 7.6,
    "of peak in objects": 5.3,
    "of typical": 4.4,
    "of typical in clutter": -4.0,
    "off centre": -1.8,
    "off centre in clutter": 4.1,
    "recurs": 7.8,
    "recurs in clutter": -25.6,
    "score": 3.4,
    "shift": 3.9,
    "strong shift": 4.0,
    "tag": -3.3,
    "tag in clutter": -11.1,
    "tag in objects": -2.2,
}


def by_rarity(tags: Tensor) -> Tensor:
    """The photos in an order in which every tag, and having none, gets its first few early."""
    kinds = torch.cat([tags, (tags.sum(1, keepdim=True) <= tags.all(0).sum()).float()], 1)
    order = torch.randperm(len(tags), generator=torch.Generator().manual_seed(0)).to(tags.device)
    turn = kinds[order].cumsum(0).where(kinds[order] > 0, torch.inf)
    return order[turn.amin(1).argsort(stable=True)]


def peak(groups: Groups, values: Tensor) -> Tensor:
    """The highest of (photos, groups, labels) values in each photo."""
    return values.where(groups.area[..., None] > 0, -torch.inf).amax(1, keepdim=True)


def _of_objects(groups: Groups) -> Tensor:
    """From 0 to 1: whether the backbone looks at the middle of these photos, as it does at objects."""
    attention, outward = (
        (values - (groups.area * values).sum(1, keepdim=True)) * groups.area.sqrt()
        for values in (groups.attention, groups.off_centre)
    )
    return (torch.cosine_similarity(attention.flatten(), -outward.flatten(), 0) / _CENTRED).clamp(0, 1)


def look_alike_cues(groups: Groups, tags: Tensor, background: bool) -> Cues:
    """Cues from each group's best match in each of some other photos."""
    points = groups.features[..., :_COMPONENTS]
    points = normalize(points / points.std((0, 1)).clamp_min(1e-3) ** _WHITENING, dim=-1)
    compared = by_rarity(tags)[: max(_COMPARED, 6 * tags.shape[1])]
    theirs, has = points[compared].flatten(0, 1), tags[compared]
    best = [
        linear(part.flatten(0, 1), theirs).view(len(part), points.shape[1], len(compared), -1).max(3)
        for part in points.split(4)
    ]
    likeness, match = map(torch.cat, zip(*best, strict=True))
    other = (torch.arange(len(tags), device=tags.device)[:, None] != compared).float()[:, None]
    likeness, kernel = likeness * other, ((likeness - 1) / _KERNEL_WIDTH).exp() * other
    n_with, n_without = other @ has, other @ (1 - has)
    (like_with, near_with), (like_without, near_without) = (
        [values @ side / count.clamp_min(1) for values in (likeness, kernel)]
        for side, count in ((has, n_with), (1 - has, n_without))
    )
    telling = n_without / (n_without + _FEW_WITHOUT)
    excess = ((like_with - like_without) * telling).clamp_min(0)
    nearer = ((near_with + 1e-20) / (near_without + 1e-20)).log() * _KERNEL_WIDTH * telling * (n_with > 0)
    tagged = tags[:, int(background) :].any(1)
    kernel = kernel * tagged[compared] + 1e-30
    attention = groups.attention[compared].T.gather(0, match.flatten(0, 1)).view_as(kernel)
    attention = (attention * kernel).sum(2, keepdim=True) / kernel.sum(2, keepdim=True)
    objects = _of_objects(Groups(*(part[tagged] for part in groups)))
    clutter = objects * (1 - tagged.float().mean())  # Photos without a tag then show objects too.
    return {
        "recurs": (recurs := like_with - peak(groups, like_with)),
        "recurs in clutter": recurs * clutter,
        "excess": excess / peak(groups, excess).clamp_min(_KERNEL_WIDTH),
        "nearer": nearer,
        "nearer in clutter": nearer * clutter,
        "frequency": tags.mean(0),
        # The rest tell any tag from the background.
        "tag": torch.ones_like(objects),
        "tag in objects": objects,
        "tag in clutter": clutter,
        "off centre in clutter": groups.off_centre[..., None] * clutter,
        "attention": attention,
        "attention in objects": attention * objects,
        "off centre": groups.off_centre[..., None],
        "everywhere": (1 - telling) * background,
        "border, everywhere": (1 - telling) * background * groups.border[..., None],
    }


@settings
class Hints(Settings):
    """Shares each photo's groups among its tags.

    first, later: changes to the cues' weights in the first guess (``FIRST``) and in the rounds (``LATER``).
    rounds: times that a ridge regression learns the guess in two thirds of the photos, and scores the rest.
    ridge: its shrinkage.
    smoothing: sharpness of the affinity along which a photo's groups share their guess.
    tag_bias: log odds by which tags are favoured over the background. Lower it if masks spill.
    """

    first: dict[str, float] = field(default_factory=dict)
    later: dict[str, float] = field(default_factory=dict)
    rounds: NonNegativeInt = 4
    ridge: PositiveFloat = 0.05
    smoothing: PositiveFloat = 6.0
    tag_bias: float = 0.0

    def place(self, groups: Groups, tags: Tensor, background: bool, cues: Cues) -> Tensor:
        """P(label | group), as (photos, groups, labels), for stacked groups and tags of 0 and 1."""
        refuse("Unknown cues", sorted(self.first.keys() - FIRST.keys() | self.later.keys() - LATER.keys()))
        guess = self.guess(groups, tags, background, cues, FIRST | self.first)
        if len(tags) < _FOLDS:
            return guess
        regression = self.regression(groups, tags, cues)
        for _ in range(self.rounds):
            cues = cues | regression(guess)
            guess = self.guess(groups, tags, background, cues, LATER | self.later)
        return guess

    def guess(
        self, groups: Groups, tags: Tensor, background: bool, cues: Cues, weights: dict[str, float]
    ) -> Tensor:
        """Weigh the cues. The background has none: it is what no tag claims."""
        odds = (tags[:, None].log() + self.tag_bias).repeat(1, groups.area.shape[1], 1)
        for name, weight in weights.items():
            odds = odds + weight * cues.get(name, 0)
        if background:
            odds[..., 0] = 0
        return affinity(groups.features, self.smoothing, groups.weight.log()[:, None]) @ odds.softmax(2)

    def regression(self, groups: Groups, tags: Tensor, cues: Cues) -> Callable[[Tensor], Cues]:
        """A function from a guess to the cues of a regression on it in other photos."""
        rows, weight = with_intercept(groups.features), groups.weight
        # Photos are dealt out in the order of their rarest tags, so that each tag is in several folds.
        rarest = tags.sum(0).where(tags > 0, torch.inf).argmin(1)
        folds = [rarest.argsort(stable=True)[k::_FOLDS] for k in range(_FOLDS)]
        parts = [rows[fold] for fold in folds]
        ridge = self.ridge * (len(tags) + _RIDGE_PHOTOS)
        ridge *= 1 + _CLUTTER_RIDGE * float(cues["tag in clutter"])

        def sums(targets: Iterable[Tensor]) -> Tensor:
            """Over all folds, and then over all but each."""
            each = torch.stack(
                list(map(products, parts, (weight[fold] for fold in folds), targets, strict=True))
            )
            return each.sum(0) - pad(each, (0, 0, 0, 0, 1, 0))

        grams = sums(parts)

        def regress(guess: Tensor) -> Cues:
            score = torch.empty_like(guess)
            # One at a time: torch's batched solve fails on several threads once their number has been set.
            whole, *fits = map(solve, grams, repeat(ridge), sums(guess[fold] for fold in folds))
            for fold, part, fit in zip(folds, parts, fits, strict=True):
                # A tag that no other fold has is learnt from all.
                score[fold] = part @ fit.where(tags[fold].sum(0) < tags.sum(0), whole)
            best = peak(groups, score)
            typical = ((best[:, 0] * tags).sum(0) / tags.sum(0).clamp_min(1)).clamp_min(1e-3)
            of_peak = score / best.maximum(_LEAST_PEAK * typical)
            return {
                "score": score,
                "of typical": score / typical,
                "of peak": of_peak,
                "of peak in objects": of_peak * cues["tag in objects"],
                "of peak in clutter": of_peak * cues["tag in clutter"],
                "of typical in clutter": score / typical * cues["tag in clutter"],
            }

        return regress
