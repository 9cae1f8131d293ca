"""The round of a review: offer a photo, take strokes, train again. The widget is only its face."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wrbmlib.default.backbone import NAME
from wrbmlib.default.groups import spaced
from wrbmlib.errors import InputError
from wrbmlib.files.classes import BACKGROUND, UNLABELLED, renumbering
from wrbmlib.files.names import Finder, plain
from wrbmlib.files.photos import as_photo
from wrbmlib.files.sources import folder_of, gather
from wrbmlib.files.tags import NoTags
from wrbmlib.memo import Memo
from wrbmlib.parallel import thread_map
from wrbmlib.review.offers import most_worth
from wrbmlib.review.strokes import Stroke, StrokeFolder
from wrbmlib.segmenters.tags import Segmenter

_OTHERS = 32  # Of the photos that training did not keep, so many are looked at for each offer.


class Review:
    """The arguments are those of ``Segmenter.review``. The model is always the one that ``fit`` would give.

    classes: what the strokes' labels stand for.
    name, photo, strokes: of the photo that is open.
    problem: why there is no model yet, or why the last strokes could not be learnt.
    """

    def __init__(
        self, model: Segmenter, photos: Any, tags: Any, masks: Path, classes: Sequence[str] = ()
    ) -> None:
        if model.preset == "paper":
            raise InputError("The paper preset learns from tags alone; use the default preset with a brush.")
        self.model, self.photos, self.tags = model, photos, tags
        classes = [classes] if isinstance(classes, str) else classes
        names, sources = gather(photos, without=[masks])
        self.sources, self.folder = dict(zip(names, sources, strict=True)), StrokeFolder(masks, names)
        if (
            (top := folder_of(photos))
            and masks.resolve().is_relative_to(top.resolve())
            and not self.folder.any()
        ):
            raise InputError(f"Strokes in {masks} would be taken for photos; name a folder outside {top}.")
        self.memo, self.learnt, self.settings = Memo(), list[str](), dict[str, Any]()  # Of the last training.
        self.passed: set[str] = set()
        if hasattr(model, "preset_") and (name := model.preset_.features.backbone.name) != NAME:
            model.backbone = model.backbone or name  # A model's file names it among what was learnt.
        self.changed = False
        self.train()
        known = model.classes_ if self.learnt else [BACKGROUND] * model.background
        listed = self.folder.classes()
        self.classes = listed + [
            name for name in dict.fromkeys([*known, *map(plain, classes)]) if name and name not in listed
        ]
        if not 2 <= len(self.classes) <= UNLABELLED:
            raise InputError("Give the photos' tags, or name what to draw, as in classes=['rust'].")
        self.name = ""

    def train(self) -> None:
        """Fit the model to the tags and all strokes so far."""
        self.problem = ""
        try:
            masks = self.folder.folder if self.folder.any() else None
            labels = self.model.reader().read(self.photos, self.tags, masks, None)
        except NoTags:
            self.problem = "Draw each class on a photo or two."
            return
        same = (labels.names, self.model.to_settings()) == (self.learnt, self.settings)
        memo = self.memo if same else Memo()
        try:
            self.settings = self.model.learn(labels, memo=memo).to_settings()
            self.memo, self.learnt, self.changed = memo, labels.names, False
        except InputError as error:
            if len(labels.tags):
                raise
            self.problem = str(error)  # Strokes alone, and not yet enough of them.

    def offer(self) -> str | None:
        """Open the photo that is most worth correcting, of those without a mask that were not offered."""
        done = self.passed | self.folder.files().keys()
        if not (left := [name for name in self.sources if name not in done]):
            return None
        if not self.learnt:
            return self.open(left[len(left) // 2])
        preset, described = self.model.preset_, self.memo.last("photos")
        photos = {self.learnt[row]: own for row, own in described.items() if own[1]}
        others = [name for name in left if name not in photos]
        others = [others[k] for k in spaced(len(others), _OTHERS)]
        tasks = ((as_photo(self.sources[name]), None, True) for name in others)
        photos.update(zip(others, thread_map(partial(preset.example, 0, 0), tasks), strict=True))
        return self.open(most_worth(preset, photos, done))

    def open(self, name: str) -> str:
        """Open a photo by its name."""
        try:
            name = name if name in self.sources else Finder(self.sources)(name)
        except LookupError as error:
            raise InputError(f"{name}: {error}") from None
        self.passed.add(name)
        photo = as_photo(self.sources[name])
        self.before, self.drawn = self.folder.read(name, photo.shape[:2]), list[Stroke]()
        self.name, self.photo, self.strokes = name, photo, self.before
        return name

    def mask(self) -> np.ndarray:
        """What the model makes of the open photo, in the numbering of ``classes``."""
        if not self.learnt:
            return np.full(self.photo.shape[:2], UNLABELLED, np.uint8)
        numbers = renumbering(dict(enumerate(self.model.classes_)), self.classes, UNLABELLED, UNLABELLED)
        return numbers[self.model.predict(self.photo)]

    def draw(self, stroke: Stroke) -> None:
        """Add a stroke to the open photo, and save it."""
        self._keep([*self._drawn(), stroke])

    def undo(self) -> None:
        """Take the last stroke back."""
        self._keep(self._drawn()[:-1])

    def _drawn(self) -> list[Stroke]:
        """The strokes that can be taken back. There are none once another brush has drawn on the photo."""
        if not np.array_equal(saved := self.folder.read(self.name, self.strokes.shape), self.strokes):
            self.before, self.drawn = saved, []
        return self.drawn

    def _keep(self, drawn: list[Stroke]) -> None:
        strokes = self.before.copy()
        for stroke in drawn:
            stroke.draw(strokes)
        self.folder.write(self.name, strokes, self.classes)
        self.drawn, self.strokes, self.changed = drawn, strokes, True
