"""Simulated corrections: the strokes that someone who knows the true mask might draw."""

import cv2
import numpy as np

from wrbmlib.files.classes import UNLABELLED
from wrbmlib.files.masks import occurring

_LENGTH, _WIDTH = 0.1, 0.012  # Of a stroke, at most, as shares of the photo's side.


def corrections(truth: np.ndarray, guess: np.ndarray, count: int) -> list[tuple[int, float, list[list[int]]]]:
    """The label, width and points (x, y) of a stroke in each of the thickest wrong regions.

    A stroke is straight, runs through its region's deepest point, and stays inside its true class. A region
    that is thinner than the brush is not worth one.
    """
    side, found = truth.size**0.5, []
    width = max(1, round(_WIDTH * side))
    for label in occurring(truth) - {UNLABELLED}:
        wrong = np.pad((truth == label) & (guess != label), 1).view(np.uint8)
        depth = cv2.distanceTransform(wrong, cv2.DIST_L2, 3)[1:-1, 1:-1]
        room = depth > width / 2 + 0.5
        number, regions = cv2.connectedComponents(room.view(np.uint8))
        sizes = np.bincount(regions[room].astype(int), minlength=number)
        for region in np.argsort(-sizes)[: min(count, number - 1)]:
            inside = regions == region
            deepest = np.unravel_index(np.argmax(depth * inside), depth.shape)
            found.append((int(inside.sum()), label, _longest_line(inside, np.array(deepest), _LENGTH * side)))
    return [(label, width, line) for _, label, line in sorted(found, reverse=True)[:count]]


def _longest_line(inside: np.ndarray, through: np.ndarray, length: float) -> list[list[int]]:
    angles = np.arange(16) * np.pi / 8
    steps = np.arange(int(length / 2) + 1)[:, None]
    rays = (through + np.stack([np.sin(angles), np.cos(angles)], 1)[:, None] * steps).round().astype(int)
    rays = rays.clip(0, np.subtract(inside.shape, 1))
    reach = np.cumprod(inside[rays[..., 0], rays[..., 1]], 1).sum(1) - 1
    best = int((reach[:8] + reach[8:]).argmax())
    return [rays[k, reach[k], ::-1].tolist() for k in (best, best + 8)]
