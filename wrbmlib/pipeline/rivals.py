"""Rivals that several notebooks share."""

import numpy as np
import torch

from wrbmlib.masked.guide import Guide
from wrbmlib.masked.training import OBJECTS


def guide_alone(
    train: np.ndarray, test: np.ndarray, clutter: np.ndarray, rounds: int, seed: int
) -> np.ndarray:
    """Masks of the grey ``test`` images by the masked RBM's guide, with no RBM. It starts from a disc."""
    x, behind, new = (torch.tensor(images).float().flatten(1) for images in (train, clutter, test))
    generator, line = torch.Generator().manual_seed(seed), torch.linspace(-1, 1, train.shape[1])
    guide = Guide((1, *train.shape[1:]), False, x.device).reset(generator)
    disc = (line[:, None] ** 2 + line**2 < 0.5).flatten()
    for turn in range(rounds):
        some = x[torch.randperm(len(x), generator=generator)[:OBJECTS]]
        masks = guide.scores(some).argmax(1) if turn else disc.expand_as(some)
        guide.learn(some, masks.float(), torch.zeros(len(some), dtype=torch.bool), behind, generator)
    return guide.scores(new).argmax(1).bool().view(test.shape).numpy()
