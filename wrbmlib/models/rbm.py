"""Plain RBMs with scikit-learn's interface."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid
from tqdm import trange

from wrbmlib.base import Seed, Settings, State, as_rows, make_generator, pick_device, settings
from wrbmlib.models.learner import Learner, Optimizer, annealed, batches
from wrbmlib.models.machine import Machine
from wrbmlib.models.plain import plain_epoch
from wrbmlib.models.units import UNITS, Units


@settings
class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Settings):
    """What the plain RBMs share. ``X`` is an array or tensor of shape (rows, features).

    n_components: hidden units.
    learning_rate: lower it if training diverges or the scores jump about.
    batch_size: rows per update; larger batches are faster per row.
    n_iter: epochs.
    optimizer: ``sgd`` or ``adam``.
    persistent: stochastic maximum likelihood, or else CD-1.
    centred: take gradients about the mean statistics; it helps whenever the data's mean is not 0.
    anneal: lower the learning rate to 0 over the second half of training.
    weight_decay: pull of the weights towards 0, per unit of learning rate.
    verbose: show a progress bar.
    """

    units: ClassVar[Units]

    n_components: PositiveInt = 256
    learning_rate: PositiveFloat = 0.003
    batch_size: PositiveInt = 100
    n_iter: NonNegativeInt = 10
    optimizer: Optimizer = "adam"
    persistent: bool = False
    centred: bool = True
    anneal: bool = True
    weight_decay: NonNegativeFloat = 0.0
    verbose: bool | NonNegativeInt = False
    random_state: Seed = None
    device: str | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of ``X``, starting afresh."""
        self.check_settings()
        v = self._start(X)
        for epoch in trange(self.n_iter, desc=type(self).__name__, unit="epoch", disable=not self.verbose):
            if self.anneal:
                self.learner_.learning_rate = annealed(self.learning_rate, epoch, self.n_iter)
            with torch.inference_mode():
                self._epoch(v)
            self.learner_.check()
        return self

    def _epoch(self, v: Tensor) -> None:
        for rows in batches(len(v), self.batch_size, self.generator_):
            self.learner_.step(v.index_select(0, rows))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One update from all rows of ``X``."""
        self.check_settings()
        v = self._values(X) if hasattr(self, "machine_") else self._start(X)
        self.learner_.step(v)
        self.learner_.check()
        return self

    def _start(self, X: Any) -> Tensor:
        device = pick_device(self.device)
        v = self.units.from_data(as_rows(X, device))
        generator = make_generator(self.random_state, device)
        self._adopt(Machine.initial(self.units, v, self.n_components, generator), generator)
        return v

    def _adopt(self, machine: Machine, generator: Generator) -> None:
        self.machine_, self.generator_ = machine, generator
        self.learner_ = Learner(
            machine, generator, self.learning_rate, self.optimizer, self.persistent, self.centred,
            self.weight_decay,
        )  # fmt: skip
        self.n_features_in_ = self.units.mean(machine.visible_bias).shape[-1]
        self._n_features_out = len(machine.weights)

    def _values(self, X: Any) -> Tensor:
        check_is_fitted(self)
        return self.units.from_data(as_rows(X, self.generator_.device, self.n_features_in_))

    def _data(self, v: Tensor) -> np.ndarray:
        return self.units.to_data(v).cpu().numpy()

    def transform(self, X: Any) -> np.ndarray:
        """P(h = 1 | v), of shape (rows, n_components)."""
        v = self._values(X)
        return self.machine_.encode(v).cpu().numpy()

    def free_energy(self, X: Any) -> np.ndarray:
        """Each row's free energy: its negative log probability, up to one constant."""
        v = self._values(X)
        return self.machine_.free_energy(v).cpu().numpy()

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log probability up to one constant, so comparable only within one model."""
        return -self.free_energy(X)

    def gibbs(self, X: Any) -> np.ndarray:
        """The rows after one Gibbs step. Each call draws anew."""
        v = self._values(X)
        return self._data(self.machine_.gibbs(v, self.generator_))

    def sample(self, n_samples: int = 1, n_steps: int = 1000) -> np.ndarray:
        """Rows drawn from the model, each by its own Gibbs chain. Each call draws anew."""
        check_is_fitted(self)
        eta = self.machine_.dream(n_samples, n_steps, self.generator_)
        return self._data(self.units.sample(eta, self.generator_))

    def get_state(self) -> State:
        """The learned parameters as named arrays."""
        check_is_fitted(self)
        return self.machine_.state()

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        device = pick_device(self.device)
        self._adopt(Machine.from_state(self.units, state, device), make_generator(self.random_state, device))
        return self

    @property
    def components_(self) -> np.ndarray:
        """W, of shape (n_components, statistics). Beta units have two statistics a feature."""
        return self.machine_.weights.cpu().numpy()

    @property
    def intercept_visible_(self) -> np.ndarray:
        """b."""
        return self.machine_.visible_bias.cpu().numpy()

    @property
    def intercept_hidden_(self) -> np.ndarray:
        """c."""
        return self.machine_.hidden_bias.cpu().numpy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


@settings
class BernoulliRBM(RBM):
    """An RBM for binary data, or probabilities, with the defaults of scikit-learn's. See ``RBM``."""

    units = UNITS["bernoulli"]

    learning_rate: PositiveFloat = 0.1
    batch_size: PositiveInt = 10
    optimizer: Optimizer = "sgd"
    persistent: bool = True
    centred: bool = False
    anneal: bool = False

    def _epoch(self, v: Tensor) -> None:
        if self.optimizer == "sgd" and self.persistent and not (self.centred or self.weight_decay):
            plain_epoch(self.learner_, v, self.batch_size)
        else:
            super()._epoch(v)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log pseudo-likelihood, estimated as scikit-learn does, by flipping one random bit."""
        v = self._values(X)
        generator = make_generator(self.random_state, v.device)
        bit = torch.randint(v.shape[1], (len(v), 1), generator=generator, device=v.device)
        flipped = v.scatter(1, bit, 1 - v.gather(1, bit))
        gap = self.machine_.free_energy(flipped) - self.machine_.free_energy(v)
        return (v.shape[1] * logsigmoid(gap)).cpu().numpy()


@settings
class GaussianRBM(RBM):
    """An RBM for real values with noise of variance 1: standardise the features first. See ``RBM``."""

    units = UNITS["gaussian"]


@settings
class BetaRBM(RBM):
    """An RBM for values from 0 to 1, such as pixels, that learns their mean and variance. See ``RBM``."""

    units = UNITS["beta"]

    learning_rate: PositiveFloat = 0.01


RBMS: dict[str, type[RBM]] = {"beta": BetaRBM, "bernoulli": BernoulliRBM, "gaussian": GaussianRBM}
