"""Masks as drawing tools save them, and as we write them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from wrbmlib.errors import InputError, log
from wrbmlib.files.atomic import replacing
from wrbmlib.files.classes import BACKGROUND, UNLABELLED, read_classes
from wrbmlib.files.names import MASK_ENDING, Finder, find_files, is_picture, stem
from wrbmlib.files.objects import LOSSY, MOST_FLAT_LEVELS, read_foreground
from wrbmlib.files.photos import opened, upright
from wrbmlib.files.record import is_corrected, read_record

_SUBFOLDERS = ("SegmentationClassPNG", "SegmentationClass", "masks")  # Of labelme, CVAT and ourselves.
_SOFT_EDGE = 4  # Pixels. A wider band of other colours is no edge of a brush.
_NAME_THE_COLOURS = (
    "add a labelmap.txt with a line such as 'cat:200,40,90::' for each class and the background"
)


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


def mask_image(mask: np.ndarray, classes: Sequence[str]) -> Image.Image:
    """Class indices as a picture with a palette."""
    image = Image.fromarray(mask.astype(np.uint8, copy=False))
    image.putpalette(palette(classes).tobytes())
    return image


def write_mask(path: Path, mask: np.ndarray, classes: Sequence[str], strokes: bool = False) -> None:
    """Save class indices as a palette PNG. In ``strokes`` 255 is transparent, and so not white."""
    with replacing(path) as scratch:
        mask_image(mask, classes).save(
            scratch, compress_level=3, transparency=UNLABELLED if strokes else None
        )


def is_strokes(path: Path) -> bool:
    """Whether a mask was saved as ``strokes``."""
    with suppress(InputError), opened(path) as file:
        return file.mode == "P" and file.info.get("transparency") == UNLABELLED
    return False


def read_result(path: Path, classes: Sequence[str]) -> np.ndarray:
    """A mask that we wrote, even if an editor has saved it since in colours, or with another palette.

    White is unlabelled, or the object if there is only that and a background.
    """
    colours, white = palette(classes), 1 if len(classes) == 2 and classes[0] == BACKGROUND else UNLABELLED
    own = {tuple(colours[k].tolist()): k for k in range(len(classes))} | {(255, 255, 255): white}
    with opened(path) as file:
        if file.mode == "P":  # Its indices hold if they still have our colours, or are only numbers.
            table = np.reshape(file.getpalette() or (), (-1, 3))
            used = [k for k in occurring(np.asarray(file)) if k < len(table)]
            by_colour = not (np.array_equal(table[used], colours[used]) or np.all(used == table[used].T))
        else:
            by_colour = file.mode in ("RGB", "RGBA") and not _holds_indices(np.asarray(file), len(classes))
        if by_colour:
            return _by_colour(np.asarray(upright(file).convert("RGBA")), own, soft=True)
    mask = read_mask(path)
    mask[mask == UNLABELLED] = white
    if unnamed := occurring(mask) - {*own.values()}:
        raise InputError(f"{path}: holds the index {min(unnamed)}, which names no class")
    return mask


def _holds_indices(pixels: np.ndarray, count: int) -> bool:
    grey = pixels[..., 0]
    return bool((pixels[..., 1:3] == grey[..., None]).all() and ((grey < count) | (grey == UNLABELLED)).all())


def read_mask(path: Path) -> np.ndarray:
    """The class indices of one upright mask; a palette's colours play no part."""
    return _values(path, {})[0]


def _values(path: Path, colours: Mapping[tuple[int, ...], int]) -> tuple[np.ndarray, dict[int, bytes]]:
    """A mask's values and, if they are a palette's own numbering, the colour of each one that occurs."""
    with opened(path) as file:
        if file.format in LOSSY:
            raise ValueError(
                "its format has blurred the classes; export it as PNG from the tool that drew it"
            )
        if getattr(file, "is_animated", False):
            raise ValueError("has several pages; save each photo's mask as one picture")
        image = upright(file)
        is_grey = image.mode in ("1", "L") and (np.asarray(image.convert("L")).max(),) * 3 in colours
        if colours and (image.mode in ("P", "RGB", "RGBA") or is_grey):
            return _by_colour(np.asarray(image.convert("RGBA")), colours), {}
        mask = np.array(image)
        if mask.ndim == 3:
            if image.mode.endswith("A"):
                mask[mask[..., -1] == 0] = UNLABELLED
            if mask.shape[2] > 2 and (mask[..., :3] != mask[..., :1]).any():
                raise ValueError(f"holds colours, not class indices; {_NAME_THE_COLOURS}")
            mask = mask[..., 0]
        if mask.dtype != np.uint8 and len(odd := mask[(mask < 0) | (mask > UNLABELLED) | (mask % 1 != 0)]):
            raise ValueError(
                f"holds the value {odd[0]}, but class indices are whole numbers from 0 to {UNLABELLED}"
            )
        mask, table = mask.astype(np.uint8), bytes(image.getpalette() or ())
        return mask, {k: table[3 * k : 3 * k + 3] for k in (occurring(mask) if table else ())}


def occurring(mask: np.ndarray) -> set[int]:
    """The values in a mask of bytes."""
    return set(np.flatnonzero(Image.fromarray(mask).histogram()).tolist())


def _by_colour(pixels: np.ndarray, colours: Mapping[tuple[int, ...], int], soft: bool = False) -> np.ndarray:
    """With ``soft``, the blended pixels at the edge of a brush are unlabelled."""
    mask, unnamed = np.full(pixels.shape[:2], UNLABELLED, np.uint8), pixels[..., 3] > 0
    for colour, index in colours.items():
        found = cv2.inRange(pixels, (*colour, 1), (*colour, 255)) > 0  # type: ignore[call-overload]
        mask[found], unnamed[found] = index, False
    if soft:
        unnamed = cv2.erode(unnamed.view(np.uint8), np.ones((_SOFT_EDGE, _SOFT_EDGE))).view(bool)
    if unnamed.any():
        colour_text = ",".join(map(str, pixels[unnamed][0, :3]))
        advice = (
            "is no class's; paint with a colour of the mask" if soft else "its labelmap.txt does not name"
        )
        raise ValueError(f"holds the colour {colour_text}, which {advice}")
    return mask


class MaskFolder:
    """Masks as a drawing tool exported them, with their class list if they have one.

    files: the mask of each of ``photos`` that has one.
    problems: a line for each mask that has no photo of its own.
    ambiguous: the files in which 255 may be an object in white, or unlabelled.
    results: by file, its entry in the record of a folder that ``segment`` wrote. With ``edited``, only those
        of its masks count that someone has corrected, if there are any.
    """

    results: Mapping[Path, Any] = {}

    def __init__(self, folder: Path, photos: Sequence[str], edited: bool = False) -> None:
        tops = {name.partition("/")[0] for name in photos}
        inner = next(
            (folder / name for name in _SUBFOLDERS if (folder / name).is_dir() and name not in tops), folder
        )
        self.classes = read_classes(inner) or read_classes(folder)
        if folder.name.endswith(_SUBFOLDERS):
            self.classes = self.classes or read_classes(folder.parent)
        self._colours: dict[int, tuple[bytes, Path]] = {}
        names = list(filter(is_picture, find_files(inner)))
        if not names:
            raise InputError(f"{inner} holds no masks (.png, .tif, ...).")
        if inner.name == "masks" and self.classes:
            names = self._of_results(inner, names, edited)
        if not self.classes:  # Roboflow repeats the list in the folder of each split.
            lists = [read_classes(inner / parent) for parent in {Path(name).parent for name in names}]
            self.classes = lists[0] if lists.count(lists[0]) == len(lists) else None
        if not any(stem(name).endswith(stem(MASK_ENDING)) for name in photos):
            names = [name for name in names if name.endswith(MASK_ENDING)] or names  # The rest are photos.
            stems = [stem(name.removesuffix(MASK_ENDING)) for name in names]
        else:
            stems = list(map(stem, names))
        self._match({inner / name: own for name, own in zip(names, stems, strict=True)}, photos)
        self.strokes = set(filter(is_strokes, self.files.values())) if self.classes else set()
        self.ambiguous = set(self.files.values()) - self.strokes - self.results.keys()

    def _of_results(self, inner: Path, names: list[str], edited: bool) -> list[str]:
        entries = read_record(inner.parent).get("photos", {}).values()
        self.results = {inner.parent / entry["files"]["masks"]: entry for entry in entries}
        if not (edited and self.results):
            return names
        ours = {path for path, entry in self.results.items() if not is_corrected(inner.parent, entry)}
        if corrected := [name for name in names if inner / name not in ours]:
            log.info("Learning from the %d masks in %s that were edited.", len(corrected), inner)
        else:
            log.warning("No mask in %s was edited, so all of them are taken to be right.", inner)
        return corrected or names

    def _match(self, names: Mapping[Path, str], photos: Sequence[str]) -> None:
        self.files: dict[str, Path] = {}
        self.problems: list[str] = []
        find = Finder(photos)
        for path, name in names.items():
            try:
                if self.files.setdefault(photo := find(name), path) != path:
                    self.problems.append(f"{path}: {self.files[photo]} is also the mask of {photo}")
            except LookupError as error:
                self.problems.append(f"{path}: {error}")

    def values(self, path: Path) -> np.ndarray:
        """A mask's values, which ``classes`` names; 255 is unlabelled."""
        assert self.classes
        if path in self.results:
            return read_result(path, list(self.classes.names.values()))
        mask, colours = _values(path, self.classes.colours)
        for index, colour in () if path in self.strokes else colours.items():
            first, other = self._colours.setdefault(index, (colour, path))
            if first != colour:
                raise InputError(
                    f"{path}: index {index} has another colour in {other.name}, so each file numbers the "
                    f"classes in its own way; {_NAME_THE_COLOURS}"
                )
        if unnamed := occurring(mask) - {*self.classes.names, UNLABELLED}:
            raise InputError(
                f"{path}: holds the index {min(unnamed)}, which its class list, from 0, does not name"
            )
        return mask

    @cached_property
    def black_and_white(self) -> bool:
        """Whether the masks show one object in white, and 255 does not mean unlabelled."""
        if self.classes is None or self.classes.colours:
            return self.classes is None
        try:
            each = {path: occurring(read_mask(path)) for path in sorted(self.ambiguous)}
        except InputError:  # They are no class indices.
            return True
        seen = set().union(*each.values())
        if seen == {0, 1, UNLABELLED} and not any(own >= {1, UNLABELLED} for own in each.values()):
            one, white = (next(path for path in each if value in each[path]) for value in (1, UNLABELLED))
            raise InputError(
                f"{one} marks its object with 1, but {white} with 255; use one of them in all masks"
            )
        is_soft = len(seen - self.classes.names.keys()) > MOST_FLAT_LEVELS
        return UNLABELLED in seen and (is_soft or seen <= {0, UNLABELLED})

    def objects(self, path: Path) -> np.ndarray:
        """A mask as 0 for the background, 1 for any other class, and 255 for unlabelled."""
        if self.classes is None or (path in self.ambiguous and self.black_and_white):
            return read_foreground(path).view(np.uint8)
        background = [k for k, name in self.classes.names.items() if name == BACKGROUND] or [0]
        mask = self.values(path)
        return np.where(mask == UNLABELLED, mask, ~np.isin(mask, background))
