"""Which tags are wrong or missing, judged without being told how many are.

A label is truly in a photo with a probability that depends on evidence from *other* photos. A
true label is left untagged at one rate, and an absent one is tagged at another. The weights of
the evidence and both rates are fitted to the given tags by maximum likelihood.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import logsigmoid


class Audit(NamedTuple):
    """``log_odds[i, k]`` that label k is truly in photo i, given the evidence and its tag or lack of one."""

    log_odds: np.ndarray
    false_rate: float
    drop_rate: float


def leave_one_out(descriptors: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Each photo's tags as predicted by a ridge regression on all other photos."""
    x = descriptors - descriptors.mean(0)
    x = x.astype(np.float64) / max(np.square(x).sum(1).mean(), 1e-12) ** 0.5
    y = tags - tags.mean(0)
    solved = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T)
    leverage = np.einsum("ij,ji->i", x, solved)[:, None]
    return (x @ (solved @ y) - leverage * y) / (1 - leverage)


def audit_tags(tags: np.ndarray, evidence: Sequence[np.ndarray]) -> Audit:
    """Weigh boolean (photos, labels) tags against scores of that shape that never saw their own tag."""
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
        # The priors keep labels alike, and put the burden of proof on noise.
        prior = 2 * own.square().sum() + 0.05 * (bias.square().sum() + shared.square().sum())
        prior -= (0.5 * logsigmoid(rates) + 50 * logsigmoid(-rates)).sum()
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
