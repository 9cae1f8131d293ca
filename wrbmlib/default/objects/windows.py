"""The masked RBM's layers at every patch of a photo, so that the object may lie anywhere.

The foreground RBM is shared by all patches that show the object. Its visible units are the patch's
features and the shape in a window around it, so each part of an object says where the rest should be.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from wrbmlib.default.objects.anchors import with_intercept
from wrbmlib.masked.layers import Layer, mask_posterior
from wrbmlib.rbm.machine import Machine
from wrbmlib.rbm.units import coin_flips

OFFSETS = [(y * d, x * d) for d in (1, 2, 3, 5, 8) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]
WINDOW = len(OFFSETS)
_HIDDEN_SCALE = 0.3  # The hidden units' terms are larger than the features; this evens out the ridge.
_DISSENT = 1.0  # Votes for the background that every patch starts with.
_LEAST_PRIOR = 0.02  # Votes never overrule a patch's own evidence outright.


@lru_cache(maxsize=64)
def windows(grid: tuple[int, ...], device: torch.device) -> Tensor:
    """(patches, WINDOW): the patches in each patch's window. The photo's edge is repeated beyond it."""
    dy, dx = torch.tensor(OFFSETS, device=device).T
    y, x = (torch.arange(size, device=device)[:, None] for size in grid)
    return ((y + dy).clamp(0, grid[0] - 1)[:, None] * grid[1] + (x + dx).clamp(0, grid[1] - 1)).flatten(0, 1)


@dataclass
class WindowLayers:
    """An object in front of a background, and optionally an occluder in front of both.

    foreground: an RBM with ``Joint`` units, a window of the shape and then one patch's features.
    shape_weight: weight of the shape's log odds beside the evidence of a patch's own features.
    cover: the prior probability of the occluder at a patch, 0 for two layers. It looks like background.
    """

    foreground: Layer
    background: Machine
    shape_weight: float
    cover: float = 0.0

    def appearance_input(self, x: Tensor) -> Tensor:
        """The foreground's hidden units' total input from features alone."""
        return torch.addmm(self.foreground.hidden_bias, x, self.foreground.weights[:, WINDOW:].T)

    def average_shape(self) -> Tensor:
        """The window around an average patch of the object."""
        return self.foreground.average(1)[:, :WINDOW]

    def energy_terms(self, x: Tensor) -> Tensor:
        """The terms whose weighted sum is the background's free energy less the foreground's, by patch."""
        front = self.appearance_input(x) + self.average_shape() @ self.foreground.weights[:, :WINDOW].T
        hidden = torch.cat([front, self.background.hidden_input(x)], 1)
        return with_intercept(torch.cat([x, softplus(hidden).mul_(_HIDDEN_SCALE)], 1))

    def infer(
        self, x: Tensor, evidence: Tensor, n_sweeps: int, generator: Generator
    ) -> tuple[Tensor, Tensor]:
        """P(visible) and P(completed shape) of each patch, from the later half of a Gibbs chain.

        x: (patches, width).
        evidence: (rows, columns), the log likelihood ratio of object to background.
        """
        where, evidence = windows(evidence.shape, x.device), evidence.flatten()
        from_features = self.appearance_input(x)
        weights, bias = self.foreground.weights[:, :WINDOW], self.foreground.visible_bias[:WINDOW]
        visible, seen = evidence.sigmoid(), self.average_shape()
        beliefs = []
        for _ in range(n_sweeps):
            h = coin_flips((from_features + seen @ weights.T).sigmoid_(), generator)
            votes = torch.addmm(bias, h, weights).sigmoid_().mul_(visible[:, None])
            ayes = torch.zeros_like(visible).index_add_(0, where.flatten(), votes.flatten())
            voters = torch.full_like(visible, _DISSENT)
            voters.index_add_(0, where.flatten(), visible.repeat_interleave(WINDOW))
            prior = (ayes / voters).clamp_(_LEAST_PRIOR, 1 - _LEAST_PRIOR)
            visible = completed = mask_posterior(self.shape_weight * prior.logit(), evidence)
            if self.cover:  # What does not show the object is either covered, or outside its shape.
                completed = visible + (1 - visible) * self.cover * prior / (1 - (1 - self.cover) * prior)
            seen = coin_flips(completed, generator).take(where)
            beliefs.append(torch.stack([visible, completed]))
        visible, completed = torch.stack(beliefs[n_sweeps // 2 :]).mean(0)
        return visible, completed
