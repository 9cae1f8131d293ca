"""The connected pieces of a mask, as runs and as outlines. Pixels that touch at a corner are connected."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.masks import occurring


class Piece(NamedTuple):
    """One piece of a class: its box's corner in the photo, and which pixels of that box it has."""

    label: int
    left: int
    top: int
    pixels: np.ndarray

    def outline(self) -> np.ndarray:
        """(corners, 2): x and y of the centres of its edge pixels. A slit of no width leads to each hole."""
        rings, nesting = cv2.findContours(self.pixels.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
        paths = [list(map(tuple, ring[:, 0].tolist())) for ring in rings]
        waiting = paths.pop(int(nesting[0, :, 3].argmin()))[::-1]
        holes: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
        edge = set(waiting)
        for path in sorted(paths, key=min):  # From its leftmost pixel, go left to an edge that is joined.
            start, (x, y) = path.index(min(path)), min(path)
            while (x, y) not in edge:
                x -= 1
            holes.setdefault((x, y), []).extend([*path[start:], *path[: start + 1], (x, y)])
            edge.update(path)
        corners = []
        while waiting:
            corners.append(waiting.pop())
            waiting += holes.pop(corners[-1], [])[::-1]
        points = np.array(corners)
        turns = (2 * points != np.roll(points, 1, 0) + np.roll(points, -1, 0)).any(1)
        return (points[turns] if turns.any() else points) + (self.left, self.top)


def pieces_of(mask: np.ndarray, classes: Sequence[str]) -> Iterator[Piece]:
    """Every piece, but for those of the background."""
    for label in sorted(occurring(mask) - {UNLABELLED}):
        if classes[label] != BACKGROUND:
            _, numbers, boxes, _ = cv2.connectedComponentsWithStats((mask == label).view(np.uint8))
            for number, (x, y, width, height, _) in enumerate(boxes[1:].tolist(), 1):
                yield Piece(label, x, y, numbers[y : y + height, x : x + width] == number)


def count_pieces(mask: np.ndarray, label: int) -> int:
    """How many pieces a class has."""
    return cv2.connectedComponents((mask == label).view(np.uint8))[0] - 1


def run_lengths(pixels: np.ndarray, start: int, stride: int, total: int) -> list[int]:
    """Of the gaps and runs in turn, if the rows of ``pixels`` lie ``stride`` apart in a line of ``total``."""
    row, column = np.nonzero(np.diff(pixels, axis=1, prepend=False, append=False))
    places, times = np.unique(start + row * stride + column, return_counts=True)
    changes = places[(times == 1) & (places < total)]  # A run may go on in the next row.
    return np.diff(changes, prepend=0, append=total).tolist()
