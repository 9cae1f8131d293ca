"""Masks for other tools, with one annotation for each piece. A format is one entry of ``EXPORTS``."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wrbmlib.files.classes import BACKGROUND
from wrbmlib.files.cvat import ANNOTATIONS, cvat_text
from wrbmlib.files.pieces import pieces_of, run_lengths

Masks = Iterable[tuple[str, str, np.ndarray]]
"""Each photo's name, the stem of its files, and its mask."""


class Export(NamedTuple):
    """One file for the whole folder, its text in parts, and the kinds of ``outputs`` that go with it."""

    file: str
    text: Callable[[Masks, Sequence[str]], Iterator[str]]
    kinds: tuple[str, ...] = ()


def _numbers(classes: Sequence[str]) -> dict[str, int]:
    """The classes are counted from 0, without the background."""
    return {name: number for number, name in enumerate(name for name in classes if name != BACKGROUND)}


def _coco(masks: Masks, classes: Sequence[str]) -> Iterator[str]:
    """Pieces are run-length encoded, since COCO's polygons have no holes."""
    numbers, images, count = _numbers(classes), [], 0
    categories = [{"id": number + 1, "name": name, "supercategory": ""} for name, number in numbers.items()]
    yield f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(categories)}, "annotations": ['
    for number, (name, _, mask) in enumerate(masks, 1):
        height, width = mask.shape
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for label, left, top, pixels in pieces_of(mask, classes):
            count += 1
            runs = run_lengths(pixels.T, left * height + top, height, mask.size)
            annotation = {
                "id": count,
                "image_id": number,
                "category_id": numbers[classes[label]] + 1,
                "segmentation": {"size": [height, width], "counts": runs},
                "area": sum(runs[1::2]),
                "bbox": [left, top, *pixels.shape[::-1]],
                "iscrowd": 0,
            }
            yield f"{',' * (count > 1)}\n{json.dumps(annotation, separators=(',', ':'))}"
    yield f'], "images": {json.dumps(images)}}}\n'


def _cvat(masks: Masks, classes: Sequence[str]) -> Iterator[str]:
    return cvat_text(((f"{stem}.jpg", mask) for _, stem, mask in masks), classes)


def _yolo_names(_: Masks, classes: Sequence[str]) -> Iterator[str]:
    yield f"train: images\nval: images\nnames: {json.dumps(list(_numbers(classes)), ensure_ascii=False)}\n"


def yolo_labels(mask: np.ndarray, classes: Sequence[str]) -> bytes:
    """A line for each piece: its class, and at least three corners as shares of the width and height."""
    numbers, lines = _numbers(classes), []
    for piece in pieces_of(mask, classes):
        # Some readers round a corner to a pixel, and others cut off its fraction. A quarter suits both.
        corners = (piece.outline() + 0.25) / mask.shape[::-1]
        values = np.resize(corners, max(6, corners.size)).tolist()
        lines.append(f"{numbers[classes[piece.label]]} {' '.join(f'{value:.6f}' for value in values)}\n")
    return "".join(lines).encode()


EXPORTS = {
    "coco": Export("coco.json", _coco),
    "yolo": Export("yolo/data.yaml", _yolo_names, ("yolo labels", "yolo images")),
    "cvat": Export(f"cvat/{ANNOTATIONS}", _cvat, ("cvat images",)),
}
