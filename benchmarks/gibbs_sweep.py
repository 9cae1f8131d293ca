"""The masked RBM's Gibbs sweep beside the same equations written on ``torch.distributions``."""

import numpy as np
import torch
from common import Quality, best_time, row
from scipy import stats
from torch.distributions import Bernoulli, Beta

from wrbmlib.datasets.toys import sample_photos
from wrbmlib.masked.beta import sample_beta
from wrbmlib.masked.layers import Latents, Layers
from wrbmlib.masked.model import MaskedRBM
from wrbmlib.masked.pictures import grey, patches


def plain_sweep(layers: Layers, x: torch.Tensor, latents: Latents) -> Latents:
    """Eqs. 3 to 5 with the outlier component."""
    front, back, units = layers.foreground, layers.background, layers.background.units
    shape_odds, eta = layers.joint.split(front.decode(Bernoulli(front.encode(latents.foreground)).sample()))
    p_front = Beta(*units.shapes(eta), validate_args=False)
    eta = back.decode(Bernoulli(back.encode(latents.background)).sample())
    p_back = Beta(*units.shapes(eta), validate_args=False)
    inlier, outlier = p_back.log_prob(x) + np.log1p(-layers.outlier), torch.tensor(layers.outlier).log()
    mask = Bernoulli(logits=shape_odds + p_front.log_prob(x) - inlier.logaddexp(outlier)).sample()
    shows_back = (1 - mask) * Bernoulli(logits=inlier - outlier).sample()
    return Latents(
        torch.cat([mask, torch.where(mask > 0, x, p_front.sample())], 1),
        torch.where(shows_back > 0, x, p_back.sample()),
        latents.cover,
        latents.occluder,
    )


def distribution_test(sample) -> float:
    """The Kolmogorov-Smirnov p-value of draws with many shapes, each put through its own distribution."""
    a, b = torch.from_numpy(np.exp(np.random.default_rng(0).uniform(0, 6, (2, 100_000)))).float()
    return float(stats.kstest(stats.beta.cdf(sample(a, b).numpy(), a.numpy(), b.numpy()), "uniform").pvalue)


def compare(size: int, n_background: int) -> dict:
    pictures = [grey(photo) for photo in sample_photos("train")]
    images = patches(pictures, 1000, size, np.random.default_rng(0))
    model = MaskedRBM(
        n_background=n_background, n_iter=1, background_iter=3, guide_rounds=0, random_state=0, device="cpu"
    )
    layers = model.fit(images, backgrounds=images).layers()
    x = layers.background.units.from_data(torch.from_numpy(images[:100]).flatten(1))
    generator = torch.manual_seed(0)
    latents = layers.settle(x, 5, generator)
    ours = distribution_test(lambda a, b: sample_beta(a, b, torch.manual_seed(0)))
    peer = distribution_test(lambda a, b: Beta(a, b).sample())
    return row(
        f"Masked Gibbs sweep, 100 images of {size}x{size}",
        "torch.distributions",
        best_time(lambda: layers.sweep(x, latents, generator)),
        best_time(lambda: plain_sweep(layers, x, latents)),
        3,
        Quality("Kolmogorov-Smirnov p-value", ours, peer, 0.01),
    )


def run() -> list[dict]:
    return [compare(16, 128), compare(32, 256)]
