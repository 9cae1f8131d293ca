"""The context that the paper leaves as future work: hidden units over a photo's labels and their places.

A photo is cut into horizontal bands. A visible unit is one label's share of one band, so a hidden unit can
stand for a kind of scene, such as sky over sea over sand.
"""

from collections.abc import Iterable
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt

from wrbmlib.rbm.arrays import State, make_generator
from wrbmlib.rbm.learner import Learner, annealed, drawn
from wrbmlib.rbm.machine import Machine
from wrbmlib.rbm.units import Bernoulli
from wrbmlib.settings import Settings, settings

BANDS = 8
_BATCH_SIZE, _LEARNING_RATE, _WEIGHT_DECAY = 50, 0.02, 0.2
_SHARPNESS = 2  # A superpixel's labels are believed in proportion to their scores to this power.
_ROUNDS = 2
_CPU = torch.device("cpu")  # The machine is small.


def bands_of(layout: np.ndarray) -> np.ndarray:
    """(superpixels, bands): how many pixels each has in each."""
    places = layout.astype(np.intp) * BANDS + np.arange(len(layout))[:, None] * BANDS // len(layout)
    counts = np.bincount(places.ravel(), minlength=(int(layout.max()) + 1) * BANDS)
    return counts.reshape(-1, BANDS).astype(np.float32)


def _as_shares(rows: np.ndarray) -> np.ndarray:
    return (rows / rows.sum(1, keepdims=True).clip(1e-30)).astype(np.float32)


def _scene(bands: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(bands, labels): the visible units."""
    return _as_shares(bands.T) @ _as_shares(_as_shares(scores) ** _SHARPNESS)


@settings
class Context(Settings):
    """Stands in for a photo's tags when they are unknown.

    n_components, n_updates: hidden units, and steps of CD-1. With no steps there is no context.
    """

    n_components: PositiveInt = 32
    n_updates: NonNegativeInt = 600

    def fit(self, photos: Iterable[tuple[np.ndarray, np.ndarray]], random_state: int | None) -> Self:
        """Learn from each training photo's ``bands_of`` and its superpixels' scores for its own tags."""
        self.machine_: Machine | None = None
        if self.n_updates:
            v = torch.from_numpy(np.stack([_scene(*photo).ravel() for photo in photos]))
            generator = make_generator(random_state, _CPU)
            self.machine_ = Machine.initial(Bernoulli(), v, self.n_components, generator)
            learner = Learner(self.machine_, generator, 0, centred=True, weight_decay=_WEIGHT_DECAY)
            for update in range(self.n_updates):
                learner.learning_rate = annealed(_LEARNING_RATE, update, self.n_updates)
                learner.step(v[drawn(len(v), _BATCH_SIZE, generator)])
            self.usual_ = v.mean(0).view(BANDS, -1)
        return self

    def weighed(self, layout: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """(superpixels, labels) scores, times the share that each label is expected to have there.

        A band hears only of the others, or it would confirm its own mistakes.
        """
        if not (machine := self.machine_):
            return scores
        bands, own = bands_of(layout), torch.eye(BANDS)[:, :, None]
        weighed = scores * (_as_shares(bands) @ self.usual_.numpy())
        for _ in range(_ROUNDS):
            others = torch.from_numpy(_scene(bands, weighed)).lerp(self.usual_, own)
            expected = machine.decode(machine.encode(others.flatten(1))).sigmoid().view_as(others)
            weighed = scores * (_as_shares(bands) @ expected.diagonal().T.numpy())
        return weighed

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        return self.machine_.state() | {"usual": self.usual_.numpy()} if self.machine_ else {}

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        self.machine_ = None
        if state:
            self.machine_, self.usual_ = (
                Machine.from_state(Bernoulli(), state, _CPU),
                torch.tensor(state["usual"]),
            )
        return self
