"""Which tags are wrong or missing, judged without being told how many are.

A label is truly in a photo with a probability that depends on evidence from *other* photos. A
true label is left untagged at one rate, and an absent one is tagged at another. The weights of
the evidence and both rates are fitted to the given tags by maximum likelihood.
"""

from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch.nn.functional import logsigmoid

# Priors. They keep the labels' weights alike, and put the burden of proof on noise.
_OWN_DECAY, _SHARED_DECAY = 2, 0.05
_NOISY_TAGS, _SOUND_TAGS = 0.5, 50  # As if so many had been seen before.


class Audit(NamedTuple):
    """``log_odds[i, k]`` that label k is truly in photo i, given the evidence and its tag or lack of one."""

    log_odds: np.ndarray
    false_rate: float
    drop_rate: float


def leave_one_out(descriptors: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Each photo's tags as predicted by a ridge regression on all other photos."""
    x = descriptors - descriptors.mean(0)
    x = x.astype(np.float64) / max(np.square(x).sum(1).mean(), 1e-12) ** 0.5
    # With a named score, RidgeCV keeps its leave-one-out predictions and not their errors.
    ridge = RidgeCV([1.0], fit_intercept=False, scoring="neg_mean_squared_error", store_cv_results=True)
    return ridge.fit(x, tags - tags.mean(0)).cv_results_.reshape(tags.shape)


def audit_tags(tags: np.ndarray, descriptors: np.ndarray, *more: np.ndarray) -> Audit:
    """Judge boolean (photos, labels) tags, without any background, by a descriptor of each photo.

    ``more`` are further scores of the tags' shape, which never saw their own tag.
    """
    evidence = [leave_one_out(descriptors, tags), *more]
    given = torch.tensor(tags, dtype=torch.float32)
    lacking = 1 - given
    scores = torch.tensor(np.stack(evidence), dtype=torch.float32)
    scores = (scores - scores.mean(1, keepdim=True)) / scores.std(1, keepdim=True, correction=0).clamp_min(
        1e-6
    )
    share = (given.sum(0) + 0.5) / (len(given) + 1)
    shared, own, bias = (
        torch.full((len(scores), 1, 1), 0.5),
        torch.zeros_like(scores[:, :1]),
        torch.zeros_like(share),
    )
    rates = torch.tensor([-5.0, -3.0])  # Log odds of a false tag, and of a dropped one.
    parameters = [tensor.requires_grad_() for tensor in (shared, own, bias, rates)]

    def odds() -> torch.Tensor:
        """Log odds that each label is present, by the evidence alone."""
        return ((shared + own) * scores).sum(0) + (bias + share.logit())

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
    absent, present = likelihoods()
    return Audit((odds() + (present / absent).log()).detach().numpy(), *rates.detach().sigmoid().tolist())
