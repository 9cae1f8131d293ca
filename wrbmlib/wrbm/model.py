"""The weakly supervised RBM of Li et al. (IJCAI 2015). docs/wrbm.md lists the departures."""

import math
from functools import partial, reduce
from itertools import chain, count
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Generator, Tensor
from tqdm import trange

from wrbmlib.rbm.arrays import State, as_array, as_rows, make_generator, pick_device
from wrbmlib.rbm.learner import Learner, Optimizer, batches
from wrbmlib.rbm.machine import Machine
from wrbmlib.rbm.units import Bernoulli, Gaussian
from wrbmlib.settings import Seed, Settings, settings
from wrbmlib.wrbm.graph import Edges, Graph, NeighbourIndex
from wrbmlib.wrbm.tags import as_tags, best_allowed

_UNITS = {"gaussian": Gaussian(), "bernoulli": Bernoulli()}


def block_sizes(tags: np.ndarray, scale: float, decay: float, floor: int) -> np.ndarray:
    """Eq. 7: Q = M exp(-f / delta) + C hidden units for a label with the share f of all tags."""
    frequency = tags.sum(0) / max(tags.sum(), 1)
    return np.round(scale * np.exp(-frequency / decay) + floor).astype(np.int64)


def block_response(h: Tensor, block: Tensor) -> Tensor:
    """Eq. 5: the sum of squared responses in each block; ``block`` names each hidden unit's block."""
    return h.new_zeros(len(h), int(block[-1]) + 1).index_add_(1, block, h.square())


def suppression_gradient(h: Tensor, absent: Tensor) -> Tensor:
    """The gradient by h of eq. 6. ``absent`` weighs the units whose label the row's photo lacks."""
    return (absent * h).mul_(2)


def propagation_gradient(h: Tensor, neighbour_h: Tensor, similarity: Tensor) -> Tensor:
    """The gradient by h of eq. 9, from the (rows, edges, hidden) other ends of each row's edges."""
    return reduce(Tensor.add_, (h[:, None] - neighbour_h).mul_(2 * similarity[..., None]).unbind(1))


@settings
class WRBM(TransformerMixin, Settings):
    """Labels regions after learning from the tags of the photos that they lie in.

    units: the kind of visible unit. Gaussian units want features of variance about 1.
    alpha, beta: weights of the suppression and propagation terms in eq. 10.
    balance: a label's suppression is weighted by (its share of photos) ** balance. At 0, rare
        labels, being absent from nearly every photo, are silenced; higher values favour them.
    block_scale, block_decay, block_floor: M, delta and C of eq. 7.
    adaptive: ``False`` shares the same hidden units equally among the labels.
    background_blocks: how many blocks the background label gets, if there is one.
    graph: semantic (eq. 8) or plain nearest neighbours.
    neighbours, similarity_decay: K, and t as a multiple of the features' total variance.
    search_budget: candidates that a region compares itself with; more is slower and more exact.
    hidden_bias: the first value of c. A negative one starts the units silent.
    n_iter: passes over the regions; there are at least ``min_updates`` updates however few they are.
    anneal: lower the learning rate linearly to 0.
    """

    units: Literal["gaussian", "bernoulli"] = "gaussian"
    alpha: NonNegativeFloat = 30.0
    beta: NonNegativeFloat = 0.15
    balance: NonNegativeFloat = 1.1
    block_scale: NonNegativeFloat = 11.0
    block_decay: PositiveFloat = 0.03
    block_floor: PositiveInt = 6
    adaptive: bool = True
    background_blocks: PositiveInt = 2
    graph: Literal["semantic", "plain"] = "semantic"
    neighbours: PositiveInt = 5
    similarity_decay: PositiveFloat = 1.0
    search_budget: PositiveInt = 1500
    hidden_bias: float = -1.0
    optimizer: Optimizer = "adam"
    learning_rate: PositiveFloat = 0.012
    anneal: bool = True
    batch_size: PositiveInt = 512
    n_iter: PositiveFloat = 1.0
    min_updates: NonNegativeInt = 400
    random_state: Seed = 0
    device: str | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        background: bool = False,
        index: NeighbourIndex | None = None,
        in_graph: np.ndarray | None = None,
    ) -> Self:
        """Train by CDWS (Algorithm 1).

        X: (regions, features). y: boolean (photos, labels). groups: each region's photo; without
        it, each region is a photo. With ``background``, label 0 is the background of every photo.
        index: the regions in the space where neighbours are sought, by default that of ``X``.
        in_graph: which regions are nodes of the graph, by default all.
        """
        self.check_settings()
        device = pick_device(self.device)
        v, generator = as_rows(X, device), make_generator(self.random_state, device)
        tags, groups = as_tags(y, groups, len(v))
        absent = self._lay_out_blocks(tags, background, generator)
        self.machine_ = Machine.initial(_UNITS[self.units], v, len(self.block_), generator)
        self.machine_.hidden_bias += self.hidden_bias
        graph = None
        if self.beta:
            index = index or NeighbourIndex(v.cpu().numpy(), groups)
            graph = self.link(index, tags[:, int(background) :], in_graph)
        self._train(v, absent, torch.tensor(groups, device=device), graph, generator)
        return self

    def link(self, index: NeighbourIndex, tags: np.ndarray, in_graph: np.ndarray | None = None) -> Graph:
        """The neighbour graph that these settings ask for."""
        decay = self.similarity_decay * max(float(index.points.var(0).sum()), 1e-9)
        return index.graph(
            tags if self.graph == "semantic" else None, self.neighbours, decay, self.search_budget, in_graph
        )

    def _lay_out_blocks(self, tags: np.ndarray, background: bool, generator: Generator) -> Tensor:
        """Give each label its blocks, and return the weight of suppression for each (photo, hidden unit)."""
        labels = np.arange(tags.shape[1])
        if background:  # Each photo draws one of several background blocks.
            drawn = torch.randint(
                self.background_blocks, (len(tags),), generator=generator, device=generator.device
            )
            tags = np.hstack([np.eye(self.background_blocks, dtype=bool)[drawn.cpu().numpy()], tags[:, 1:]])
            labels = np.concatenate([np.zeros(self.background_blocks, int), labels[1:]])
        sizes = block_sizes(tags, self.block_scale, self.block_decay, self.block_floor)
        if not self.adaptive:
            sizes[:] = round(sizes.mean())
        self.block_sizes_, self.block_label_ = sizes, labels
        self.seen_ = tags.sum(0) > 0
        self.block_ = torch.tensor(np.repeat(np.arange(len(sizes)), sizes), device=generator.device)
        weight = tags.mean(0) ** self.balance
        return torch.tensor(~tags * weight, dtype=torch.float32, device=generator.device)[:, self.block_]

    def _train(
        self, v: Tensor, absent: Tensor, photo: Tensor, graph: Graph | None, generator: Generator
    ) -> None:
        learner = Learner(self.machine_, generator, self.learning_rate, self.optimizer)
        edges = None if graph is None else Edges(graph)
        updates = max(self.min_updates, math.ceil(self.n_iter * len(v) / self.batch_size))
        epochs = chain.from_iterable(batches(len(v), self.batch_size, generator) for _ in count())
        self.history_: list[dict[str, float]] = []
        for update, rows in zip(trange(updates, desc="Training", leave=False, delay=1), epochs, strict=False):
            if self.anneal:
                learner.learning_rate = self.learning_rate * (1 - update / updates)
            batch, lacking, linked = v[rows], absent[photo[rows]], []
            if edges is not None:
                ends, weight = (
                    torch.from_numpy(part).to(v.device) for part in edges.some(as_array(rows), update)
                )
                linked = [self.machine_.encode(v[ends.flatten()]).unflatten(0, ends.shape), weight]
            if update % math.ceil(updates / 40) == 0:
                learner.check()
                self.history_.append({"update": update, **self._measure(batch, lacking, *linked)})
            learner.step(batch, partial(self.penalty, lacking, linked))
        learner.check()

    def penalty(self, absent: Tensor, edges: list[Tensor], total: Tensor, h: Tensor) -> Tensor:
        """Line 10 of Algorithm 1: the gradient of eq. 10's two extra terms by the hidden units' input."""
        gradient = suppression_gradient(h, absent).mul_(self.alpha)
        if edges:
            gradient.add_(propagation_gradient(h, *edges), alpha=self.beta)
        return gradient.mul_(h).addcmul_(gradient, h, value=-1)  # The sigmoid's slope is h (1 - h).

    def _measure(self, v: Tensor, absent: Tensor, *edges: Tensor) -> dict[str, float]:
        """The three terms of eq. 10 on a batch, with reconstruction error standing in for the first."""
        machine = self.machine_
        h = machine.encode(v)
        values = {
            "reconstruction error": (machine.units.mean(machine.decode(h)) - v).square().mean(),
            "suppression": (absent * h.square()).sum(1).mean(),
        }
        if edges:
            values["propagation"] = (edges[1] * (h[:, None] - edges[0]).square().sum(2)).mean()
        return {name: float(value) for name, value in values.items()}

    @property
    def n_features_in_(self) -> int:
        """The number of visible units."""
        return self.machine_.weights.shape[1]

    def _encode(self, X: Any) -> Tensor:
        check_is_fitted(self)
        return self.machine_.encode(as_rows(X, self.block_.device, self.n_features_in_))

    def transform(self, X: Any) -> np.ndarray:
        """The hidden responses h(x)."""
        return self._encode(X).cpu().numpy()

    def decision_function(self, X: Any) -> np.ndarray:
        """Each label's block response; the background's is that of its strongest block."""
        response = block_response(self._encode(X), self.block_).cpu().numpy()
        response[:, ~self.seen_] = -1  # Nothing ever taught these blocks.
        return np.maximum.reduceat(response, np.unique(self.block_label_, return_index=True)[1], axis=1)

    def predict(self, X: Any, tags: Any = None) -> np.ndarray:
        """Eq. 11: the label with the largest response, among ``tags`` (boolean, one row or one a region)."""
        return best_allowed(self.decision_function(X), tags)

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        return self.machine_.state() | {
            "sizes": self.block_sizes_,
            "labels": self.block_label_,
            "seen": self.seen_,
        }

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        device = pick_device(self.device)
        self.machine_ = Machine.from_state(_UNITS[self.units], state, device)
        self.block_sizes_, self.block_label_, self.seen_ = state["sizes"], state["labels"], state["seen"]
        self.block_ = torch.repeat_interleave(torch.tensor(self.block_sizes_, device=device))
        return self
