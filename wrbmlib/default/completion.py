"""The hidden parts of an object, from the 2011 paper's joint RBM of shape and appearance.

One RBM serves every patch that shows the object. Its visible units are the patch's features and the shape
in a window around it, so each part of an object says where the rest should be.
"""

from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt

from wrbmlib.default.examples import Example
from wrbmlib.masked.layers import Layer
from wrbmlib.masked.units import Joint
from wrbmlib.rbm.arrays import State, make_generator
from wrbmlib.rbm.coins import coin_flips
from wrbmlib.rbm.learner import Learner, annealed
from wrbmlib.rbm.machine import Machine
from wrbmlib.rbm.units import Gaussian
from wrbmlib.settings import Settings, settings

_OFFSETS = [(y * d, x * d) for d in (1, 2, 3, 5, 8) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]
_WINDOW = len(_OFFSETS)
_UNITS = Joint(Gaussian(), _WINDOW)
_BATCH_SIZE, _LEARNING_RATE = 128, 0.01
_DISSENT = 1.0  # Votes for the background that every patch starts with.
_MOST_SURE = 0.98  # Votes are never taken as proof.
_CPU = torch.device("cpu")  # The machine is small.


def windows(grid: tuple[int, ...]) -> np.ndarray:
    """(patches, window): the patches in each patch's window. The photo's edge is repeated beyond it."""
    y, x = np.indices(grid).reshape(2, -1, 1) + np.transpose(_OFFSETS)[:, None]
    return np.ravel_multi_index((y, x), grid, "clip")


@settings
class Completion(Settings):
    """A layer in front of the object, which looks like background.

    cover: its prior probability at each patch. Raise it to complete more boldly.
    n_components, n_updates: the RBM's hidden units, and its steps of CD-1.
    n_sweeps: length of a photo's Gibbs chain.
    """

    cover: Annotated[float, Field(gt=0, lt=1)] = 0.8
    n_components: PositiveInt = 32
    n_updates: PositiveInt = 150
    n_sweeps: PositiveInt = 6

    def fit(self, photos: Iterable[tuple[Example, np.ndarray]], random_state: int | None) -> Self:
        """Learn from photos, each with the object's share of each of its patches."""
        parts = [
            (
                np.hstack([shape[windows(photo.member.shape)[photo.patch]] > 0.5, photo.visible]),
                photo.weight * shape[photo.patch] ** 2 + 1e-20,
            )
            for photo, shape in photos
        ]
        v, weight = (torch.from_numpy(np.concatenate(part)) for part in zip(*parts, strict=True))
        generator = make_generator(random_state, _CPU)
        drawn = v[torch.multinomial(weight, self.n_updates * _BATCH_SIZE, True, generator=generator)].float()
        machine = Machine.initial(_UNITS, drawn, self.n_components, generator)
        learner = Learner(machine, generator, _LEARNING_RATE, centred=True)
        for update, batch in enumerate(drawn.split(_BATCH_SIZE)):
            learner.learning_rate = annealed(_LEARNING_RATE, update, self.n_updates)
            learner.step(batch)
        learner.check()
        self.machine_ = Layer(**vars(machine), resting=machine.encode(drawn).mean(0))
        return self

    def hidden(self, features: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """P(the object is hidden here) for each patch, given (rows, columns) P(it is shown here)."""
        where, x = torch.from_numpy(windows(shown.shape)), torch.from_numpy(np.concatenate(features))
        visible, generator, beliefs = torch.tensor(shown).flatten(), make_generator(0, _CPU), []
        voters = torch.full_like(visible, _DISSENT)
        voters.index_add_(0, where.flatten(), visible.repeat_interleave(_WINDOW))
        seen = self.machine_.average(len(x))[:, :_WINDOW]
        for _ in range(self.n_sweeps):
            votes = self.machine_.respond(torch.cat([seen, x], 1), generator)[:, :_WINDOW].sigmoid()
            ayes = torch.zeros_like(visible).index_add_(
                0, where.flatten(), (votes * visible[:, None]).flatten()
            )
            prior = (ayes / voters).clamp_max(_MOST_SURE)
            # What does not show the object is either covered, or outside its shape.
            beliefs.append((1 - visible) * self.cover * prior / (1 - (1 - self.cover) * prior))
            seen = coin_flips(visible + beliefs[-1], generator).take(where)
        return torch.stack(beliefs[self.n_sweeps // 2 :]).mean(0).view(shown.shape).numpy()

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        return self.machine_.state()

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        self.machine_ = Layer.from_state(_UNITS, state, _CPU)
        return self
