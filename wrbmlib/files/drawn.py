"""The strokes and masks that a user gives for training."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from wrbmlib.errors import InputError
from wrbmlib.files.classes import BACKGROUND, UNLABELLED, black_then_white, no_class_list, renumbering
from wrbmlib.files.cvat import open_masks
from wrbmlib.files.masks import MaskFolder, occurring, read_mask
from wrbmlib.files.names import Finder, plain
from wrbmlib.files.objects import object_pixels, read_foreground
from wrbmlib.files.photos import as_photo
from wrbmlib.files.record import ARRAY, marks
from wrbmlib.files.sources import Keyed

_SPARSE = 0.97  # A mask with more 255 than this is strokes. No object in white fills so much.


def _are_strokes(mask: np.ndarray) -> bool:
    """Whether 255 stands for unlabelled here, though the values could be those of an object in white."""
    values = set(np.unique(mask).tolist())
    return values == {0, 1, UNLABELLED} or (values == {0, UNLABELLED} and float(np.mean(mask > 0)) > _SPARSE)


class Drawn(Keyed):
    """Masks by photo index, with 255 for unlabelled pixels. Files are read when they are asked for.

    masks: a folder, a mapping from a photo's index or name, or a sequence with ``None`` for the other photos.
    classes: what the masks' values stand for, if no class list lies beside them. With ``one_object``,
        every class but the background becomes 1.
    named: whether the user gave these classes for these masks.
    background: whether the model has one.
    edited: of a folder that ``segment`` wrote, take only the masks that were edited.
    """

    def __init__(
        self,
        masks: Any,
        photos: list[str],
        classes: Sequence[str],
        one_object: bool = False,
        named: bool = False,
        background: bool = True,
        edited: bool = True,
    ) -> None:
        self.folder = (
            open_masks(Path(masks), photos, background, edited) if isinstance(masks, str | Path) else None
        )
        self.problems = self.folder.problems if self.folder else []
        self.classes, self.one_object = dict(enumerate(map(plain, classes))), one_object
        self.as_they_are = False  # Whether the files hold indices into ``classes``, whatever they look like.
        if self.folder:
            masks = list(map(self.folder.files.get, photos))
            self._read_class_list(self.folder, named)
        self.given: dict[int, Any] = {}
        find, index = Finder(photos), {name: row for row, name in enumerate(photos)}
        pairs = masks.items() if isinstance(masks, Mapping) else enumerate(() if masks is None else masks)
        for key, mask in pairs:
            if mask is None:
                continue
            try:
                row = index[find(key)] if isinstance(key, str) else range(len(photos)).index(key)
                self.given[row] = mask
            except LookupError, ValueError:
                self.problems.append(f"mask {key!r}: no such photo")
        super().__init__(self._read, {row: row for row in sorted(self.given)})

    def _read_class_list(self, folder: MaskFolder, named: bool) -> None:
        if folder.classes and not self.one_object:
            self.classes = folder.classes.names
        plain_pair = not folder.classes or folder.classes == (
            {0: BACKGROUND, 1: folder.classes.names.get(1)},
            {},
        )
        if len(self.classes) == 2 and plain_pair:
            with suppress(InputError):  # They are no indices.
                self.as_they_are = any(_are_strokes(read_mask(path)) for path in folder.ambiguous)
        self.as_they_are |= named and not folder.classes
        if self.as_they_are:
            return
        if len(self.classes) == 2 and not self.one_object and folder.black_and_white:
            self.classes, self.one_object = black_then_white(self.classes.values()), True
        if not (folder.classes or self.one_object):
            raise no_class_list("The masks")

    def _read(self, row: int) -> np.ndarray:
        source = self.given[row]
        if self.as_they_are:
            return read_mask(source)
        if self.folder:
            return (self.folder.objects if self.one_object else self.folder.values)(source)
        if isinstance(source, str | Path):
            return (read_foreground if self.one_object else read_mask)(Path(source)).view(np.uint8)
        mask = np.asarray(source)
        try:
            if self.one_object and not _are_strokes(mask):
                return object_pixels(mask).view(np.uint8)
            if odd := set(np.unique(mask).tolist()) - {*self.classes, UNLABELLED}:
                raise InputError(
                    f"holds {min(odd)}, which is neither 255 nor an index of {list(self.classes.values())}; "
                    "name the indices with mask_classes"
                )
        except InputError as error:
            raise InputError(f"{self.name(row)}: {error}") from None
        return mask.astype(np.uint8)

    def name(self, row: int) -> str:
        """What messages call a mask."""
        source = self.given[row]
        return str(source) if isinstance(source, str | Path) else f"mask {row!r}"

    def shown(self, photos: Sequence[Any]) -> dict[int, set[str]]:
        """The classes in each mask. One that cannot be used gets a line in ``problems`` instead."""
        shown = {}
        for row in self:
            try:
                mask, size = self[row], as_photo(photos[row]).shape[:2]
                if self._is_of_another(row, photos[row]):
                    raise InputError(f"{self.name(row)}: is the mask of another photo than {photos[row]}")
                if mask.shape != size:
                    raise InputError(
                        f"{self.name(row)}: its (height, width) is {mask.shape}, but its photo has {size}"
                    )
                if unnamed := (values := occurring(mask) - {UNLABELLED}) - self.classes.keys():
                    raise InputError(
                        f"{self.name(row)}: holds the index {min(unnamed)}, which names no class"
                    )
                shown[row] = {self.classes[value] for value in values}
            except InputError as error:
                self.problems.append(str(error))
        return shown

    def _is_of_another(self, row: int, photo: Any) -> bool:
        """A result folder knows its photos, whose names may be those of others."""
        if not (self.folder and (entry := self.folder.results.get(self.given[row]))):
            return False
        theirs, ours = set(entry["photo"]), set(marks(photo))
        return ARRAY not in theirs | ours and not theirs & ours

    def numbered(self, classes: list[str], row: int) -> np.ndarray:
        """A mask as indices into other classes."""
        return renumbering(self.classes, classes, UNLABELLED, UNLABELLED)[self[row]]
