"""Mask files and their class lists."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from wrbmlib.errors import InputError
from wrbmlib.files.names import Finder, find_pictures, plain, stem
from wrbmlib.files.photos import opened

UNLABELLED = 255
BACKGROUND = "background"


def palette(classes: Sequence[str]) -> np.ndarray:
    """256 RGB colours: hues a golden angle apart, and black for a leading background."""
    k = np.arange(256)
    hsv = np.stack(
        [(0.58 + k * 0.618034) % 1 * 255, 235 - k // 5 % 3 * 55, 250 - k // 3 % 3 * 50], -1
    ).astype(np.uint8)
    colours = np.array(Image.frombytes("HSV", (256, 1), hsv.tobytes()).convert("RGB"))[0]
    if classes[0] == BACKGROUND:
        colours[0] = 0
    colours[UNLABELLED] = 255
    return colours


def write_mask(path: Path, mask: np.ndarray, classes: Sequence[str]) -> None:
    """Save class indices as a palette PNG."""
    image = Image.fromarray(mask.astype(np.uint8, copy=False))
    image.putpalette(palette(classes).tobytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, compress_level=3)


def read_mask(path: Path) -> np.ndarray:
    """The class indices of an upright mask; a palette's colours play no part."""
    with opened(path) as image:
        if image.format == "JPEG":
            raise ValueError("JPEG blurs class indices; save the mask as PNG")
        mask = np.array(ImageOps.exif_transpose(image))
        if mask.ndim == 3:
            if image.mode.endswith("A"):
                mask[mask[..., -1] == 0] = UNLABELLED
            if mask.shape[2] > 2 and (mask[..., :3] != mask[..., :1]).any():
                raise ValueError("holds colours, not class indices; save it as a palette or grey PNG")
            mask = mask[..., 0]
        if mask.max() > UNLABELLED:
            raise ValueError(f"holds the value {mask.max()}, but class indices end at {UNLABELLED}")
        return mask.astype(np.uint8)


def read_foreground(path: Path) -> np.ndarray:
    """Where an upright mask is neither zero (black) nor transparent."""
    with opened(path) as file:
        image = ImageOps.exif_transpose(file)
        if image.mode.startswith(("I", "F")):
            return np.asarray(image) != 0
        pixels = np.asarray(image.convert("RGBA"))
        level, opaque = pixels[..., :3].max(-1), pixels[..., 3] > 0
        drawn = level > (level.max() // 2 if file.format in ("JPEG", "WEBP", "AVIF") else 0)
        if not opaque.all():
            # A cut-out has many levels and may hold black. A painted mask has black and one other.
            return opaque & drawn if len(np.unique(level[opaque])) == 2 else opaque
        if image.mode == "P" and (drawn.all() or not drawn.any()):  # No colour marks the background.
            return np.asarray(image) != 0
        return drawn


def find_masks(folder: Path, photos: Sequence[str]) -> tuple[dict[str, Path], list[str]]:
    """The mask file of each photo that has one, and a line for each mask that has no photo of its own."""
    find, problems = Finder(photos), []
    masks: dict[str, Path] = {}
    for name in find_pictures(folder):
        try:
            photo = find(stem(name))
            if masks.setdefault(photo, folder / name) != folder / name:
                problems.append(f"{folder / name}: {masks[photo]} is also the mask of {photo}")
        except LookupError as error:
            problems.append(f"{folder / name}: {error}")
    return masks, problems


def write_classes(folder: Path, classes: Sequence[str]) -> None:
    """Write ``classes.txt``: line k names index k."""
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in classes), encoding="utf-8")


def read_classes(folder: Path) -> list[str]:
    """The lines of ``classes.txt``, in lower case."""
    path = folder / "classes.txt"
    try:
        classes = [plain(line) for line in path.read_text(encoding="utf-8-sig").rstrip().splitlines()]
    except FileNotFoundError:
        raise InputError(f"{path} is missing; its line k, from 0, names index k.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    if not classes or "" in classes or len(classes) > UNLABELLED:
        raise InputError(f"{path} needs 1 to {UNLABELLED} names, one a line, and no empty line between them.")
    return classes
