"""Which pixels belong to a class: the masked RBM's layers, one for each class in a photo.

The patches' probabilities are the prior of the mask. Each layer has its own appearance, a histogram of
colours that changes slowly across the photo, and eq. 4 of the 2011 paper joins the two. All this happens on
a grid of *cells*, ``FINE`` to the side of a patch.
"""

import cv2
import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from wrbmlib.default.groups import far_apart
from wrbmlib.kernels import kernel
from wrbmlib.settings import Settings, settings
from wrbmlib.wrbm.superpixels import to_lab

FINE = 5
_LEAST_PEAK = 0.1  # A class with less probability than this in every patch gets no layer.
_OFFSETS = (1, 2, 4, 7)  # Of the cells that the prior spreads to, in eight directions.
_NEIGHBOURS = np.array([(y * d, x * d) for d in _OFFSETS for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y])
_COLOURS, _COLOUR_SAMPLE = 32, 3000  # A photo's palette, and the cells that it is found from.
_BLOCK = 2 * FINE  # Cells to the side of a block, which shares one histogram.
_LEAST_PRIOR, _LEAST_LIKELIHOOD = 0.003, 0.2  # Neither alone can rule a class out.
_GRAIN, _NEAR = 0.6, 2.0  # In cells: the blur that removes noise, and the reach of ``cohesion``.


def cells_of(photo: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """The photo with one pixel for each cell of a (rows, columns) grid of patches."""
    method = cv2.INTER_AREA if grid[0] * FINE < len(photo) else cv2.INTER_LINEAR
    return cv2.resize(photo, (grid[1] * FINE, grid[0] * FINE), interpolation=method)


@settings
class PixelLayers(Settings):
    """From the probabilities of patches to those of cells.

    spreading, colour_scale: a patch's features bleed into its neighbours, so the prior is first averaged
        this many times among cells of like colour. One counts e times less for each such step in CIELAB.
    rounds: times that the layers' appearance is learnt and the mask inferred.
    reach: the distance, in patches, over which a layer's appearance changes.
    prior_weight: weight of the prior beside the appearance.
    cohesion: nats that a cell gains by agreeing with those around it. More gives fewer, rounder pieces.
    """

    spreading: NonNegativeInt = 4
    colour_scale: PositiveFloat = 3.0
    rounds: NonNegativeInt = 3
    reach: PositiveFloat = 3.0
    prior_weight: PositiveFloat = 0.75
    cohesion: NonNegativeFloat = 1.5

    def infer(self, cells: np.ndarray, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes that get a layer, and each one's probability on the grid of ``cells``.

        ``patches`` has the probabilities as (rows, columns, classes).
        """
        peaks = patches.max((0, 1))
        classes = np.flatnonzero(peaks >= min(_LEAST_PEAK, peaks.max())).astype(np.uint8)
        if len(classes) == 1:
            return classes, np.ones((1, *cells.shape[:2]), np.float32)
        lab = to_lab(cells)
        planes = np.stack([cv2.resize(patches[..., k], lab.shape[1::-1]) for k in classes])
        prior = self.prior_weight * np.log(self._spread(lab, planes) + np.float32(_LEAST_PRIOR))
        colour, mask = _palette_index(lab), _softmax(prior)
        for _ in range(self.rounds):
            evidence = _blur(self._log_likelihood(colour, mask), _GRAIN)
            mask = _softmax(prior + evidence + self.cohesion * _blur(mask, _NEAR))  # Eq. 4
        return classes, mask

    def _spread(self, lab: np.ndarray, planes: np.ndarray) -> np.ndarray:
        margins, offsets = [(0, 0), *[(max(_OFFSETS),) * 2] * 2], _NEIGHBOURS + max(_OFFSETS)
        colours = np.ascontiguousarray(lab.transpose(2, 0, 1)) / np.float32(self.colour_scale)
        weights = _minus_distances(np.pad(colours, margins, "edge"), colours, offsets)
        np.exp(weights, out=weights)
        total = weights.sum(0)
        for _ in range(self.spreading):
            planes = _weighted_sum(np.pad(planes, margins, "edge"), weights, offsets) / total
        return planes

    def _log_likelihood(self, colour: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """log P(a cell's colour | layer) / P(that colour), from the cells around it that show each layer."""
        y, x = (np.arange(size) // _BLOCK for size in colour.shape)
        shape = y[-1] + 1, x[-1] + 1, _COLOURS
        index = np.ravel_multi_index((y[:, None], x, colour), shape)
        counts = [np.bincount(index.ravel(), layer.ravel(), np.prod(shape)).reshape(shape) for layer in mask]
        near = _blur(np.array(counts, np.float32), self.reach * FINE / _BLOCK) + np.float32(1e-9)
        every = near.sum(0)
        ratio = near / near.sum(3, keepdims=True) * (every.sum(2, keepdims=True) / every)
        return np.log(ratio + np.float32(_LEAST_LIKELIHOOD)).reshape(len(mask), -1).take(index, 1)


def _softmax(planes: np.ndarray) -> np.ndarray:
    return torch.from_numpy(planes).softmax(0).numpy()


def _blur(planes: np.ndarray, spread: float) -> np.ndarray:
    return np.stack([cv2.GaussianBlur(plane, (0, 0), spread) for plane in planes])


def _palette_index(lab: np.ndarray) -> np.ndarray:
    """Each cell's colour in the photo's own palette, which is as fine in a faint photo as in a vivid one."""
    colours = cv2.GaussianBlur(lab, (0, 0), _GRAIN).reshape(-1, 3) - lab[0, 0]
    some = colours[np.random.default_rng(0).integers(len(colours), size=_COLOUR_SAMPLE)]
    palette = some[far_apart(some, _COLOURS)]
    return (colours @ palette.T - np.square(palette).sum(1) / 2).argmax(1).reshape(lab.shape[:2])


@kernel(fastmath=True)
def _minus_distances(padded: np.ndarray, colours: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """From each cell's colour to each neighbour's. They are bounded, so that some weight is always left."""
    _, height, width = colours.shape
    distances = np.zeros((len(offsets), height, width), np.float32)
    for n in range(len(offsets)):
        for y in range(height):
            out = distances[n, y]
            for k in range(3):
                own, other = colours[k, y], padded[k, y + offsets[n, 0], offsets[n, 1] :]
                for x in range(width):
                    out[x] += (other[x] - own[x]) * (other[x] - own[x])
            for x in range(width):
                out[x] = -min(np.sqrt(out[x]), np.float32(20))
    return distances


@kernel(fastmath=True)
def _weighted_sum(padded: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    _, height, width = weights.shape
    total = np.zeros((len(padded), height, width), np.float32)
    for y in range(height):
        for n in range(len(offsets)):
            for k in range(len(padded)):
                out, weight, source = (
                    total[k, y],
                    weights[n, y],
                    padded[k, y + offsets[n, 0], offsets[n, 1] :],
                )
                for x in range(width):
                    out[x] += weight[x] * source[x]
    return total
