"""The masked RBM's Gibbs sampler (eqs. 3 to 5 of the 2011 paper), in log space.

Images are rows of (pixels x channels) values; the channels of a pixel are adjacent and share one mask bit.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from wrbmlib.masked.units import Joint
from wrbmlib.rbm.arrays import State
from wrbmlib.rbm.coins import coin_flips
from wrbmlib.rbm.machine import Machine
from wrbmlib.rbm.units import Units

VALUES_AT_ONCE = 2**17
"""Of the images that are sampled together; they then stay in the processor's cache."""
_CLUTTER_COLDNESS, _COVER_COLDNESS = 0.2, 0.07
"""Where annealing starts for the background RBM and for the occluder's shape."""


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
    cover: Tensor
    """The occluder's shape. It has no columns in the two-layer model."""
    occluder: Tensor
    """The occluder's appearance, likewise."""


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
    cover: a binary RBM over the occluder's shape. Its appearance is a second draw of the background RBM.
    outlier: the probability that a pixel of the background or occluder comes from a broad
        distribution instead (footnote 6).
    reward: nats added to the log probability for each pixel that shows the object.
    coldness: where annealing starts for the foreground.
    """

    foreground: Layer
    background: Layer
    cover: Layer | None = None
    outlier: float = 0.0
    reward: float = 0.0
    coldness: float = 0.07

    @property
    def joint(self) -> Joint:
        """The foreground's units."""
        assert isinstance(self.foreground.units, Joint)
        return self.foreground.units

    def start(self, x: Tensor) -> Latents:
        """The model's average object, blended with the image where its shape is usually on."""
        shape, appearance = self.joint.split(self.foreground.average(len(x)))
        front = latent_image(x, shape.square(), appearance.contiguous())
        cover, occluder = (self.cover.average(len(x)), x) if self.cover else (x[:, :0], x[:, :0])
        return Latents(torch.cat([shape, front], 1), x.clone(), cover, occluder.clone())

    def settle(self, x: Tensor, n_sweeps: int, generator: Generator, hint: Tensor | None = None) -> Latents:
        """A good place to start sampling, found by annealing.

        A layer's own draws confirm the hidden units that made them, so a cold chain keeps its first guess.
        """
        latents = self.start(x)
        for done in range(n_sweeps):
            latents, _ = self.sweep(x, latents, generator, hint, heat=1 - done / n_sweeps)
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
        self, x: Tensor, latents: Latents, generator: Generator, hint: Tensor | None = None, heat: float = 0
    ) -> tuple[Latents, Beliefs]:
        """Draw the hidden units, then the masks (eq. 4), then the latent images (eq. 5).

        hint: (rows, layers, pixels), nats to add where a pixel shows the object and, in any second layer,
            the occluder. Infinity clamps a pixel.
        heat: 0 for the exact sampler; up to 1 to soften the hidden units, as ``settle`` does.
        """
        units, cold_back = self.background.units, _CLUTTER_COLDNESS**heat
        codes, eta = self.foreground.expect(latents.foreground, generator, self.coldness**heat)
        shape_odds, eta_front = self.joint.split(eta)
        _, eta_back = self.background.expect(latents.background, generator, cold_back)
        back_likelihood, inlier = self.clutter_likelihood(x, eta_back)
        evidence = self._per_pixel(units.log_density(x, eta_front)).sub_(back_likelihood).add_(self.reward)
        if hint is not None:
            evidence += hint[:, 0]
        visible = completed = mask_posterior(shape_odds, evidence)

        shape, shows_back = draw_sources(visible, inlier, generator)
        shows_object, cover, occluder = shape, latents.cover, latents.occluder
        if self.cover:
            _, cover_odds = self.cover.expect(cover, generator, _COVER_COLDNESS**heat)
            _, eta_top = self.background.expect(occluder, generator, cold_back)
            top_likelihood, inlier = self.clutter_likelihood(x, eta_top)
            top = top_likelihood - back_likelihood + (0 if hint is None else hint[:, 1:].sum(1))
            covered = cover_posterior(cover_odds, top, shape_odds, evidence)
            prior = shape_odds.sigmoid()  # Under the occluder, the image says nothing of the shape.
            visible, completed = visible * (1 - covered), visible.lerp(prior, covered)
            bare, shows_top = draw_sources(1 - covered, inlier, generator)
            shows_object, shows_back, cover = shape * bare, shows_back * bare, 1 - bare
            shape = shape.lerp(coin_flips(prior, generator), cover)
            occluder = latent_image(x, shows_top, units.sample(eta_top, generator))

        front = latent_image(x, shows_object, units.sample(eta_front, generator))
        back = latent_image(x, shows_back, units.sample(eta_back, generator))
        return Latents(torch.cat([shape, front], 1), back, cover, occluder), Beliefs(
            visible, completed, codes
        )

    def infer(self, x: Tensor, n_sweeps: int, generator: Generator, hint: Tensor | None = None) -> Beliefs:
        """Posterior means from one chain for each row: two thirds of the sweeps settle it, the rest count."""
        n_counted = math.ceil(n_sweeps / 3)
        latents = self.settle(x, n_sweeps - n_counted, generator, hint)
        totals: list[Any] = [0, 0, 0]
        for _ in range(n_counted):
            latents, beliefs = self.sweep(x, latents, generator, hint)
            totals = [total + belief for total, belief in zip(totals, beliefs, strict=True)]
        return Beliefs(*(total / n_counted for total in totals))


def mask_posterior(prior_log_odds: Tensor, log_likelihood_ratio: Tensor) -> Tensor:
    """Eq. 4: the probability that a pixel shows the object, given the hidden units and the image.

    Divided through by its numerator, the equation is a sigmoid of these two terms; ``Layers.sweep`` has them.
    """
    return (prior_log_odds + log_likelihood_ratio).sigmoid_()


def latent_image(x: Tensor, shown: Tensor, draw: Tensor) -> Tensor:
    """Eq. 5: a layer equals the image at the pixels where it is shown, and its own draw elsewhere."""
    by_pixel = (*shown.shape, -1)
    return draw.view(by_pixel).lerp_(x.view(by_pixel), shown[..., None]).flatten(1)


def cover_posterior(cover_odds: Tensor, top_evidence: Tensor, shape_odds: Tensor, evidence: Tensor) -> Tensor:
    """Eq. 4 for the occluder, whose rival is the mixture of object and background beneath it.

    Both evidences are log likelihood ratios to the background: the occluder's and the object's.
    """
    beneath = softplus(shape_odds + evidence) - softplus(shape_odds)
    return mask_posterior(cover_odds, top_evidence - beneath)


def draw_sources(elsewhere: Tensor, inlier: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
    """Draw where a pixel comes from another layer, and where from this layer's RBM; the rest are outliers."""
    draw = torch.empty_like(elsewhere).uniform_(generator=generator)
    own = torch.addcmul(elsewhere, 1 - elsewhere, 1 - inlier).le_(draw)
    return draw.lt_(elsewhere), own
