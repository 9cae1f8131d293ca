"""Learning the foreground with stored latents (section 2 of the 2011 paper)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from wrbmlib.masked.layers import Latents
from wrbmlib.rbm.arrays import State, nest, unnest
from wrbmlib.rbm.learner import Learner, annealed, batches

if TYPE_CHECKING:
    from wrbmlib.masked.model import MaskedRBM

_AREA_PRICE = 8
"""Nats a foreground pixel, per unit of area beyond ``max_area``: enough to outweigh a learnt background."""


@dataclass
class Training:
    """A run of joint training: every image keeps its latents from one epoch to the next."""

    model: "MaskedRBM"
    learner: Learner
    latents: Latents
    epoch: int = 0

    def run_epoch(self, x: Tensor, given: Tensor | None) -> None:
        """For each batch, one Gibbs sweep of its latents and one update of the foreground."""
        model, learner, layers = self.model, self.learner, self.model.layers()
        learner.persistent = self.epoch >= model.persistent_from * model.n_iter
        rate = model.persistent_rate if learner.persistent else model.learning_rate
        learner.learning_rate = annealed(rate, self.epoch, model.n_iter)
        reward = annealed(model.reward, self.epoch + 1, model.n_iter)
        if self.epoch < model.outlier_from * model.n_iter:
            layers.outlier = 0
        restart = model.restart_sweeps and self.epoch and self.epoch % model.restart_every == 0
        resting = torch.zeros_like(layers.foreground.resting)
        for rows in batches(len(x), model.batch_size, learner.generator):
            images, clamped = x.index_select(0, rows), None if given is None else given[rows]
            before = Latents(*(kept.index_select(0, rows) for kept in self.latents))
            area = float(layers.joint.split(before.foreground)[0].mean())
            layers.reward = reward - _AREA_PRICE * max(0, area - model.max_area)
            if restart:
                before = layers.settle(images, model.restart_sweeps, learner.generator, clamped)
            after, beliefs = layers.sweep(images, before, learner.generator, clamped)
            resting += beliefs.codes.sum(0) / len(x)
            for kept, new in zip(self.latents, after, strict=True):
                kept.index_copy_(0, rows, new)
            learner.step(after.foreground)
        learner.check()
        layers.foreground.resting = resting
        self.epoch += 1

    def shapes(self) -> np.ndarray:
        """The training images' current masks m, of shape (n, height, width)."""
        shape, _ = self.model.layers().joint.split(self.latents.foreground)
        return shape.cpu().numpy().reshape(-1, *self.model.image_shape_[:2]).copy()

    def state(self) -> State:
        """A checkpoint, for ``MaskedRBM.epochs``."""
        latents = {name: kept.cpu().numpy().copy() for name, kept in self.latents._asdict().items()}
        position = {"epoch": np.array([self.epoch]), "generator": self.learner.generator.get_state().numpy()}
        return self.model.get_state() | nest(latents=latents, learner=self.learner.state()) | position

    def restore(self, state: State) -> None:
        """Take the latents, the optimiser and the random stream from a checkpoint."""
        for name, kept in self.latents._asdict().items():
            kept.copy_(torch.tensor(state[f"latents.{name}"]))
        self.learner.restore(unnest(state, "learner"))
        self.learner.generator.set_state(torch.tensor(state["generator"]))
        self.epoch = int(state["epoch"][0])
