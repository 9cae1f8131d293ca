"""Which tags are wrong or missing, judged without being told how many are.

A label is truly in a photo with a probability that depends on evidence from *other* photos. A
true label is left untagged at one rate, and an absent one is tagged at another. The weights of
the evidence and both rates are fitted to the given tags by maximum likelihood.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import logsigmoid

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
    evidence, weights = leave_one_out(descriptors, tags)
    middle, spread = evidence.mean(0), evidence.std(0).clip(1e-6)
    given = torch.tensor(tags, dtype=torch.float32)
    lacking = 1 - given
    scores = torch.tensor((evidence - middle) / spread, dtype=torch.float32)
    share = (given.sum(0) + 0.5) / (len(given) + 1)
    shared, own, bias = torch.tensor(0.5), torch.zeros_like(share), torch.zeros_like(share)
    rates = torch.tensor([-5.0, -3.0])  # Log odds of a false tag, and of a dropped one.
    parameters = [tensor.requires_grad_() for tensor in (shared, own, bias, rates)]

    def odds() -> torch.Tensor:
        """Log odds that each label is present, by the evidence alone."""
        return (shared + own) * scores + (bias + share.logit())

    def likelihoods() -> tuple[torch.Tensor, torch.Tensor]:
        """P(the tag as given) if its label is absent, and if it is present."""
        (false, dropped), (withheld, kept) = rates.sigmoid(), (-rates).sigmoid()
        return given * false + lacking * withheld, given * kept + lacking * dropped

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        prior = _OWN_DECAY * own.square().sum() + _SHARED_DECAY * (
            bias.square().sum() + shared.square().sum()
        )
        prior -= (_NOISY_TAGS * logsigmoid(rates) + _SOUND_TAGS * logsigmoid(-rates)).sum()
        value = (prior - torch.lerp(*likelihoods(), odds().sigmoid()).clamp_min(1e-30).log().sum()) / len(
            given
        )
        value.backward()
        return value

    optimizer = torch.optim.LBFGS(parameters, max_iter=60, line_search_fn="strong_wolfe")
    with torch.enable_grad():
        optimizer.step(loss)
    absent, present, unseen, slope, level = (
        tensor.detach().numpy() for tensor in (*likelihoods(), odds(), shared + own, bias + share.logit())
    )
    weights, level = weights * slope / spread, level - middle * slope / spread
    gate = (array.astype(np.float32) for array in (weights, level - descriptors.mean(0) @ weights))
    false_rate, drop_rate = rates.detach().sigmoid().tolist()
    return Audit(unseen + np.log(present / absent), false_rate, drop_rate, unseen, *gate)
