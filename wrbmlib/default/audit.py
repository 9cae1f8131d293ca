"""Which tags are wrong or missing, judged without being told how many are.

A label is truly in a photo with a probability that depends on evidence from *other* photos. A
true label is left untagged at one rate, and an absent one is tagged at another. The weights of
the evidence and both rates are fitted to the given tags by maximum likelihood.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import logsigmoid

from wrbmlib.parallel import one_thread

# Priors. They keep the labels' weights alike, and put the burden of proof on noise.
_OWN_DECAY, _SHARED_DECAY = 2, 0.05
_NOISY_TAGS, _SOUND_TAGS = 0.5, 50  # As if so many had been seen before.


class Audit(NamedTuple):
    """What the tags of the training photos are worth, and what to expect of a new photo.

    log_odds, unseen_log_odds: that label k is truly in photo i, given the evidence, with and without its tag.
    weights, bias: ``descriptor @ weights + bias`` is the latter for a new photo.
    """

    log_odds: np.ndarray
    false_rate: float
    drop_rate: float
    unseen_log_odds: np.ndarray
    weights: np.ndarray
    bias: np.ndarray


def leave_one_out(descriptors: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each photo's tags as predicted by a ridge regression on all other photos, and the weights for all."""
    from sklearn.linear_model import RidgeCV  # Slow to import, and only training needs it.

    x = descriptors - descriptors.mean(0)
    scale = max(np.square(x).sum(1).mean(), 1e-12) ** 0.5
    # With a named score, RidgeCV keeps its leave-one-out predictions and not their errors.
    ridge = RidgeCV([1.0], fit_intercept=False, scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(x.astype(np.float64) / scale, tags - tags.mean(0))
    return ridge.cv_results_.reshape(tags.shape), ridge.coef_.reshape(tags.shape[1], -1).T / scale


def audit_tags(tags: np.ndarray, descriptors: np.ndarray) -> Audit:
    """Judge boolean (photos, labels) tags, without any background, by a descriptor of each photo."""
    from scipy.optimize import minimize  # Only training needs it.

    evidence, weights = leave_one_out(descriptors, tags)
    middle, spread = evidence.mean(0), evidence.std(0).clip(1e-6)
    given = torch.tensor(tags, dtype=torch.float64)
    lacking = 1 - given
    scores = torch.tensor((evidence - middle) / spread)
    share = (given.sum(0) + 0.5) / (len(given) + 1)

    def parts(values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Log odds of a false tag and of a dropped one; a shared slope; each label's own, and its bias."""
        return values.split([2, 1, len(share), len(share)])

    def model(values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """P(the tag as given) if its label is absent, and if present; and the evidence's slope and level."""
        rates, shared, own, bias = parts(values)
        (false, dropped), (withheld, kept) = rates.sigmoid(), (-rates).sigmoid()
        absent, present = given * false + lacking * withheld, given * kept + lacking * dropped
        return absent, present, shared + own, bias + share.logit()

    @torch.enable_grad()
    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        rates, shared, own, bias = parts(values := torch.tensor(point, requires_grad=True))
        absent, present, slope, level = model(values)
        prior = _OWN_DECAY * own @ own + _SHARED_DECAY * (bias @ bias + shared @ shared)
        prior -= (_NOISY_TAGS * logsigmoid(rates) + _SOUND_TAGS * logsigmoid(-rates)).sum()
        value = prior - absent.lerp(present, (slope * scores + level).sigmoid()).clamp_min(1e-30).log().sum()
        return value.item(), torch.autograd.grad(value, values)[0].numpy()

    # torch's own optimisers take a second to import.
    start = np.r_[-5, -3, 0.5, np.zeros(2 * len(share))]
    with one_thread():
        best = torch.from_numpy(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x)
    absent, present, slope, level = (part.numpy() for part in model(best))
    unseen = (slope * scores.numpy() + level).astype(np.float32)
    weights, level = weights * slope / spread, level - middle * slope / spread
    gate = (array.astype(np.float32) for array in (weights, level - descriptors.mean(0) @ weights))
    false_rate, drop_rate = parts(best)[0].sigmoid().tolist()
    return Audit(unseen + np.log(present / absent, dtype=np.float32), false_rate, drop_rate, unseen, *gate)
