"""Contrastive divergence and its persistent form, for every model here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import torch
from torch import Generator, Tensor
from torch.optim.adam import adam

from wrbmlib.errors import DivergenceError
from wrbmlib.rbm.arrays import State
from wrbmlib.rbm.coins import Stock
from wrbmlib.rbm.machine import Machine
from wrbmlib.rbm.products import add_outer
from wrbmlib.rbm.units import Units

Optimizer = Literal["sgd", "adam"]
Penalty = Callable[[Tensor, Tensor], Tensor]
"""Maps the hidden units' (total input, means) to the gradient of an extra loss by the total input."""

RUNAWAY = 1e6
_ADAM: dict[str, Any] = {"lr": 1, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
_VALUES_AT_ONCE = 2**20


@dataclass
class SparseRows:
    """The values v of a CSR matrix of data, made dense a few rows at a time."""

    matrix: Any
    units: Units
    device: torch.device

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns)."""
        return self.matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def _dense(self, rows: Any) -> Tensor:
        return self.units.from_data(torch.from_numpy(self.matrix[rows].toarray()).to(self.device))

    def index_select(self, dim: Literal[0], rows: Tensor) -> Tensor:
        """These rows, as from a tensor."""
        return self._dense(rows.cpu().numpy())

    def __iter__(self) -> Iterator[Tensor]:
        """All rows in order, in parts of bounded size."""
        size = max(1, _VALUES_AT_ONCE // self.shape[1])
        return (self._dense(slice(start, start + size)) for start in range(0, len(self), size))

    def mean(self, work: Callable[[Tensor], Tensor]) -> Tensor:
        """The mean over all rows of what ``work`` gives for each."""
        return sum(work(part).sum(0) for part in self) / len(self)  # type: ignore[return-value]


Rows = Tensor | SparseRows


@lru_cache(32)
def _weights(
    data: int, model: int, generative: float, dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's weight in the gradient, the same as a column, and as many ones."""
    values = [generative / data] * data + [-generative / max(1, model)] * model
    weight = torch.tensor(values, dtype=dtype, device=device)
    return weight, weight[:, None], torch.ones_like(weight)


@dataclass
class Learner:
    """Updates a machine, one batch at a time.

    persistent: keep the model's chains between updates (stochastic maximum likelihood) instead of
        starting them at the data (CD-1).
    centred: take the gradient about the batch's mean statistics, so that weights need not act as biases.
    generative: weight of the likelihood gradient beside a penalty's; 0 skips the sampling.
    links: 1 for each weight that may change, and 0 for the others.
    """

    machine: Machine
    generator: Generator
    learning_rate: float
    optimizer: Optimizer = "adam"
    persistent: bool = False
    centred: bool = False
    weight_decay: float = 0.0
    generative: float = 1.0
    links: Tensor | None = None

    def __post_init__(self) -> None:
        self.chains: Tensor | None = None
        self.updates = 0
        self._stock: Generator | None = None
        self.moments = [(torch.zeros_like(p), torch.zeros_like(p)) for p in self.machine.parameters()]

    def gradient(self, v: Rows, penalty: Penalty | None = None) -> list[Tensor]:
        """The direction of improvement for W, b and c, as a mean over the rows of ``v``.

        The penalty's gradient is the ``dc`` of Algorithm 1 (lines 10 to 15).
        """
        machine = self.machine
        totals = [torch.zeros_like(p) for p in machine.parameters()]
        if isinstance(v, Tensor):
            self._add_gradient(totals, 1, v, penalty)
            return totals
        centre = (v.mean(machine.units.statistics), v.mean(machine.encode)) if self.centred else None
        for part in v:
            self._add_gradient(totals, len(part) / len(v), part, penalty, centre)
        return totals

    def _add_gradient(
        self,
        totals: list[Tensor],
        scale: float,
        v: Tensor,
        penalty: Penalty | None,
        centre: tuple[Tensor, Tensor] | None = None,
    ) -> None:
        """If ``v`` is a part of a batch, ``centre`` holds the whole batch's means of s(v) and h."""
        (dW, db, dc), n = totals, v.shape[0]
        s, total, h = self._phases(v)
        weight, column, ones = _weights(n, s.shape[0] - n, self.generative, s.dtype, s.device)
        pull = h * column
        if penalty is not None:
            pull[:n].sub_(penalty(total[:n], h[:n]), alpha=1 / n)
        db.addmv_(s.T, weight, alpha=scale)
        dc.addmv_(pull.T, ones, alpha=scale)
        if self.centred:
            mean_s, mean_h = self.centre = centre or (s[:n].mean(0), h[:n].mean(0))
            s = s - mean_s
            pull.addr_(weight, mean_h, alpha=-1)
        add_outer(dW, pull, s, scale)

    def _phases(self, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """s(v), the total input and the hidden means: the data's rows, and below them any of the model's.

        The model's come from one Gibbs step. Chains are kept as hidden means, for the next to start from.
        """
        machine, n, chains = self.machine, v.shape[0], self.chains if self.persistent else None
        s = machine.units.statistics(v)
        if chains is not None and chains.shape[0] >= n:  # Both phases can go up in one product.
            s = torch.cat([s, self._dreamt(chains)])
            total = machine.hidden_input(s)
            h = machine.hidden_mean(total)
        else:
            total = machine.hidden_input(s)
            h = machine.hidden_mean(total)
            if not self.generative:
                return s, total, h
            # A larger batch than any before starts more chains.
            model_s = self._dreamt(h if chains is None else torch.cat([chains, h[len(chains) :]]))
            s, h = torch.cat([s, model_s]), torch.cat([h, machine.hidden_mean(machine.hidden_input(model_s))])
        if self.persistent:
            self.chains = h[n:]
        return s, total, h

    def _dreamt(self, means: Tensor) -> Tensor:
        if self._stock is None:
            self._stock = Stock().fill_from(self.generator) if means.is_cpu else self.generator
        machine, generator = self.machine, self._stock
        eta = machine.decode(machine.hidden_sample(means, generator))
        return machine.units.statistics(machine.units.sample(eta, generator))

    def step(self, v: Rows, penalty: Penalty | None = None) -> None:
        """One update from the rows of ``v``."""
        machine = self.machine
        self.updates += 1
        plain = self.optimizer == "sgd" and not (self.centred or self.weight_decay) and self.links is None
        if plain and isinstance(v, Tensor):
            self._add_gradient(machine.parameters(), self.learning_rate, v, penalty)  # It needs no copy.
            return
        steps = self.gradient(v, penalty)
        if self.optimizer == "adam":
            steps = self._adam(steps)
        dW, db, dc = steps
        if self.weight_decay:
            dW.sub_(machine.weights, alpha=self.weight_decay)
        if self.links is not None:
            dW *= self.links
        if self.centred:  # Back from centred coordinates: the biases absorb the shift of the means.
            mean_s, mean_h = self.centre
            db -= mean_h @ dW
            dc -= dW @ mean_s
        for parameter, change in zip(machine.parameters(), steps, strict=True):
            parameter.add_(change, alpha=self.learning_rate)

    def _adam(self, gradients: list[Tensor]) -> list[Tensor]:
        """Adam's steps at a rate of 1. They are not applied yet, since centring changes them."""
        steps = [torch.zeros_like(gradient) for gradient in gradients]
        counts = [steps[0].new_full((), self.updates - 1, dtype=torch.float32) for _ in steps]
        first, second = map(list, zip(*self.moments, strict=True))
        adam(steps, gradients, first, second, [], counts, fused=True, maximize=True, amsgrad=False, **_ADAM)
        return steps

    def convert(self, dtype: torch.dtype) -> None:
        """Go on in another precision, and so does the machine."""
        machine = self.machine
        machine.weights, machine.visible_bias, machine.hidden_bias = (
            p.to(dtype) for p in machine.parameters()
        )
        self.moments = [(first.to(dtype), second.to(dtype)) for first, second in self.moments]
        self.chains = self.chains if self.chains is None else self.chains.to(dtype)

    def state(self) -> State:
        """What ``restore`` needs, beside the machine and the generator, to carry on exactly."""
        tensors = {f"moments{i}": torch.stack(pair) for i, pair in enumerate(self.moments)}
        tensors["updates"] = torch.tensor([self.updates])
        if self.chains is not None:
            tensors["chains"] = self.chains
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def restore(self, state: State) -> None:
        """The inverse of ``state``."""
        tensors = {name: torch.tensor(array, device=self.generator.device) for name, array in state.items()}
        self.moments = [(tensors[f"moments{i}"][0], tensors[f"moments{i}"][1]) for i in range(3)]
        self.updates, self.chains = int(tensors["updates"]), tensors.get("chains")

    def check(self) -> None:
        """Stop with advice if the parameters have run away. Call it once an epoch."""
        self._stock = None  # What follows then depends only on ``state`` and the generator.
        if not all(bool(p.abs().max() < RUNAWAY) for p in self.machine.parameters()):
            raise DivergenceError(
                f"Training diverged within {self.updates} updates. Lower learning_rate (now "
                f"{self.learning_rate:g}) tenfold, and check that the features are of size about 1."
            )


def batches(n_rows: int, batch_size: int, generator: Generator) -> tuple[Tensor, ...]:
    """One epoch's row indices, shuffled and cut into batches."""
    return torch.randperm(n_rows, generator=generator, device=generator.device).split(batch_size)


def drawn(n_rows: int, count: int, generator: Generator) -> Tensor:
    """So many row indices, drawn with replacement."""
    return torch.randint(n_rows, (count,), generator=generator, device=generator.device)


def shuffled(v: Rows, batch_size: int, generator: Generator) -> Iterator[Tensor]:
    """One epoch's batches. Small ones are fetched many at a time."""
    count = max(1, _VALUES_AT_ONCE // 16 // (batch_size * v.shape[1]))
    for rows in batches(len(v), batch_size * count, generator):
        yield from v.index_select(0, rows).split(batch_size)


def annealed(learning_rate: float, epoch: int, n_epochs: int) -> float:
    """The rate for an epoch or update, from 0: constant for half of the run, then falling linearly."""
    return learning_rate * min(1, 2 * (1 - epoch / n_epochs))
