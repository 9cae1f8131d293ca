"""Freely licensed photos that come with our dependencies. docs/pipeline.md credits them."""

from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from wrbmlib.files.photos import as_photo, read_photo

_HEADS = {"astronaut": (0, 105, 240), "grace_hopper": (0, 41, 440), "camera": (35, 110, 230)}
"""Top, left and side of a square that frames the head as Labeled Faces in the Wild does."""


def free_photo(name: str) -> np.ndarray:
    """scikit-learn's pagoda, matplotlib's portrait, or any of scikit-image's."""
    if name == "china":
        return read_photo(_file("sklearn", f"datasets/images/{name}.jpg"))
    if name == "grace_hopper":
        return read_photo(_file("matplotlib", f"mpl-data/sample_data/{name}.jpg"))
    photo = getattr(skimage.data, name)()
    return as_photo(photo[0] if isinstance(photo, tuple) else photo)


def _file(package: str, path: str) -> Path:
    return Path(str(files(package)), path)


def portraits() -> list[np.ndarray]:
    """Three faces of 250 x 250 pixels. The last is in profile."""
    squares = (free_photo(name)[y : y + side, x : x + side] for name, (y, x, side) in _HEADS.items())
    return [cv2.resize(square, (250, 250), interpolation=cv2.INTER_AREA) for square in squares]
