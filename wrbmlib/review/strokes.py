"""The folder that the brush saves into. ``train --masks`` reads it like any other."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from wrbmlib.errors import InputError
from wrbmlib.files.classes import CLASS_FILES, UNLABELLED, read_classes, write_classes
from wrbmlib.files.masks import MaskFolder, is_strokes, read_mask, write_mask
from wrbmlib.files.names import find_files, is_picture, mask_names
from wrbmlib.files.record import RECORD


class Stroke(NamedTuple):
    """A line through the pixels (x, y), so many wide. The label 255 erases."""

    label: int
    width: float
    points: Sequence[Sequence[float]]

    def draw(self, mask: np.ndarray) -> None:
        """Add it to a mask."""
        line = np.floor([self.points[0], *self.points]).astype(np.int32)
        cv2.polylines(mask, [line], False, (self.label,), int(np.clip(round(self.width), 1, 10_000)))


class StrokeFolder:
    """Strokes by the photo's name. Masks from other tools may lie beside them, and are never changed."""

    def __init__(self, folder: Path, photos: Sequence[str]) -> None:
        self.folder, self.photos = folder, photos
        self.names = dict(zip(photos, mask_names(photos), strict=True))
        lists = [file for file in (*CLASS_FILES, RECORD) if (folder / file).exists()]
        if (
            lists != ["classes.txt"]
            and (lists or self.any())
            or (folder.parent / RECORD).exists()
            and folder.name == "masks"
        ):
            raise InputError(f"{folder} holds masks of another kind, or photos; give the brush a new folder.")

    def any(self) -> bool:
        """Whether there is a mask."""
        return self.folder.exists() and any(map(is_picture, find_files(self.folder)))

    def files(self) -> dict[str, Path]:
        """The mask of each photo that has one."""
        return MaskFolder(self.folder, self.photos).files if self.any() else {}

    def classes(self) -> list[str]:
        """The name of each index."""
        listed = read_classes(self.folder)
        return list(listed.names.values()) if listed else []

    def read(self, photo: str, shape: tuple[int, ...]) -> np.ndarray:
        """A photo's strokes so far."""
        if is_strokes(path := self.folder / self.names[photo]):
            return read_mask(path)
        if photo in (files := self.files()):
            raise InputError(f"{files[photo]} was drawn with another tool, so the brush leaves it alone.")
        return np.full(shape, UNLABELLED, np.uint8)

    def write(self, photo: str, mask: np.ndarray, classes: Sequence[str]) -> None:
        """Replace a photo's strokes. ``classes`` may add to the folder's."""
        if (listed := self.classes()) != list(classes[: len(listed)]):
            raise InputError(f"The class list in {self.folder} has changed; call review again.")
        if (mask == UNLABELLED).all():
            (self.folder / self.names[photo]).unlink(missing_ok=True)
            return
        if len(listed) < len(classes):
            write_classes(self.folder, classes)
        write_mask(self.folder / self.names[photo], mask, classes, strokes=True)
