"""Weighted ridge regression on groups, in the parts that its users need apart."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from wrbmlib.rbm.products import linear

_INTERCEPT = 5.0  # The constant input; it is large, so that the ridge spares it.


def with_intercept(features: Tensor) -> Tensor:
    """The features and a constant."""
    return pad(features, (0, 1), value=_INTERCEPT)


def products(rows: Tensor, weight: Tensor, other: Tensor) -> Tensor:
    """The weighted sum of the outer products of all rows with ``other``'s."""
    return linear(rows.flatten(0, -2).T, (other * weight[..., None]).flatten(0, -2).T)


def solve(gram: Tensor, ridge: float, targets: Tensor) -> Tensor:
    """The coefficients, from the rows' ``products`` with themselves and with their targets."""
    return torch.linalg.solve(gram + ridge * torch.eye(gram.shape[-1]), targets)
