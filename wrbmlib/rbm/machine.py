"""The RBM core: one energy, its conditionals and its free energy.

    E(v, h) = -h'W s(v) - b's(v) - c'h - log_base(v)

With Bernoulli units this is eq. 1 of the WRBM paper.
"""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from wrbmlib.rbm.arrays import State
from wrbmlib.rbm.coins import coin_flips
from wrbmlib.rbm.products import linear
from wrbmlib.rbm.units import Units

_PARAMETERS = ("weights", "visible_bias", "hidden_bias")


@dataclass
class Machine:
    """An RBM's parameters: W of shape (hidden, statistics), b and c."""

    units: Units
    weights: Tensor
    visible_bias: Tensor
    hidden_bias: Tensor

    @classmethod
    def initial(
        cls, units: Units, v: Tensor, n_hidden: int, generator: Generator, scale: float = 0.01, **more: Any
    ) -> Self:
        """Small random weights, with visible biases that fit the rows of ``v``."""
        bias = units.match(v)
        # Drawn in float32, so that a seed gives the same start in any precision.
        weights = bias.float().new_empty(n_hidden, len(bias)).normal_(0, scale, generator=generator)
        return cls(units, weights.to(bias.dtype), bias, bias.new_zeros(n_hidden), **more)

    @classmethod
    def from_state(cls, units: Units, state: State, device: torch.device, **more: Any) -> Self:
        """The inverse of ``state``."""
        return cls(units, *(torch.tensor(state[name], device=device) for name in _PARAMETERS), **more)

    def state(self) -> State:
        """The parameters as named arrays."""
        return {name: getattr(self, name).cpu().numpy().copy() for name in _PARAMETERS}

    def parameters(self) -> list[Tensor]:
        """W, b and c."""
        return [self.weights, self.visible_bias, self.hidden_bias]

    def hidden_input(self, statistics: Tensor) -> Tensor:
        """c + W s(v), the hidden units' total input."""
        return linear(statistics, self.weights, self.hidden_bias)

    def hidden_mean(self, total: Tensor) -> Tensor:
        """P(h = 1 | v) from the total input (eq. 3, with its sign corrected)."""
        return torch.sigmoid(total)

    def hidden_sample(self, mean: Tensor, generator: Generator) -> Tensor:
        """A draw of h from its conditional means."""
        return coin_flips(mean, generator)

    def hidden_log_partition(self, total: Tensor) -> Tensor:
        """log of the sum over h of exp(h . total)."""
        return softplus(total).sum(-1)

    def encode(self, v: Tensor) -> Tensor:
        """P(h = 1 | v)."""
        return self.hidden_mean(self.hidden_input(self.units.statistics(v)))

    def decode(self, h: Tensor) -> Tensor:
        """b + W'h, the natural parameters of p(v | h) (eq. 4)."""
        return linear(h, self.weights.T, self.visible_bias)

    def respond(self, v: Tensor, generator: Generator) -> Tensor:
        """Draw h given v, and return the natural parameters of p(v | h)."""
        return self.decode(self.hidden_sample(self.encode(v), generator))

    def gibbs(self, v: Tensor, generator: Generator) -> Tensor:
        """One Gibbs step: v to h to v."""
        return self.units.sample(self.respond(v, generator), generator)

    def free_energy(self, v: Tensor) -> Tensor:
        """-log of the sum over h of exp(-E(v, h)), for each row."""
        s = self.units.statistics(v)
        visible = s @ self.visible_bias + self.units.log_base(v).sum(-1)
        return -visible - self.hidden_log_partition(self.hidden_input(s))

    def dream(self, n_samples: int, n_steps: int, generator: Generator) -> Tensor:
        """The natural parameters of p(v | h) after Gibbs chains that start from random hidden states."""
        h = self.hidden_sample(
            self.hidden_mean(self.weights.new_zeros(n_samples, len(self.weights))), generator
        )
        eta = self.decode(h)
        for _ in range(n_steps):
            eta = self.respond(self.units.sample(eta, generator), generator)
        return eta
