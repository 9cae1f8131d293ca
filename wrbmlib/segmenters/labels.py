"""A user's tags and masks, checked and brought to one list of classes."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from wrbmlib.errors import InputError, log, refuse
from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.drawn import Drawn
from wrbmlib.files.masks import read_mask
from wrbmlib.files.sources import Keyed, folder_of, gather
from wrbmlib.files.tags import NoTags, numerals, read_tags

Named = dict[int, set[str]]
"""The names of classes, by photo."""


class Labels(NamedTuple):
    """The labelled photos, those with tags first.

    tags: (tagged photos, classes), with any background on every photo.
    masks: by index into ``names``, in the numbering of ``classes``.
    drawn: the classes that any mask shows.
    missing: a line for each photo that the tags list, and that is not there.
    """

    names: list[str]
    sources: list[Any]
    classes: list[str]
    tags: np.ndarray
    masks: Mapping[int, np.ndarray]
    drawn: set[str]
    missing: list[str]


def are_masks(y: Any) -> bool:
    """Whether what scikit-learn calls ``y`` is a mask for each photo, or for some, and not their tags."""
    if not (isinstance(y, Mapping | list | tuple) or getattr(y, "ndim", 0) == 3):
        return False
    items = y.values() if isinstance(y, Mapping) else y
    return any(isinstance(own, Image.Image | Path) or getattr(own, "ndim", 0) == 2 for own in items)


class LabelReader(NamedTuple):
    """The settings of a ``Segmenter`` that say what labels mean."""

    background: bool
    separator: str | None

    def read(self, photos: Any, tags: Any, masks: Any, mask_classes: Sequence[str] | None) -> Labels:
        """The arguments are those of ``Segmenter.fit``."""
        if masks is None and are_masks(tags):
            tags, masks = None, tags
        names, sources = gather(photos, without=[masks])
        tagged, missing = self._tags(tags, names, photos, masks is not None)
        indexed = self._classes(*tagged.values()) if mask_classes is None else mask_classes
        if unnamed := mask_classes is None and not tagged and are_masks(masks):
            indexed = self._numbered(masks)
        drawn = Drawn(masks, names, indexed, named=mask_classes is not None, background=self.background)
        shown = {row: own for row, own in drawn.shown(sources).items() if own}
        refuse("Masks that cannot be used", drawn.problems)
        tagged = self._with_drawn(tagged, shown, set(drawn.classes.values()), tags is None)
        rows, classes = list(tagged | shown), self._classes(*tagged.values(), *shown.values())
        classes = list(indexed) if unnamed else classes
        table = np.zeros((len(tagged), len(classes)), bool)
        for line, own in zip(table, tagged.values(), strict=True):
            line[:] = [name in own or (self.background and name == BACKGROUND) for name in classes]
        given = Keyed(
            partial(drawn.numbered, classes), {k: row for k, row in enumerate(rows) if row in shown}
        )
        chosen = [names[row] for row in rows], [sources[row] for row in rows]
        return Labels(*chosen, classes, table, given, set().union(*shown.values()), missing)

    def _numbered(self, masks: Any) -> list[str]:
        """Classes that have no names go by their indices."""
        items = masks.values() if isinstance(masks, Mapping) else masks
        arrays = (read_mask(own) if isinstance(own, Path) else own for own in items if own is not None)
        values = {int(value) for mask in arrays for value in np.unique(mask)} - {UNLABELLED}
        names = numerals(min(max(values, default=0) + 1, UNLABELLED))
        return [BACKGROUND, *names[1:]] if self.background else names

    def _tags(self, tags: Any, names: list[str], photos: Any, optional: bool) -> tuple[Named, list[str]]:
        """The tags of the photos to learn from, and a line for each listed photo that is missing."""
        try:
            listed, missing = read_tags(tags, names, folder_of(photos), self.separator)
        except NoTags:
            if optional:
                return {}, []
            raise
        used = {row: own for row, own in enumerate(listed) if own or (own is not None and self.background)}
        skipped = "Skipped %d photos" + (", unless they have a mask," if optional else "")
        if unlisted := listed.count(None):
            log.warning(skipped + " that the tags do not list.", unlisted)
        if untagged := len(names) - len(used) - unlisted:
            log.warning(skipped + " that have no tags, as there is no background class.", untagged)
        return used, missing

    def _with_drawn(self, tagged: Named, shown: Named, listed: set[str], found: bool) -> Named:
        """The tags, with what the masks show besides.

        ``listed`` is the masks' class list. ``found`` says that nobody named the tags' source.
        """
        named, drawn = (set().union(*side.values()) for side in (tagged, shown))
        if BACKGROUND in drawn - named and not self.background:
            raise InputError("The masks have a background; leave out --no-background, or make it 255.")
        named, drawn = named - {BACKGROUND}, drawn - {BACKGROUND}
        if named and drawn and not named & listed:
            both = f"The tags ({', '.join(sorted(named))}) and the masks ({', '.join(sorted(drawn))})"
            if not found:
                raise InputError(f"{both} have no class in common; give them the same names.")
            log.warning("%s have no class in common, so only the masks are used.", both)
            return {}
        # A class that no tag names may be in any photo, so its tag is not added to some.
        return {row: own | shown.get(row, set()) & named for row, own in tagged.items()}

    def _classes(self, *labels: set[str]) -> list[str]:
        first = [BACKGROUND] * self.background
        return first + sorted(set().union(*labels) - set(first))
