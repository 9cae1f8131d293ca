"""The masked RBM's Gibbs sampler (eqs. 3 to 5 of the 2011 paper), in log space.

Images are rows of (pixels x channels) values; the channels of a pixel are adjacent and share one mask bit.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from wrbmlib.base import State
from wrbmlib.models.machine import Machine
from wrbmlib.models.units import Joint, Units, coin_flips


_FRONT_COLDNESS, _BACK_COLDNESS = 0.07, 0.2
"""Where annealing starts, for the layers in front and for the background."""


@dataclass
class Layer(Machine):
    """A machine that knows ``resting``, its hidden units' means over the training images."""

    resting: Tensor

    def average(self, n_rows: int) -> Tensor:
        """Copies of the visible units' means with the hidden units at rest."""
        return self.units.mean(self.decode(self.resting[None])).repeat(n_rows, 1)

    @classmethod
    def from_state(cls, units: Units, state: State, device: torch.device, **more: Any) -> Self:
        return super().from_state(units, state, device, resting=torch.tensor(state["resting"], device=device))

    def state(self) -> State:
        return super().state() | {"resting": self.resting.cpu().numpy().copy()}

    def expect(self, v: Tensor, generator: Generator, coldness: float = 1) -> tuple[Tensor, Tensor]:
        """P(h = 1 | v), and the visible units' natural parameters given a draw of h.

        With a coldness below 1, the log odds shrink towards rest and the means stand in for the draw.
        """
        total = self.hidden_input(self.units.statistics(v))
        if coldness == 1:
            mean = total.sigmoid_()
            return mean, self.decode(coin_flips(mean, generator))
        mean = self.resting.logit(1e-3).lerp(total, coldness).sigmoid_()
        return mean, self.decode(mean)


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
    reward: nats added to the log probability for each pixel that shows the object.
    """

    foreground: Layer
    background: Layer
    occluder: Layer | None = None
    outlier: float = 0.0
    reward: float = 0.0

    @property
    def joint(self) -> Joint:
        """The foreground's units."""
        assert isinstance(self.foreground.units, Joint)
        return self.foreground.units

    def start(self, x: Tensor) -> Latents:
        """The model's average object, blended with the image where its shape is usually on."""
        shape, appearance = self.joint.split(self.foreground.average(len(x)))
        front = latent_image(x, shape.square(), appearance.contiguous())
        cover = self.occluder.average(len(x)) if self.occluder else x.new_zeros(len(x), 0)
        return Latents(torch.cat([shape, front], 1), x.clone(), cover)

    def settle(self, x: Tensor, n_sweeps: int, generator: Generator, given: Tensor | None = None) -> Latents:
        """A good place to start sampling, found by annealing.

        A layer's own draws confirm the hidden units that made them, so a cold chain keeps its first guess.
        """
        latents = self.start(x)
        for done in range(n_sweeps):
            latents, _ = self.sweep(x, latents, generator, given, heat=1 - done / n_sweeps)
        return latents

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
        self, x: Tensor, latents: Latents, generator: Generator, given: Tensor | None = None, heat: float = 0
    ) -> tuple[Latents, Beliefs]:
        """Draw the hidden units, then the masks (eq. 4), then the latent images (eq. 5).

        given: visible masks to clamp, 0 or 1 where known and -1 elsewhere.
        heat: 0 for the exact sampler; up to 1 to soften the hidden units, as ``settle`` does.
        """
        units = self.background.units
        codes, eta = self.foreground.expect(latents.foreground, generator, _FRONT_COLDNESS**heat)
        shape_odds, eta_front = self.joint.split(eta)
        _, eta_back = self.background.expect(latents.background, generator, _BACK_COLDNESS**heat)
        clutter, inlier = self.clutter_likelihood(x, eta_back)
        evidence = self._per_pixel(units.log_density(x, eta_front)).sub_(clutter)

        prior = shape_odds
        if self.occluder:
            cover_odds = self.occluder.expect(latents.occluder, generator, _FRONT_COLDNESS**heat)[1]
            prior = visible_log_odds(shape_odds, cover_odds)
        visible = mask_posterior(prior, evidence.add_(self.reward))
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
        """Posterior means from one chain for each row: two thirds of the sweeps settle it, the rest count."""
        n_counted = math.ceil(n_sweeps / 3)
        latents = self.settle(x, n_sweeps - n_counted, generator)
        totals: list[Any] = [0, 0, 0]
        for _ in range(n_counted):
            latents, beliefs = self.sweep(x, latents, generator)
            totals = [total + belief for total, belief in zip(totals, beliefs, strict=True)]
        return Beliefs(*(total / n_counted for total in totals))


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
