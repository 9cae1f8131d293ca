"""What a result folder holds about one photo: its files, and the measurements in its record."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from wrbmlib.files.classes import UNLABELLED
from wrbmlib.files.exports import yolo_labels
from wrbmlib.files.masks import mask_image, palette
from wrbmlib.files.pieces import count_pieces

PATHS = {
    "masks": "masks/{}.png",
    "overlays": "overlays/{}.png.jpg",
    "previews": "previews/{}.jpg",
    "mask previews": "previews/{}.png",
    "completed": "completed/{}.png",
    "cutouts": "cutouts/{}.png",
    "yolo labels": "yolo/labels/{}.txt",
    "yolo images": "yolo/images/{}.jpg",
    "cvat images": "cvat/images/{}.jpg",
}
"""By kind of file."""
ALWAYS = ("masks", "overlays", "previews", "mask previews")
FROM_THE_MASK = ("mask previews", "yolo labels")

_OVERLAY_SIDE, _PREVIEW_SIDE = 480, 1280
_EDGE = 1500  # A cut-out's edge is blurred by a pixel, or by the photo's length over this.


class Labelled(NamedTuple):
    """What a model says about a photo. docs/default.md defines the doubt and the strangeness, from 0 to 1."""

    mask: np.ndarray
    doubt: float
    strangeness: float = 0.0
    completed: np.ndarray | None = None


def measure(mask: np.ndarray) -> dict[str, Any]:
    """The classes that occur, and each one's share of the area and number of pieces."""
    counts = Image.fromarray(mask).histogram()[:UNLABELLED]
    classes = np.flatnonzero(counts).tolist()
    areas = [counts[k] / mask.size for k in classes]
    return {"classes": classes, "areas": areas, "pieces": [count_pieces(mask, k) for k in classes]}


def shrunk(picture: np.ndarray, side: int) -> np.ndarray:
    """A photo or a mask, at most so long."""
    if (scale := side / max(picture.shape[:2])) >= 1:
        return picture
    size = [max(1, round(length * scale)) for length in picture.shape[1::-1]]
    method = cv2.INTER_NEAREST_EXACT if picture.ndim == 2 else cv2.INTER_AREA
    return cv2.resize(picture, size, interpolation=method)


def overlay(photo: np.ndarray, mask: np.ndarray, classes: Sequence[str]) -> Image.Image:
    """The photo, tinted by its mask."""
    return Image.fromarray(cv2.addWeighted(photo, 0.5, palette(classes).take(mask, 0), 0.5, 0))


def encoded(image: Image.Image, form: str = "PNG", **options: Any) -> bytes:
    """A picture's file."""
    image.save(file := io.BytesIO(), form, compress_level=3, **options)
    return file.getvalue()


def render(kinds: Iterable[str], photo: Any, found: Labelled, classes: Sequence[str]) -> dict[str, bytes]:
    """The content of each kind of file. Those ``FROM_THE_MASK`` need no photo."""
    mask, completed = found.mask, found.mask if found.completed is None else found.completed
    small: list[Any] = [
        picture if picture is None else shrunk(picture, _PREVIEW_SIDE) for picture in (photo, mask)
    ]
    makers = {
        "masks": lambda: encoded(mask_image(mask, classes)),
        "overlays": lambda: encoded(
            overlay(shrunk(small[0], _OVERLAY_SIDE), shrunk(small[1], _OVERLAY_SIDE), classes), "JPEG"
        ),
        "previews": lambda: encoded(Image.fromarray(small[0]), "JPEG", quality=85),
        "mask previews": lambda: encoded(mask_image(small[1], classes)),
        "completed": lambda: encoded(mask_image(completed, classes)),
        "cutouts": lambda: encoded(Image.fromarray(_cut_out(photo, (mask > 0) & (mask < UNLABELLED)))),
        "yolo labels": lambda: yolo_labels(mask, classes),
        "yolo images": lambda: encoded(Image.fromarray(photo), "JPEG", quality=95, subsampling=0),
    }
    makers["cvat images"] = makers["yolo images"]
    return {kind: makers[kind]() for kind in kinds}


def _cut_out(photo: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """RGBA with a soft edge. What is kept stays more than half opaque, and the rest less."""
    alpha = cv2.GaussianBlur(kept * np.uint8(255), (0, 0), max(1, max(kept.shape) / _EDGE))
    alpha = np.where(kept, alpha.clip(128), alpha.clip(0, 127))
    # Hidden pixels are blanked, so that a shared cut-out does not carry its background.
    return np.dstack([photo * (alpha > 0)[..., None], alpha])
