"""First masks for photos that have none, from what they share with each other and not with the backgrounds.

A patch's features describe its whole scene too, so a layered model that starts from nothing takes the
scene for the object. These masks tell it where to start. No photo is evidence about itself.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from wrbmlib.default.groups import Groups, affinity

_KERNEL_WIDTH = 0.1  # A look-alike counts e times less for each such step down in cosine similarity.
_MOST_COMPARED = 100  # Photos of the object in which look-alikes are sought.
_INTERCEPT = 5.0  # The constant input of a regression; it is large, so that the ridge spares it.
_ROUNDS = 2
_SMOOTHING = 10  # Sharpness of the affinity along which a photo's groups share their odds.
_LEAST_SHARE, _LEAST_PEAK = (
    0.05,
    0.1,
)  # Floors of a photo's best score, lest one without the object get a mask.

# These were fitted to true masks, of VOC's training photos and of Part Labels' validation faces.
ATTENTION_ODDS, CENTRE_ODDS = 0.67, 3.6  # A salient group draws attention, and lies near the centre.
_SHARE_ODDS, _LIKENESS_ODDS, _FIRST_ODDS = 5.6, 5.9, -2.55  # The hints: weights of two cues, and a constant.
_SCORE_ODDS, _SCORE_THRESHOLD, _HINT_WEIGHT = 6, 0.62, 0.3  # A round's regression, and the hints beside it.


def with_intercept(rows: Tensor) -> Tensor:
    """The rows with one more, constant column."""
    return torch.nn.functional.pad(rows, (0, 1), value=_INTERCEPT)


def moments(rows: Tensor, weight: Tensor) -> Tensor:
    """The weighted sum of the rows' outer products."""
    rows = rows.flatten(0, -2)
    return (rows.T * weight.flatten()) @ rows


def of_peak(scores: Tensor, floor: float) -> Tensor:
    """Scores as parts of the best one in their photo (the last axis), or of ``floor`` if that is more."""
    return scores / scores.amax(-1, keepdim=True).clamp_min(floor)


def look_alikes(photos: Groups, backgrounds: Groups) -> tuple[Tensor, Tensor, Tensor]:
    """Three measures of each group, from its best match in every other photo.

    They are: how far the matches favour photos of the object, from 0 to 1; the mean similarity of those
    in photos of the object; and the saliency of those.
    """
    own, others = (normalize(side.features, dim=-1) for side in (photos, backgrounds))
    compared = own[:_MOST_COMPARED]
    chance = len(compared) / (len(compared) + len(others))
    measures = []
    for index, points in enumerate(own):
        likeness, match = (compared @ points.T).max(1)
        saliency = photos.saliency[:_MOST_COMPARED].gather(1, match)
        if len(own) > 1:
            rest = torch.arange(len(compared), device=own.device) != index
            likeness, saliency = likeness[rest], saliency[rest]
        near, far = ((side / _KERNEL_WIDTH).exp() for side in (likeness, (others @ points.T).amax(1)))
        share = near.sum(0) / (near.sum(0) + far.sum(0))
        excess = (share - chance).clamp_min(0) / (1 - chance)
        measures.append(torch.stack([excess, likeness.mean(0), (near * saliency).sum(0) / near.sum(0)]))
    excess, likeness, saliency = torch.stack(measures, 1)
    used = photos.area > 0
    return of_peak(excess * used, _LEAST_SHARE), likeness.where(used, -1), saliency


def first_masks(photos: Groups, backgrounds: Groups, ridge: float, background_weight: float) -> Tensor:
    """P(object) of each group. Features are centred on the backgrounds' mean, and of variance about 1."""
    rows, weight = with_intercept(photos.features), photos.weight
    against = moments(with_intercept(backgrounds.features), backgrounds.weight / len(backgrounds.area))
    gram = moments(rows, weight) + background_weight * len(rows) * against
    gram.diagonal().add_(ridge * len(rows))
    inverse = gram.inverse()
    weighted = rows * weight[..., None]
    kept = torch.eye(rows.shape[1], device=rows.device) - rows @ inverse @ weighted.mT

    def held_out(target: Tensor) -> Tensor:
        """Ridge regression, with 0 for the backgrounds; each photo is scored by a fit to the others."""
        scores = rows @ (inverse @ (target.flatten() @ weighted.flatten(0, 1)))
        if len(rows) > 1:
            scores = target - torch.linalg.solve(kept, target - scores)
        scores = scores.clamp_min(0) * (photos.area > 0)
        return of_peak(scores, _LEAST_PEAK * float(scores.amax(1).median()) + 1e-9)

    share, likeness, saliency = look_alikes(photos, backgrounds)
    likeness = likeness - likeness.amax(1, keepdim=True)
    hints = _SHARE_ODDS * held_out(share) + _LIKENESS_ODDS * likeness + saliency + _FIRST_ODDS
    smoothing = affinity(photos.features, _SMOOTHING, photos.area.clamp_min(1e-30).log()[:, None])
    odds = hints
    for _ in range(_ROUNDS):
        scores = held_out((smoothing @ odds.sigmoid()[..., None])[..., 0])
        odds = _SCORE_ODDS * (scores - _SCORE_THRESHOLD) + _HINT_WEIGHT * hints
    return (smoothing @ odds.sigmoid()[..., None])[..., 0]
