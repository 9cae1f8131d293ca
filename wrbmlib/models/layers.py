"""The masked RBM's Gibbs sampler (eqs. 3 to 5 of the 2011 paper), in log space.

Images are rows of (pixels x channels) values; the channels of a pixel are adjacent and share one mask bit.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from wrbmlib.models.machine import Machine
from wrbmlib.models.units import Joint, coin_flips


class Latents(NamedTuple):
    """The sampler's state, a row for each image."""

    foreground: Tensor
    """The object's whole shape m, then its appearance vF."""
    background: Tensor
    """vB."""
    occluder: Tensor
    """Where clutter lies in front of the object; it has no columns in the two-layer model."""


class Beliefs(NamedTuple):
    """Probabilities given the other variables. Their means over sweeps estimate the posterior."""

    visible: Tensor
    """The pixel shows the object."""
    completed: Tensor
    """The pixel belongs to the object's shape, hidden or not."""
    codes: Tensor
    """The foreground's hidden units are on."""


@dataclass
class Layers:
    """The model of eq. 1: an object in front of a background, and optionally an occluder in front of both.

    foreground: an RBM with ``Joint`` units.
    occluder: a binary RBM over the occluder's shape. Where it is on, the object is hidden by clutter,
        which the background RBM explains wherever it lies.
    outlier: the probability that a clutter pixel comes from a broad distribution instead (footnote 6).
    """

    foreground: Machine
    background: Machine
    occluder: Machine | None = None
    outlier: float = 0.0

    @property
    def joint(self) -> Joint:
        """The foreground's units."""
        assert isinstance(self.foreground.units, Joint)
        return self.foreground.units

    def start(self, x: Tensor) -> Latents:
        """Both latent images equal the observed one, and the shape is undecided."""
        undecided = x.new_full((len(x), self.joint.n_pixels), 0.5)
        occluder = x.new_zeros(len(x), self.joint.n_pixels if self.occluder else 0)
        return Latents(torch.cat([undecided, x], 1), x.clone(), occluder)

    def _per_pixel(self, log_density: Tensor) -> Tensor:
        if log_density.shape[1] == self.joint.n_pixels:
            return log_density
        return log_density.unflatten(1, (self.joint.n_pixels, -1)).sum(-1)

    def clutter_likelihood(self, x: Tensor, eta: Tensor) -> tuple[Tensor, Tensor]:
        """log pBG(x_i | hB) with the outlier component, and the probability of not being an outlier."""
        units = self.background.units
        inlier = self._per_pixel(units.log_density(x, eta))
        if not self.outlier:
            return inlier, torch.ones_like(inlier)
        broad = self._per_pixel(units.log_broad(x)).add_(math.log(self.outlier))
        odds = inlier.sub_(broad).add_(math.log1p(-self.outlier)).clamp_(min=-30)
        return softplus(odds).add_(broad), odds.sigmoid_()

    def sweep(
        self, x: Tensor, latents: Latents, generator: Generator, given: Tensor | None = None
    ) -> tuple[Latents, Beliefs]:
        """Draw the hidden units, then the masks (eq. 4), then the latent images (eq. 5).

        given: visible masks to clamp, 0 or 1 where known and -1 elsewhere.
        """
        units = self.background.units
        codes = self.foreground.encode(latents.foreground)
        shape_odds, eta_front = self.joint.split(self.foreground.decode(coin_flips(codes, generator)))
        eta_back = self.background.respond(latents.background, generator)
        clutter, inlier = self.clutter_likelihood(x, eta_back)
        evidence = self._per_pixel(units.log_density(x, eta_front)).sub_(clutter)

        prior = shape_odds
        if self.occluder:
            cover_odds = self.occluder.respond(latents.occluder, generator)
            prior = visible_log_odds(shape_odds, cover_odds)
        visible = mask_posterior(prior, evidence)
        if given is not None:
            visible = torch.where(given < 0, visible, given)

        # One uniform draw picks each pixel's source: object, outlier or background RBM, in that order.
        draw = torch.empty_like(visible).uniform_(generator=generator)
        not_background = torch.addcmul(visible, 1 - visible, 1 - inlier)
        shows_background = draw.clone().ge_(not_background)
        shows_object = draw.lt_(visible)

        shape, completed, cover = shows_object, visible, latents.occluder
        if self.occluder:
            hidden = hidden_posterior(shape_odds, cover_odds)
            completed = torch.addcmul(visible, 1 - visible, hidden)
            shape = torch.maximum(shows_object, coin_flips(hidden, generator))
            cover = torch.lerp(coin_flips(cover_odds.sigmoid(), generator), 1 - shows_object, shape)

        front = latent_image(x, shows_object, units.sample(eta_front, generator))
        back = latent_image(x, shows_background, units.sample(eta_back, generator))
        return Latents(torch.cat([shape, front], 1), back, cover), Beliefs(visible, completed, codes)

    def infer(self, x: Tensor, n_sweeps: int, generator: Generator) -> Beliefs:
        """Posterior means from one chain for each row; the first third of the sweeps is discarded."""
        latents = self.start(x)
        for _ in range(n_sweeps // 3 + 1):
            latents, beliefs = self.sweep(x, latents, generator)
        means = Beliefs(*(belief.clone() for belief in beliefs))
        for count in range(2, n_sweeps - n_sweeps // 3 + 1):
            latents, beliefs = self.sweep(x, latents, generator)
            for mean, belief in zip(means, beliefs, strict=True):
                mean.lerp_(belief, 1 / count)
        return means


def mask_posterior(prior_log_odds: Tensor, log_likelihood_ratio: Tensor) -> Tensor:
    """Eq. 4: the probability that a pixel shows the object, given the hidden units and the image."""
    return (prior_log_odds + log_likelihood_ratio).sigmoid_()


def latent_image(x: Tensor, shown: Tensor, draw: Tensor) -> Tensor:
    """Eq. 5: a layer equals the image at the pixels where it is shown, and its own draw elsewhere."""
    by_pixel = (*shown.shape, -1)
    return draw.view(by_pixel).lerp_(x.view(by_pixel), shown[..., None]).flatten(1)


def visible_log_odds(shape_odds: Tensor, cover_odds: Tensor) -> Tensor:
    """The prior log odds that the shape is on and the occluder off."""
    return shape_odds - softplus(cover_odds + softplus(shape_odds))


def hidden_posterior(shape_odds: Tensor, cover_odds: Tensor) -> Tensor:
    """The probability that the shape is on at a pixel that does not show the object."""
    return torch.sigmoid(shape_odds - softplus(-cover_odds))
