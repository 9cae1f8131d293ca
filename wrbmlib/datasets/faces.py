"""Labeled Faces in the Wild, funneled (Huang et al. 2007), with Part Labels (Kae et al. 2013)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wrbmlib.datasets.download import SOURCES, provide
from wrbmlib.datasets.public import hash_files
from wrbmlib.errors import InputError
from wrbmlib.files.photos import read_photo
from wrbmlib.files.sources import Lazy


@dataclass
class Faces:
    """Whole photos and masks by face name, such as ``Aaron_Peirsol_0001``.

    ``splits`` names the faces with a mask: train, validation and test. Without Part Labels it is
    empty, and ``why_no_masks`` says why. A mask need not have its photo's size.
    """

    photo_files: dict[str, Path]
    mask_files: dict[str, Path]
    splits: dict[str, list[str]]
    why_no_masks: str = ""

    def photos(self, names: Sequence[str]) -> Sequence[np.ndarray]:
        """RGB photos, read when asked for."""
        return Lazy(read_photo, [self.photo_files[name] for name in names])

    def masks(self, names: Sequence[str]) -> Sequence[np.ndarray]:
        """Boolean masks of hair and skin, read when asked for."""
        return Lazy(_hair_or_skin, [self.mask_files[name] for name in names])

    def fingerprint(self) -> str:
        """A hash of all photos and masks."""
        return hash_files([*self.photo_files.values(), *self.mask_files.values()])


def _hair_or_skin(path: Path) -> np.ndarray:
    return read_photo(path).argmax(-1) != 2  # Hair is red, skin green and the background blue.


def faces(downloads: Path) -> Faces:
    """All faces, with their masks if those can be had."""
    root = provide(SOURCES["lfw"], downloads)
    photos = {path.stem: path for path in sorted(root.glob("lfw_funneled/*/[!.]*.jpg"))}
    try:
        provide(SOURCES["part labels"], downloads)
    except InputError as error:
        return Faces(photos, {}, {}, str(error))
    masks = {
        path.stem: path for path in sorted((root / "parts_lfw_funneled_gt_images").rglob("[!.]*.p[np][gm]"))
    }
    splits = {}
    for split in ("train", "validation", "test"):
        words = (root / f"parts_{split}.txt").read_text().split()
        splits[split] = [
            f"{name}_{int(number):04d}" for name, number in zip(words[::2], words[1::2], strict=True)
        ]
    return Faces(photos, masks, splits)
