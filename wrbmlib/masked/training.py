"""Learning the foreground with stored latents (section 2 of the 2011 paper)."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from wrbmlib.errors import log
from wrbmlib.masked.guide import COVER
from wrbmlib.masked.layers import VALUES_AT_ONCE, Latents
from wrbmlib.progress import progress
from wrbmlib.rbm.arrays import State, as_array, nest, unnest
from wrbmlib.rbm.learner import Learner, annealed, batches

if TYPE_CHECKING:
    from wrbmlib.masked.model import MaskedRBM

_AREA_PRICE = 8
"""Nats a foreground pixel, per unit of area out of bounds: enough to outweigh a learnt background."""
OBJECTS, _SWEEPS = 1200, 9  # Each round of the guide cuts out so many objects, by so many sweeps.


@dataclass
class Training:
    """A run of joint training: every image keeps its latents from one epoch to the next."""

    model: MaskedRBM
    learner: Learner
    latents: Latents
    x: Tensor
    given: Tensor
    """Visible masks: 0 or 1 where known, and -1 elsewhere."""
    epoch: int = 0

    def __post_init__(self) -> None:
        self.hint = self.model.hint(self.x, self.given)

    def run_epoch(self) -> None:
        """For each batch, one Gibbs sweep of its latents and one update of the foreground."""
        model, learner, layers, x = self.model, self.learner, self.model.layers(), self.x
        learner.persistent = self.epoch >= model.persistent_from * model.n_iter
        rate = model.persistent_rate if learner.persistent else model.learning_rate
        learner.learning_rate = annealed(rate, self.epoch, model.n_iter)
        reward = annealed(model.reward, self.epoch + 1, model.n_iter)
        least, most = self._areas(0 if model.guide_ else 1)
        if self.epoch < model.outlier_from * model.n_iter:
            layers.outlier = 0
        restart = model.restart_sweeps and self.epoch and self.epoch % model.restart_every == 0
        resting = torch.zeros_like(layers.foreground.resting)
        for rows in batches(len(x), model.batch_size, learner.generator):
            images, hint = x.index_select(0, rows), self.hint.index_select(0, rows)
            before = Latents(*(kept.index_select(0, rows) for kept in self.latents))
            area = float(layers.joint.split(before.foreground)[0].mean())
            layers.reward = reward + _AREA_PRICE * (max(0, least - area) - max(0, area - most))
            if restart:
                before = layers.settle(images, model.restart_sweeps, learner.generator, hint)
            after, beliefs = layers.sweep(images, before, learner.generator, hint)
            resting += beliefs.codes.sum(0) / len(x)
            for kept, new in zip(self.latents, after, strict=True):
                kept.index_copy_(0, rows, new)
            learner.step(after.foreground)
        learner.check()
        layers.foreground.resting = resting
        self.epoch += 1
        if self.epoch == math.ceil(model.guide_from * model.n_iter):
            self.teach_guide()

    @torch.inference_mode(False)
    def teach_guide(self) -> None:
        """In each round the layers and the guide cut out some objects, and the guide learns from those."""
        model, generator = self.model, self.learner.generator
        if not model.guide_rounds:
            return
        if model.clutter_ is None:
            log.warning(
                "This background holds no pictures, so masks will be rough. Learn it anew from photos."
            )
            return
        clutter = model.background_.units.from_data(self.x.new_tensor(model.clutter_))
        guide = model.new_guide().reset(generator)
        rounds = model.guide_rounds * (1 + guide.occlusion)
        for turn in progress(range(rounds), "Guide", wanted=bool(model.verbose)):
            rows = batches(len(self.x), OBJECTS, generator)[0]
            masks = self._cut_out(rows, *self._areas(max(0, 1 - 2 * turn / rounds)))
            if turn and guide.occlusion:  # A real occluder is cut out along with its object.
                masks[(guide.scores(self.x[rows]).argmax(1) == COVER) & (masks == 0)] = COVER
            guide.learn(self.x[rows], masks, self.given[rows, 0] >= 0, clutter, generator)
            model.guide_ = guide
        self.hint = model.hint(self.x, self.given)
        if guide.occlusion:
            model.shapes_ = model.new_shapes().fit(guide.shapes(self.x))

    def _areas(self, strictness: float) -> tuple[float, float]:
        """Bounds on the masks' mean area: ``first_area`` at a strictness of 1, and only ``max_area`` at 0."""
        least, most = np.multiply(strictness, self.model.first_area) + (0, 1 - strictness)
        return min(least, self.model.max_area), min(most, self.model.max_area)

    def _cut_out(self, rows: Tensor, least: float, most: float) -> Tensor:
        """These images' visible masks. The threshold moves if their mean area would be out of bounds."""
        layers, parts = self.model.layers(), []
        for own in rows.split(math.ceil(VALUES_AT_ONCE / self.x.shape[1])):
            hint = self.model.hint(self.x[own], self.given[own])
            parts.append(layers.infer(self.x[own], _SWEEPS, self.learner.generator, hint).visible)
        p = torch.cat(parts)
        low, high = np.quantile(as_array(p), [1 - most, 1 - least])
        threshold = np.clip(0.5, low if most < 1 else 0, high if least else 1)
        return ((p > threshold) | (p == 1)).float()  # What is certain, as a given mask is, always counts.

    def shapes(self) -> np.ndarray:
        """The training images' current masks m, of shape (n, height, width)."""
        shape, _ = self.model.layers().joint.split(self.latents.foreground)
        return shape.cpu().numpy().reshape(-1, *self.model.image_shape_[:2]).copy()

    def state(self) -> State:
        """A checkpoint, for ``MaskedRBM.epochs``."""
        latents = {name: kept.cpu().numpy().copy() for name, kept in self.latents._asdict().items()}
        position = {"epoch": np.array([self.epoch]), "generator": self.learner.generator.get_state().numpy()}
        parts = nest(background=self.model.get_background(), latents=latents, learner=self.learner.state())
        return self.model.get_state() | parts | position

    def restore(self, state: State) -> None:
        """Take the latents, the optimiser and the random stream from a checkpoint."""
        for name, kept in self.latents._asdict().items():
            kept.copy_(torch.tensor(state[f"latents.{name}"]))
        self.learner.restore(unnest(state, "learner"))
        self.learner.generator.set_state(torch.tensor(state["generator"]))
        self.epoch = int(state["epoch"][0])
