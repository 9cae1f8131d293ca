"""The visible units that the 2011 paper adds to the core, and a plain RBM of the first kind."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import PositiveFloat
from torch import Generator, Tensor

from wrbmlib.masked.beta import SMALLEST_SHAPE, log_beta, sample_beta
from wrbmlib.rbm.estimators import RBM, BernoulliRBM, GaussianRBM
from wrbmlib.rbm.units import Bernoulli, Units
from wrbmlib.settings import settings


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
        return torch.full_like(v, -math.log(1 - 2 * self.margin))  # Uniform over the pixels' own range.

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


@settings
class BetaRBM(RBM):
    """An RBM for values from 0 to 1, such as pixels, that learns their mean and variance. See ``RBM``."""

    units = Beta()
    _dtypes = ("float32",)  # The precision of the kernels in ``masked.beta``.

    learning_rate: PositiveFloat = 0.01


UnitKind = Literal["beta", "bernoulli", "gaussian"]
RBMS: dict[str, type[RBM]] = {"beta": BetaRBM, "bernoulli": BernoulliRBM, "gaussian": GaussianRBM}
UNITS = {name: kind.units for name, kind in RBMS.items()}
