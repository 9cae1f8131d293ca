"""Plain RBMs with scikit-learn's interface."""

import warnings
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid

from wrbmlib.errors import InputError
from wrbmlib.progress import progress
from wrbmlib.rbm.arrays import State, make_generator, pick_device
from wrbmlib.rbm.coins import coin_flips
from wrbmlib.rbm.learner import Learner, Optimizer, Rows, SparseRows, annealed, shuffled
from wrbmlib.rbm.machine import Machine
from wrbmlib.rbm.units import Bernoulli, Gaussian, Units
from wrbmlib.settings import Seed, Settings, settings

_SLACK = 10
"""How far outside 0 to 1 data may lie: room for a scaler's output on new rows, but not for raw pixels."""
_LEARNING = ("learning_rate", "optimizer", "persistent", "centred", "weight_decay")


def _parameter(name: str, doc: str) -> Any:
    """One of the machine's parameters as an array that can be read and assigned."""

    def read(rbm: RBM) -> np.ndarray:
        if name in rbm._early:
            return rbm._early[name]
        return getattr(rbm.machine_, name).cpu().numpy()

    return property(read, lambda rbm, value: rbm._assign(name, value), doc=doc)


def _each_part(work: Callable[[Tensor], Tensor], v: Rows) -> np.ndarray:
    """What ``work`` gives for each row."""
    if isinstance(v, Tensor):
        return work(v).cpu().numpy()
    start = 0
    for part in v:
        result = work(part).cpu().numpy()
        if not start:  # One array for all, because a list of small results would pin the parts' freed memory.
            out = np.empty((len(v), *result.shape[1:]), result.dtype)
        out[start : start + len(part)] = result
        start += len(part)
    return out


@settings
class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Settings):
    """What the plain RBMs share. ``X`` is an array, tensor, data frame or sparse matrix of rows.

    n_components: hidden units.
    learning_rate: lower it if training diverges or the scores jump about.
    batch_size: rows per update; larger batches are faster per row.
    n_iter: epochs.
    optimizer: ``sgd`` or ``adam``.
    persistent: stochastic maximum likelihood, or else CD-1.
    centred: take gradients about the mean statistics; it helps whenever the data's mean is not 0.
    anneal: lower the learning rate to 0 over the second half of training.
    weight_decay: pull of the weights towards 0, per unit of learning rate.
    verbose: show a progress bar or, in ``BernoulliRBM``, print each epoch's score.
    """

    units: ClassVar[Units]
    _dtypes: ClassVar[tuple[str, ...]] = ("float64", "float32")
    """The precisions to work in. Other data is converted to the first."""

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

    components_ = _parameter("weights", "W, of shape (n_components, statistics); Beta units have two each.")
    intercept_visible_ = _parameter("visible_bias", "b.")
    intercept_hidden_ = _parameter("hidden_bias", "c.")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of ``X``, starting afresh."""
        for _ in progress(self._epochs(X), type(self).__name__, self.n_iter, wanted=bool(self.verbose)):
            pass
        return self

    def _epochs(self, X: Any) -> Iterator[Rows]:
        """``fit`` step by step: yields the training rows after each epoch."""
        self.check_settings()
        X = self._checked(X, reset=True)
        v = self._start(X.astype(np.float32, copy=False))  # The sampling's noise dwarfs the rounding.
        for epoch in range(self.n_iter):
            if self.anneal:
                self.learner_.learning_rate = annealed(self.learning_rate, epoch, self.n_iter)
            with torch.inference_mode():
                for batch in shuffled(v, self.batch_size, self.generator_):
                    self.learner_.step(batch)
            self.learner_.check()
            yield v
        self._dtype = X.dtype
        self.learner_.convert(getattr(torch, X.dtype.name))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One update from all rows of ``X``, with the present settings.

        ``n_components``, ``random_state``, ``device`` and the precision stay as they were at the start.
        """
        self.check_settings()
        if hasattr(self, "machine_"):
            v = self._rows(self._checked(X).astype(self._dtype, copy=False))
        else:
            early, v = self._early, self._start(self._checked(X, reset=True))
            for name, value in early.items():
                self._assign(name, value)
            self._check_shapes()
        if self.optimizer != self.learner_.optimizer:  # Adam's averages and their count start together.
            self._adopt(self.machine_, self.generator_)
        vars(self.learner_).update(self._learning())
        self.learner_.step(v)
        self.learner_.check()
        return self

    def _learning(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _LEARNING}

    def _start(self, X: Any) -> Rows:
        device = pick_device(self.device)
        v = like = self._rows(X, device)
        if isinstance(like, SparseRows):  # Two rows with the data's means and variances stand in for it.
            mean = like.mean(lambda part: part)
            spread = like.mean(lambda part: (part - mean).square()).sqrt()
            like = torch.stack([mean - spread, mean + spread])
        generator = make_generator(self.random_state, device)
        self._adopt(Machine.initial(self.units, like, self.n_components, generator), generator)
        return v

    def _adopt(self, machine: Machine, generator: Generator) -> None:
        self.machine_, self.generator_ = machine, generator
        self.learner_ = Learner(machine, generator, **self._learning())
        self.n_features_in_ = self.units.mean(machine.weights[:1]).shape[-1]
        self._n_features_out = len(machine.weights)
        self._dtype = machine.hidden_bias.cpu().numpy().dtype
        self.__dict__.pop("_assigned", None)

    @property
    def _early(self) -> State:
        """Biases that were assigned before there were weights."""
        return vars(self).get("_assigned", {})

    def _assign(self, name: str, value: Any) -> None:
        value = check_array(value, dtype=self._dtypes, order="C", ensure_2d=name == "weights")
        if hasattr(self, "machine_"):
            old = getattr(self.machine_, name)
            setattr(self.machine_, name, old.new_tensor(value))
            if value.shape != old.shape:
                self._adopt(self.machine_, self.generator_)
        elif name == "weights":
            zeros = {"hidden_bias": np.zeros(value.shape[0]), "visible_bias": np.zeros(value.shape[1])}
            state = zeros | self._early | {name: value}
            self.set_state({key: array.astype(value.dtype) for key, array in state.items()})
        else:
            self._assigned = self._early | {name: value}

    def _check_shapes(self) -> None:
        check_is_fitted(self)
        weights, visible, hidden = (tuple(p.shape) for p in self.machine_.parameters())
        if weights != hidden + visible:
            raise InputError(
                f"components_ has shape {weights}, but intercept_hidden_ has {hidden} and "
                f"intercept_visible_ {visible}. Assign all three to match."
            )

    def _checked(self, X: Any, reset: bool = False, slack: float = _SLACK) -> Any:
        """``X`` as an array or CSR matrix of floats."""
        if not reset:
            self._check_shapes()
        if isinstance(X, Tensor):
            X = (X if X.dtype == torch.float64 else X.float()).numpy(force=True)
        X = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=self._dtypes, order="C", force_writeable=True
        )
        self.units.check_range(X.data if issparse(X) else X, slack)
        return X

    def _rows(self, X: Any, device: torch.device | None = None) -> Rows:
        device = device or self.generator_.device
        if issparse(X):
            return SparseRows(X, self.units, device)
        return self.units.from_data(torch.from_numpy(X).to(device))

    def _meet(self, X: Any, slack: float = _SLACK) -> tuple[Machine, Rows]:
        """The machine and the rows of ``X``, both in the higher of their precisions."""
        X = self._checked(X, slack=slack)
        dtype = np.result_type(X.dtype, self._dtype)
        parameters = (p.to(getattr(torch, dtype.name)) for p in self.machine_.parameters())
        return Machine(self.units, *parameters), self._rows(X.astype(dtype, copy=False))

    def transform(self, X: Any) -> np.ndarray:
        """P(h = 1 | v), of shape (rows, n_components)."""
        machine, v = self._meet(X)
        if isinstance(v, SparseRows) and isinstance(
            self.units, Bernoulli | Gaussian
        ):  # s(v) = v, so zeros cost nothing.
            X = v.matrix.tocoo()
            places = torch.from_numpy(np.stack([X.row, X.col])).long()
            v = torch.sparse_coo_tensor(places, X.data, X.shape, device=v.device, check_invariants=False)
        return _each_part(machine.encode, v)

    def free_energy(self, X: Any) -> np.ndarray:
        """Each row's free energy: its negative log probability, up to one constant."""
        machine, v = self._meet(X)
        return _each_part(machine.free_energy, v)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log probability up to one constant, so comparable only within one model."""
        return -self.free_energy(X)

    def gibbs(self, v: Any) -> np.ndarray:
        """The rows, or the one row, after one Gibbs step. Each call draws anew."""
        if np.ndim(v) == 1:
            return self.gibbs(v.reshape(1, -1) if isinstance(v, Tensor) or issparse(v) else [v])[0]
        with warnings.catch_warnings():  # A chain feeds the result back, and that has no column names.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            machine, rows = self._meet(v)
        return _each_part(lambda part: self._drawn(machine.gibbs(part, self.generator_)), rows)

    def _drawn(self, v: Tensor) -> Tensor:
        return self.units.to_data(v)

    def sample(self, n_samples: int = 1, n_steps: int = 1000) -> np.ndarray:
        """Rows drawn from the model, each by its own Gibbs chain. Each call draws anew."""
        check_is_fitted(self)
        eta = self.machine_.dream(n_samples, n_steps, self.generator_)
        return self.units.to_data(self.units.sample(eta, self.generator_)).cpu().numpy()

    def get_state(self) -> State:
        """The learned parameters as named arrays."""
        check_is_fitted(self)
        return self.machine_.state()

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        device = pick_device(self.device)
        self._adopt(Machine.from_state(self.units, state, device), make_generator(self.random_state, device))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "machine_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = list(self._dtypes)
        return tags


@settings
class BernoulliRBM(RBM):
    """An RBM for binary data, or probabilities, that stands in for scikit-learn's. See ``RBM``."""

    units = Bernoulli()

    learning_rate: PositiveFloat = 0.1
    batch_size: PositiveInt = 10
    optimizer: Optimizer = "sgd"
    persistent: bool = True
    centred: bool = False
    anneal: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of ``X``, starting afresh."""
        began = perf_counter()
        for epoch, v in enumerate(self._epochs(X), 1):
            if self.verbose:
                seconds, score = perf_counter() - began, self._pseudo_likelihood(self.machine_, v).mean()
                name = type(self).__name__
                print(f"[{name}] Iteration {epoch}, pseudo-likelihood = {score:.2f}, time = {seconds:.2f}s")
                began = perf_counter()
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log pseudo-likelihood, estimated as scikit-learn does, by flipping one random bit.

        As there, rows of any range get a score, so that outliers can be ranked.
        """
        return self._pseudo_likelihood(*self._meet(X, slack=np.inf))

    def _pseudo_likelihood(self, machine: Machine, rows: Rows) -> np.ndarray:
        random = check_random_state(self.random_state)

        def score(v: Tensor) -> Tensor:
            bit = torch.tensor(
                random.randint(v.shape[1], size=(len(v), 1)), dtype=torch.long, device=v.device
            )
            flipped = v.scatter(1, bit, 1 - v.gather(1, bit))
            return v.shape[1] * logsigmoid(machine.free_energy(flipped) - machine.free_energy(v))

        return _each_part(score, rows)

    def _drawn(self, v: Tensor) -> Tensor:
        return v.bool()

    @property
    def h_samples_(self) -> np.ndarray:
        """Hidden states drawn from the persistent chains, of shape (batch_size, n_components); else zeros."""
        chains = self.learner_.chains
        if chains is None:
            return np.zeros((self.batch_size, self._n_features_out), self._dtype)
        means = chains.cpu()[torch.arange(self.batch_size) % len(chains)]
        return coin_flips(means.float(), Generator().manual_seed(self.learner_.updates)).to(means).numpy()

    @h_samples_.setter
    def h_samples_(self, value: Any) -> None:
        check_is_fitted(self, msg="Assign components_ of %(name)s before h_samples_.")
        self.learner_.chains = self.machine_.weights.new_tensor(check_array(value, order="C"))

    # Private in scikit-learn, but code written for its RBM calls them.
    def _mean_hiddens(self, v: Any) -> np.ndarray:
        return np.asarray(self.transform([v]))[0] if np.ndim(v) == 1 else np.asarray(self.transform(v))

    def _sample_hiddens(self, v: Any, rng: np.random.RandomState) -> np.ndarray:
        means = self._mean_hiddens(v)
        return rng.uniform(size=means.shape) < means


@settings
class GaussianRBM(RBM):
    """An RBM for real values with noise of variance 1: standardise the features first. See ``RBM``."""

    units = Gaussian()
