"""Kinds of visible units.

Each kind is an exponential family, p(v | eta) = exp(eta . s(v) + log_base(v) - log_partition(eta)),
so one energy serves them all: the hidden units see the statistics s(v) and set eta = b + W'h.
"""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from wrbmlib.errors import InputError
from wrbmlib.models.beta import SMALLEST_SHAPE, log_beta, sample_beta


def coin_flips(probability: Tensor, generator: Generator) -> Tensor:
    """Ones with the given probabilities, zeros elsewhere."""
    return torch.empty_like(probability).uniform_(generator=generator).lt_(probability)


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


class Beta(Units):
    """Units in (0, 1) whose mean and variance both depend on the hidden units.

    The statistics are the difference and the sum of log v and log(1 - v), which unlike those two are
    nearly uncorrelated, so learning is faster. With eta = (tilt, sharpness), v is
    Beta(sharpness + tilt, sharpness - tilt).

    Data from 0 to 1 is squeezed to keep a ``margin`` at both ends, so black and white are ordinary values.
    The margin leaves room for data from -0.1 to 1.1; anything beyond is clipped.
    """

    bounded = True
    margin = 0.15

    def from_data(self, x: Tensor) -> Tensor:
        return x.clamp(-0.1, 1.1) * (1 - 2 * self.margin) + self.margin

    def to_data(self, v: Tensor) -> Tensor:
        return ((v - self.margin) / (1 - 2 * self.margin)).clamp_(0, 1)

    def shapes(self, eta: Tensor) -> tuple[Tensor, Tensor]:
        """The Beta distribution's a and b: linear in h, above a floor that keeps them positive."""
        tilt, sharpness = eta.chunk(2, -1)
        return (sharpness + tilt).clamp_(min=SMALLEST_SHAPE), (sharpness - tilt).clamp_(min=SMALLEST_SHAPE)

    def statistics(self, v: Tensor) -> Tensor:
        rest = 1 - v
        return torch.cat([v / rest, rest.mul_(v)], -1).log_()

    def log_base(self, v: Tensor) -> Tensor:
        return -(v * (1 - v)).log()

    def log_broad(self, v: Tensor) -> Tensor:
        return torch.zeros_like(v)

    def log_density(self, v: Tensor, eta: Tensor) -> Tensor:
        a, b = self.shapes(eta)
        normaliser = log_beta(a, b)
        return a.sub_(1).mul_(v.log()).addcmul_(b.sub_(1), (1 - v).log_()).sub_(normaliser)

    def log_partition(self, eta: Tensor) -> Tensor:
        return log_beta(*self.shapes(eta))

    def mean(self, eta: Tensor) -> Tensor:
        a, b = self.shapes(eta)
        return a / (a + b)

    def sample(self, eta: Tensor, generator: Generator) -> Tensor:
        return sample_beta(*self.shapes(eta), generator).clamp_(1e-6, 1 - 1e-6)

    def match(self, v: Tensor) -> Tensor:
        """The data's means and about a third of its variance; the hidden units are to explain the rest."""
        mean = v.mean(0)
        total = 3 * mean * (1 - mean) / (v.var(0, correction=0) + 0.005)
        return torch.cat([total * (mean - 0.5), total / 2])


@dataclass
class Joint(Units):
    """A binary mask followed by an appearance of any kind (eq. 2 of the masked RBM paper)."""

    appearance: Units
    n_pixels: int
    mask = Bernoulli()

    def split(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The mask's and the appearance's part of v, s(v) or eta."""
        return x[:, : self.n_pixels], x[:, self.n_pixels :]

    def _each(self, method: str, *tensors: Tensor, **more: Generator) -> Tensor:
        parts = zip((self.mask, self.appearance), *map(self.split, tensors), strict=True)
        return torch.cat([getattr(units, method)(*values, **more) for units, *values in parts], -1)

    def statistics(self, v: Tensor) -> Tensor:
        return self._each("statistics", v)

    def log_base(self, v: Tensor) -> Tensor:
        return self._each("log_base", v)

    def log_density(self, v: Tensor, eta: Tensor) -> Tensor:
        return self._each("log_density", v, eta)

    def log_partition(self, eta: Tensor) -> Tensor:
        return self._each("log_partition", eta)

    def mean(self, eta: Tensor) -> Tensor:
        return self._each("mean", eta)

    def sample(self, eta: Tensor, generator: Generator) -> Tensor:
        return self._each("sample", eta, generator=generator)

    def match(self, v: Tensor) -> Tensor:
        return self._each("match", v)


UnitKind = Literal["beta", "bernoulli", "gaussian"]
UNITS: dict[str, Units] = {"beta": Beta(), "bernoulli": Bernoulli(), "gaussian": Gaussian()}
