"""Kinds of visible units.

Each kind is an exponential family, p(v | eta) = exp(eta . s(v) + log_base(v) - log_partition(eta)),
so one energy serves them all: the hidden units see the statistics s(v) and set eta = b + W'h.
The 2011 paper's Beta units are a further kind, in ``masked.units``.
"""

import warnings
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from wrbmlib.errors import InputError
from wrbmlib.rbm.coins import coin_flips


class Units(ABC):
    """Values ``v`` have shape (rows, units); ``eta`` and ``s(v)`` have shape (rows, statistics)."""

    bounded = False
    """Whether the data should lie from 0 to 1."""

    def check_range(self, x: Any, slack: float) -> None:
        """Bounded units refuse values more than ``slack`` outside 0 to 1, and warn of more than 0.5."""
        if not self.bounded or not len(x):
            return
        low, high = float(x.min()), float(x.max())
        message = (
            f"{type(self).__name__} units need values from 0 to 1, not {low:g} to {high:g}. "
            "Divide 8-bit images by 255, or scale the features with MinMaxScaler(clip=True)."
        )
        outside = max(-low, high - 1)
        if outside > slack:
            raise InputError(message)
        if outside > 0.5:
            warnings.warn(message, stacklevel=2)

    def from_data(self, x: Tensor) -> Tensor:
        """The values v that stand for a user's data."""
        return x

    def to_data(self, v: Tensor) -> Tensor:
        """The inverse of ``from_data``."""
        return v

    def statistics(self, v: Tensor) -> Tensor:
        """s(v): what the hidden units see."""
        return v

    def log_base(self, v: Tensor) -> Tensor:
        """Each unit's term of the log density that does not depend on eta."""
        return torch.zeros_like(v)

    def log_broad(self, v: Tensor) -> Tensor:
        """Each unit's log density as an outlier: uniform or, for Gaussian units, standard normal."""
        return self.log_density(v, torch.zeros_like(v))

    def log_density(self, v: Tensor, eta: Tensor) -> Tensor:
        """log p(v_i | eta) for each unit."""
        return eta * v + self.log_base(v) - self.log_partition(eta)

    @abstractmethod
    def log_partition(self, eta: Tensor) -> Tensor:
        """Each unit's log normaliser."""

    @abstractmethod
    def mean(self, eta: Tensor) -> Tensor:
        """E[v | eta]."""

    @abstractmethod
    def sample(self, eta: Tensor, generator: Generator) -> Tensor:
        """One exact draw of v."""

    @abstractmethod
    def match(self, v: Tensor) -> Tensor:
        """The eta of independent units that fit the rows of ``v``: a good first bias."""


class Bernoulli(Units):
    """Binary units; eta is the log odds (eq. 4 of the WRBM paper, with its sign corrected)."""

    bounded = True

    def log_partition(self, eta: Tensor) -> Tensor:
        return softplus(eta)

    def mean(self, eta: Tensor) -> Tensor:
        return torch.sigmoid(eta)

    def sample(self, eta: Tensor, generator: Generator) -> Tensor:
        return coin_flips(self.mean(eta), generator)

    def match(self, v: Tensor) -> Tensor:
        return torch.logit(v.mean(0), eps=1e-3)


class Gaussian(Units):
    """Real units of variance 1; eta is the mean."""

    def log_base(self, v: Tensor) -> Tensor:
        return -0.5 * (v.square() + 1.8378770664093453)  # log(2 pi)

    def log_partition(self, eta: Tensor) -> Tensor:
        return 0.5 * eta.square()

    def mean(self, eta: Tensor) -> Tensor:
        return eta

    def sample(self, eta: Tensor, generator: Generator) -> Tensor:
        return torch.empty_like(eta).normal_(generator=generator).add_(eta)

    def match(self, v: Tensor) -> Tensor:
        return v.mean(0)
