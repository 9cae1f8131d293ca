"""Two hidden layers over an object's shape: a Shape Boltzmann Machine (Eslami, Heess and Winn 2012).

Given the first hidden layer, the pixels and the second layer are independent. So the whole is the core's
RBM, with the second layer as further visible units that are never seen, just as hidden pixels are not.
"""

import math
from typing import Any, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.utils.validation import check_is_fitted
from torch import Generator, Tensor
from torch.nn.functional import affine_grid, grid_sample, pad

from wrbmlib.errors import InputError
from wrbmlib.masked.layers import Layer
from wrbmlib.rbm.arrays import State, as_array, as_rows, make_generator, pick_device
from wrbmlib.rbm.coins import coin_flips
from wrbmlib.rbm.learner import Learner, annealed, drawn
from wrbmlib.rbm.units import Bernoulli
from wrbmlib.settings import Fraction, Seed, Settings, settings

_BATCH_SIZE, _MEAN_FIELD_STEPS = 64, 3
_FIRST_WEIGHTS = 0.01, 0.15  # Their spread, to the pixels and to the second layer, whose units must differ.
_CERTAIN = 1e-9
_VALUES_AT_ONCE = 2**20


@settings
class ShapeModel(Settings):
    """Learns shapes from masks of shape (n, height, width), and completes them.

    A mask holds 1 inside the shape, 0 outside, 0.5 where the pixel is hidden, or any belief between.

    n_first, n_second: the units of the two hidden layers.
    window: a unit of the first layer sees a square of this part of the image's side.
    jitter: the size of the random affine changes that training makes to each mask.
    n_updates, learning_rate, weight_decay: of CD-1 with Adam.
    n_sweeps, n_chains: length and number of a mask's Gibbs chains in ``complete``.
    """

    n_first: PositiveInt = 600
    n_second: NonNegativeInt = 50
    window: Fraction = 0.4
    jitter: NonNegativeFloat = 0.03
    n_updates: PositiveInt = 1500
    learning_rate: PositiveFloat = 0.007
    weight_decay: NonNegativeFloat = 0.8
    n_sweeps: PositiveInt = 50
    n_chains: PositiveInt = 6
    random_state: Seed = None
    device: str | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the masks. What is hidden in them is inferred. ``y`` is ignored."""
        self.check_settings()
        generator = make_generator(self.random_state, device := pick_device(self.device))
        masks, self.grid_ = _beliefs(X, device), tuple(np.shape(X)[1:])
        mean = pad(masks.mean(0, True), (0, self.n_second), value=0.3)
        resting = mean.new_full((self.n_first,), 0.5)
        self.machine_ = Layer.initial(Bernoulli(), mean, self.n_first, generator, 1, resting=resting)
        links = pad(self._windows(generator), (0, self.n_second), value=1)
        self.machine_.weights *= links * pad(
            mean.new_full(masks.shape[1:], _FIRST_WEIGHTS[0]), (0, self.n_second), value=_FIRST_WEIGHTS[1]
        )
        learner = Learner(
            self.machine_, generator, 0, centred=True, weight_decay=self.weight_decay, links=links
        )
        for update in range(self.n_updates):
            learner.learning_rate = annealed(self.learning_rate, update, self.n_updates)
            batch = masks[drawn(len(masks), _BATCH_SIZE, generator)]
            learner.step(v := self._mean_field(self._evidence(self._jittered(batch, generator))))
            if update % 10 == 0:
                resting.lerp_(self.machine_.encode(v).mean(0), 0.3)
        learner.check()
        return self

    def _windows(self, generator: Generator) -> Tensor:
        """(first layer, pixels): which are linked."""
        centres = torch.rand(2, self.n_first, 1, generator=generator, device=generator.device)
        down, across = (
            ((torch.arange(size, device=own.device) + 0.5) / size - own).abs()
            <= max(self.window, 1 / size) / 2
            for size, own in zip(self.grid_, centres, strict=True)
        )
        return (down[:, :, None] & across[:, None]).flatten(1).float()

    def _jittered(self, masks: Tensor, generator: Generator) -> Tensor:
        images = masks.view(-1, 1, *self.grid_)
        moves = masks.new_empty(len(masks), 2, 3).normal_(0, self.jitter, generator=generator)
        grid = affine_grid(moves + torch.eye(2, 3, device=masks.device), list(images.shape), False)
        return grid_sample(images, grid, "nearest", "border", False).flatten(1)

    def _evidence(self, masks: Tensor) -> Tensor:
        """Log odds for the pixels and the second layer."""
        return pad((masks + _CERTAIN).log() - (1 - masks + _CERTAIN).log(), (0, self.n_second))

    def _mean_field(self, evidence: Tensor) -> Tensor:
        machine = self.machine_
        v = (machine.decode(machine.resting[None]) + evidence).sigmoid_()
        for _ in range(_MEAN_FIELD_STEPS):
            v = (machine.decode(machine.encode(v)) + evidence).sigmoid_()
        return v

    def complete(self, X: Any) -> np.ndarray:
        """The probability that each pixel belongs to the shape."""
        check_is_fitted(self)
        generator = make_generator(self.random_state, device := self.machine_.weights.device)
        masks, parts = _beliefs(X, device), []
        if (grid := tuple(np.shape(X)[1:])) != self.grid_:
            raise InputError(f"The masks have shape {grid}, but the model's have {self.grid_}.")
        for part in masks.split(math.ceil(_VALUES_AT_ONCE / masks.shape[1] / self.n_chains)):
            evidence = self._evidence(part).repeat_interleave(self.n_chains, 0)
            v, total = self._mean_field(evidence), torch.zeros_like(evidence)
            for _ in range(self.n_sweeps):
                total += (p := (self.machine_.respond(v, generator) + evidence).sigmoid_())
                v = coin_flips(p, generator)
            parts.append(
                total.view(len(part), self.n_chains, -1).mean(1)[:, : masks.shape[1]] / self.n_sweeps
            )
        return torch.cat(parts).view(-1, *grid).cpu().numpy()

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        return self.machine_.state() | {"grid": np.array(self.grid_)}

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``, for a model with the same settings."""
        self.machine_ = Layer.from_state(Bernoulli(), state, pick_device(self.device))
        self.grid_ = tuple(state["grid"].tolist())
        return self


def _beliefs(X: Any, device: torch.device) -> Tensor:
    if (masks := as_array(X)).ndim != 3 or not masks.size:
        raise InputError(f"Masks must have shape (n, height, width), not {masks.shape}.")
    rows = as_rows(masks.reshape(len(masks), -1), device)
    Bernoulli().check_range(rows, slack=1e-5)
    return rows.clamp(0, 1)
