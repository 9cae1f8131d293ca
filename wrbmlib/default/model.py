"""What is in a patch: a WRBM whose label blocks compete. docs/default.md explains it."""

from functools import partial
from typing import Any, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from wrbmlib.default.machine import GatedMachine
from wrbmlib.rbm.arrays import State, as_rows, make_generator, pick_device
from wrbmlib.rbm.learner import Learner, annealed
from wrbmlib.rbm.units import Gaussian
from wrbmlib.settings import Fraction, Seed, Settings, settings

_FIRST_WEIGHTS = 0.03  # Their spread: enough to set a block's hidden units apart.
_LEAST_SHARE = 1e-4  # A rarer class is boosted no further.


@settings
class GatedWRBM(Settings):
    """One block of hidden units for each label, of which exactly one is on (see ``GatedMachine``).

    hidden_units: units behind each block's gate. With none it is a linear classifier.
    generative: weight of the likelihood (CD) beside that of the labels.
    temperature: labels are a softmax of the blocks' negative free energies divided by this.
    rare_boost: a class is weighted by (its share of the area) ** -rare_boost. More finds small things,
        and overpaints them.
    noise: the spread of the noise that is added to the visible units in training.
    """

    hidden_units: NonNegativeInt = 8
    generative: NonNegativeFloat = 0.0
    temperature: PositiveFloat = 8.0
    rare_boost: Fraction = 0.3
    noise: NonNegativeFloat = 0.7
    learning_rate: PositiveFloat = 0.03
    weight_decay: NonNegativeFloat = 0.15
    batch_size: PositiveInt = 512
    n_updates: PositiveInt = 500
    random_state: Seed = 0
    device: str | None = None

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        """Learn from patches' features, of variance about 1, and each label's share of each patch."""
        self.check_settings()
        device = pick_device(self.device)
        generator = make_generator(self.random_state, device)
        rows, shares, weight = (
            torch.as_tensor(array, device=device)
            for array in (X, self.boosted(y, sample_weight), sample_weight)
        )
        count, n_labels = self.n_updates * self.batch_size, y.shape[1]
        drawn = torch.multinomial(weight * shares.sum(1), count, True, generator=generator)
        batches, targets = drawn.split(self.batch_size), normalize(shares, p=1, dim=1)
        n_hidden = n_labels * (1 + self.hidden_units)
        self.machine_ = GatedMachine.initial(
            Gaussian(), rows[batches[0]].float(), n_hidden, generator, _FIRST_WEIGHTS, n_blocks=n_labels
        )
        learner = Learner(
            self.machine_, generator, 0, weight_decay=self.weight_decay, generative=self.generative
        )
        # Drawing noise would take longer than learning, so each batch gets a stretch of one draw.
        noise = torch.randn(self.batch_size + self.n_updates, X.shape[1], generator=generator, device=device)
        for update, batch in enumerate(batches):
            learner.learning_rate = annealed(self.learning_rate, update, self.n_updates)
            v = rows[batch].float().add_(noise[update : update + len(batch)], alpha=self.noise)
            learner.step(v, partial(self.penalty, targets[batch]))
        learner.check()
        return self

    def boosted(self, y: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
        """The labels' shares, with the rare ones weighted up."""
        return y * np.average(y, 0, sample_weight).clip(_LEAST_SHARE) ** -self.rare_boost

    def penalty(self, targets: Tensor, total: Tensor, h: Tensor) -> Tensor:
        """The gradient, by the total input, of temperature x cross-entropy with the targets."""
        return self.machine_.spread(total, self._log_proba(total).exp_().sub_(targets))

    def _log_proba(self, total: Tensor) -> Tensor:
        return (self.machine_.block_scores(total) / self.temperature).log_softmax(1)

    def predict_log_proba(self, X: Any) -> Tensor:
        """log P(label | row)."""
        weights = self.machine_.weights
        return self._log_proba(self.machine_.hidden_input(as_rows(X, weights.device, weights.shape[1])))

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        return self.machine_.state()

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        n_labels = len(state["hidden_bias"]) // (1 + self.hidden_units)
        self.machine_ = GatedMachine.from_state(
            Gaussian(), state, pick_device(self.device), n_blocks=n_labels
        )
        return self
