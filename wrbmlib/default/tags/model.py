"""The default preset's model: a WRBM whose label blocks compete. docs/default.md explains each term."""

import math
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from tqdm import trange

from wrbmlib.default.groups import Groups, affinity
from wrbmlib.default.tags.machine import GatedMachine
from wrbmlib.rbm.arrays import State, as_rows, make_generator, pick_device
from wrbmlib.rbm.learner import Learner, annealed
from wrbmlib.rbm.units import Gaussian
from wrbmlib.settings import Fraction, Seed, Settings, settings

_FIRST_WEIGHTS = 0.03  # Their spread: enough to set a block's hidden units apart.
_SURENESS = 4  # A tag claims with its belief to this power: a doubtful one may be used, but claims little.
_CLAIM_SHARPNESS = 3.4  # A tag's claim is spread over regions in proportion to P(tag | region) to this power.


@settings
class GatedWRBM(Settings):
    """One block of hidden units for each label, of which exactly one is on (see ``GatedMachine``).

    hidden_units: units behind each block's gate. With none and ``generative=0`` it is a linear classifier.
    generative: weight of the likelihood (CD) beside the tag loss.
    temperature: labels are a softmax of the blocks' negative free energies divided by this.
    claim: weight of the demand that each tag claims a region. More finds small objects, and overpaints them.
    rare_boost: a tag's part in the loss is weighted by (its share of photos) ** -rare_boost.
    trust: how far the model's own opinion counts, beside the hints, in the labels that it learns from.
    peak_margin: against the background, a region must reach this share of its photo's best score.
    smoothing: sharpness of the affinity along which those labels are shared; lower shares them further.
    centring: the share of a photo's mean feature that is taken from its regions. It keeps a
        label from being learnt from the scene around it.
    n_iter: passes over the photos; there are at least ``min_updates`` updates however few they are.
    """

    hidden_units: NonNegativeInt = 2
    generative: NonNegativeFloat = 0.03
    temperature: PositiveFloat = 8.0
    claim: NonNegativeFloat = 0.5
    rare_boost: Fraction = 0.3
    trust: NonNegativeFloat = 2.0
    peak_margin: Fraction = 0.25
    smoothing: PositiveFloat = 9.0
    centring: Fraction = 0.3
    learning_rate: PositiveFloat = 0.04
    weight_decay: NonNegativeFloat = 0.15
    batch_size: PositiveInt = 32
    n_iter: PositiveFloat = 6.0
    min_updates: NonNegativeInt = 300
    random_state: Seed = 0
    device: str | None = None

    def fit(self, groups: Groups, hints: np.ndarray, tags: np.ndarray, background: bool) -> Self:
        """Learn from the stacked groups of tagged photos, whose features have a variance of about 1.

        hints: (photos, groups, labels), the log prior of each label before the tags are applied.
        tags: (photos, labels), the belief from 0 to 1 that the label is in the photo.
        background: whether label 0 is the background of every photo.
        """
        self.check_settings()
        device = pick_device(self.device)
        generator = make_generator(self.random_state, device)
        tensor = partial(torch.as_tensor, dtype=torch.float32, device=device)
        groups, priors, beliefs = Groups(*map(tensor, groups)), tensor(hints), tensor(tags)
        n_photos, n_labels = tags.shape
        means = (groups.area[:, None] @ groups.features)[:, 0]
        self.machine_ = machine = GatedMachine.initial(
            Gaussian(),
            means,
            n_labels * (1 + self.hidden_units),
            generator,
            _FIRST_WEIGHTS,
            n_blocks=n_labels,
        )
        learner = Learner(
            machine, generator, self.learning_rate, weight_decay=self.weight_decay, generative=self.generative
        )
        importance = self.importance(beliefs, background)
        updates = max(self.min_updates, math.ceil(self.n_iter * n_photos / self.batch_size))
        for update in trange(updates, desc="Training", leave=False, delay=1):
            learner.learning_rate = annealed(self.learning_rate, update, updates)
            rows = torch.randint(n_photos, (self.batch_size,), generator=generator, device=device)
            batch = Groups(*(part[rows] for part in groups))
            v = (batch.features - self.centring * means[rows, None]).flatten(0, 1)
            # The model's opinion counts for nothing at first, which keeps early accidents from growing.
            trust = self.trust * min(1, 2 * update / updates)
            targets = partial(self.targets, batch, priors[rows], beliefs[rows], importance, trust, background)
            learner.step(v, partial(self.penalty, targets))
            if update % 50 == 49:
                learner.check()
        learner.check()
        return self

    def importance(self, tags: Tensor, background: bool) -> Tensor:
        """Each label's weight in the loss (row 0) and in its claim to a region (row 1)."""
        frequency = tags.mean(0).clamp_min(1 / len(tags))
        boost = frequency**-self.rare_boost
        claims = boost / (boost @ frequency)
        if background:  # Tags are weighed against each other, not against the background.
            return torch.stack([torch.cat([boost[:1], boost[1:] / boost[1:].mean()]), self.claim * claims])
        return torch.stack([claims * frequency.sum(), self.claim * claims])

    def targets(
        self,
        batch: Groups,
        hints: Tensor,
        tags: Tensor,
        importance: Tensor,
        trust: float,
        background: bool,
        log_p: Tensor,
    ) -> Tensor:
        """The weight with which each region is taught each label, given the model's log P(label | region)."""
        log_p = log_p.view_as(hints)
        weight = batch.weight[..., None]
        log_weight, opinion = weight.clamp_min(1e-30).log(), log_p
        if background:
            opinion = log_p - log_p[..., :1]
            opinion = opinion - self.peak_margin * opinion.amax(1, keepdim=True).clamp_min(0)
        labels = (trust * opinion + hints + tags[:, None].log()).softmax(2)
        labels = affinity(batch.features, self.smoothing, log_weight.mT) @ labels
        claimed = (_CLAIM_SHARPNESS * log_p + log_weight).softmax(1) * (tags**_SURENESS * importance[1])[
            :, None
        ]
        return (labels * weight * importance[0] + claimed).flatten(0, 1) * weight.shape[1]

    def penalty(self, targets: Any, total: Tensor, h: Tensor) -> Tensor:
        """The gradient, by the total input, of temperature x cross-entropy with ``targets(log P)``."""
        log_p = self._log_proba(total)
        wanted = targets(log_p)
        return self.machine_.spread(total, log_p.exp() * wanted.sum(1, keepdim=True) - wanted)

    def _log_proba(self, total: Tensor) -> Tensor:
        return (self.machine_.block_scores(total) / self.temperature).log_softmax(1)

    def predict_log_proba(self, X: Any) -> Tensor:
        """log P(label | row) for the patches of one photo."""
        weights = self.machine_.weights
        v = as_rows(X, weights.device, weights.shape[1])
        return self._log_proba(self.machine_.hidden_input(v - self.centring * v.mean(0)))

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
