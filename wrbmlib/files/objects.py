"""Masks of one object, which come with no class list."""

from pathlib import Path

import cv2
import numpy as np

from wrbmlib.errors import InputError
from wrbmlib.files.photos import opened, upright

LOSSY = ("JPEG", "MPO", "AVIF", "HEIF")
MOST_FLAT_LEVELS = 8
"""A mask with more levels is soft, or numbers its objects."""
_FLAT_SHARE, _FADED = 0.25, 0.75
_NO_BLACK = "has no black, so all of it would be object; make the background black (0) and the object white"


def _is_soft(levels: np.ndarray, white: float) -> bool:
    """Numbered objects are flat. A soft mask changes from pixel to pixel, or fades from white to its rim."""
    if levels.ndim != 2 or len(np.unique(levels)) <= MOST_FLAT_LEVELS:
        return False
    corner, drawn = levels[:-1, :-1], levels != 0
    flat = ((corner == levels[1:, :-1]) & (corner == levels[:-1, 1:]))[
        (corner != 0) & (corner != levels.max())
    ]
    rim = drawn & (cv2.erode(drawn.view(np.uint8), np.ones((3, 3))) == 0)
    fades = not rim.any() or levels[rim].mean() < _FADED * levels[drawn].mean()
    return flat.sum() < _FLAT_SHARE * flat.size or (fades and levels.max() > 0.98 * white)


def object_pixels(levels: np.ndarray, white: float | None = None, soft: bool = False) -> np.ndarray:
    """Where a mask is not zero or, if soft, above half of ``white``: by default 1, 255 or 65535."""
    white = white or next((top for top in (1, 255) if levels.max() <= top), 65535)
    soft = soft or (levels.dtype.kind == "f" and white == 1) or _is_soft(levels, white)
    drawn = levels > white / 2 if soft else levels != 0
    if drawn.all() and levels.min() < levels.max():
        raise InputError(_NO_BLACK)
    return drawn


def read_foreground(path: Path) -> np.ndarray:
    """Where an upright mask is neither black nor transparent."""
    with opened(path) as file:
        image = upright(file)
        if image.mode.startswith(("I", "F")):
            return object_pixels(np.asarray(image))
        pixels = np.asarray(image.convert("RGBA"))
        level, darkest, alpha = pixels[..., :3].max(-1), pixels[..., :3].min(-1), pixels[..., 3]
        opaque = alpha > alpha.max() / 2
        if not opaque.all():
            # A cut-out has many levels and may hold black. A painted mask has black and one other.
            return opaque & (level > 0) if len(np.unique(level[opaque])) == 2 else opaque
        if image.mode == "P" and not level.any():  # Indices without colours.
            return np.asarray(image) != 0
        lossy = file.format in (*LOSSY, "WEBP")
        white = float(level.max()) if lossy or (level != darkest).any() else 255  # A colour may be dark.
        drawn = object_pixels(level, white, lossy)
        if drawn.all() and darkest.min() < 255:
            raise InputError(_NO_BLACK)
        return drawn
