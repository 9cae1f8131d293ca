"""From photos and their tags, strokes or masks to a model that labels every pixel."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from wrbmlib.default.audit import audit_tags
from wrbmlib.errors import InputError, log, refuse
from wrbmlib.files.cells import near_twins
from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.drawn import Drawn
from wrbmlib.files.photos import as_photo, unreadable
from wrbmlib.files.sources import Keyed, Lazy, folder_of, gather
from wrbmlib.files.tags import NoTags, read_tags
from wrbmlib.parallel import Mapper, thread_map
from wrbmlib.segmenters.advice import warn_of_labels
from wrbmlib.segmenters.base import UNREADABLE, PhotoModel
from wrbmlib.settings import settings

Labels = dict[int, set[str]]
"""The names of classes, by photo."""


@settings
class Segmenter(PhotoModel):
    """Labels every pixel, after learning from tags, strokes or masks.

    background: whether photos show things that no tag names. Those get the class ``background``.
    tag_separator: what stands between tags in a cell, beside ``;``. By default also ``,`` and ``|``.
    ``PhotoModel`` describes the other settings.

    Tags may be a file, a pandas table, a mapping from photo names, or a sequence with an entry for each
    photo. Without them, they come from a file among the photos, or from one subfolder for each class.
    After ``fit``, ``classes_`` names the indices in masks, and ``tag_report_`` ranks every pair of
    a training photo and a tag by the probability that the tag is wrong or missing.
    """

    background: bool = True
    tag_separator: str | None = None

    KIND: ClassVar[str] = "tag"
    PRESETS: ClassVar = {
        "default": "wrbmlib.default.preset:DefaultPreset",
        "paper": "wrbmlib.wrbm.preset:PaperPreset",
    }

    def fit(
        self,
        photos: Any,
        tags: Any = None,
        mapper: Mapper = thread_map,
        *,
        masks: Any = None,
        mask_classes: Sequence[str] | None = None,
    ) -> Self:
        """Learn from the photos' tags, from masks of some of them, or from both.

        masks: a folder, a mapping from a photo's index or name, or a sequence with ``None`` for the other
            photos. 255 is unlabelled, so a few strokes are a mask too.
        mask_classes: the name of each index in masks that are arrays; by default, the ``classes_`` that the
            tags give.
        mapper: can spread the feature extraction over a cluster.
        """
        preset = self._new_preset()
        if masks is not None and self.preset == "paper":
            raise InputError("The paper preset learns from tags alone; use the default preset with masks.")
        names, sources = gather(photos, without=[masks])
        tagged, missing = self._tags(tags, names, folder_of(photos), masks is not None)
        indexed = self._classes(*tagged.values()) if mask_classes is None else mask_classes
        drawn = Drawn(masks, names, indexed, named=mask_classes is not None)
        shown = {row: own for row, own in drawn.shown(sources).items() if own}
        refuse("Masks that cannot be used", drawn.problems)
        tagged = self._with_drawn(tagged, shown, tags is None)
        rows = list(tagged | shown)
        refuse(UNREADABLE, missing + unreadable([sources[row] for row in rows]))
        classes = self._classes(*tagged.values(), *shown.values())
        if len(tagged) == 1 or not 2 <= len(classes) <= UNLABELLED:
            raise InputError(
                f"Training needs at least 2 photos and 2 to {UNLABELLED} classes, counting any background. "
                f"There are {len(rows)} photos and {len(classes)} classes."
            )
        if not tagged and self.background and not any(BACKGROUND in own for own in shown.values()):
            raise InputError("The masks show no background. Draw some, or train with --no-background.")
        for twins in near_twins(classes):
            log.warning(
                "The tags %r and %r are learnt as two classes. If they are one, mend them first.", *twins
            )

        table = np.zeros((len(tagged), len(classes)), bool)
        for line, own in zip(table, tagged.values(), strict=True):
            line[:] = np.isin(classes, [*own, BACKGROUND] if self.background else list(own))
        first, pictures = int(self.background), Lazy(as_photo, [sources[row] for row in rows])
        if self.preset == "paper":
            preset.learn(prepared := preset.prepare(pictures, mapper), table, self.background)
            odds = audit_tags(table[:, first:], preset.summaries(prepared)).log_odds
        else:
            warn_of_labels(table, classes, set().union(*shown.values()))
            given = Keyed(
                partial(drawn.numbered, classes), {k: row for k, row in enumerate(rows) if row in shown}
            )
            odds = preset.fit(pictures, table, self.background, given, mapper).tag_odds_[:, first:]
        self.tag_report_ = _rank(odds, table[:, first:], [names[row] for row in tagged], classes[first:])
        return self._adopt(preset, classes)

    def _tags(
        self, tags: Any, names: list[str], folder: Path | None, optional: bool
    ) -> tuple[Labels, list[str]]:
        """The tags of the photos to learn from, and a line for each listed photo that is missing."""
        try:
            listed, missing = read_tags(tags, names, folder, self.tag_separator)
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

    def _with_drawn(self, tagged: Labels, shown: Labels, found: bool) -> Labels:
        """The tags, with what the masks show besides. ``found`` says that nobody named the tags' source."""
        named, drawn = (set().union(*side.values()) for side in (tagged, shown))
        if BACKGROUND in drawn - named and not self.background:
            raise InputError("The masks have a background; leave out --no-background, or make it 255.")
        named, drawn = named - {BACKGROUND}, drawn - {BACKGROUND}
        if named and drawn and not named & drawn:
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

    def _allowed(
        self, names: list[str], tags: Any, folder: Path | None
    ) -> tuple[Sequence[np.ndarray | None], list[str]]:
        if tags is None:
            return [None] * len(names), []
        listed, missing = read_tags(tags, names, folder, self.tag_separator, self.classes_)
        refuse(
            "Tags that the model does not know",
            sorted(set().union(*filter(None, listed)) - set(self.classes_)),
        )
        if unlisted := listed.count(None):
            log.warning("%d photos that the tags do not list are labelled among all classes.", unlisted)
        always = {BACKGROUND} if self.background else set()
        return [
            None if own is None else np.isin(self.classes_, list(own | always)) for own in listed
        ], missing

    def _masks(self, photo: np.ndarray, allowed: np.ndarray | None) -> dict[str, np.ndarray]:
        return {"masks": self.preset_.label(photo, self.preset_.describe(photo), allowed)}


def _rank(log_odds: np.ndarray, given: np.ndarray, photos: list[str], tags: list[str]) -> pd.DataFrame:
    doubt = np.where(given, -log_odds, log_odds).astype(np.float64)
    photo, tag = np.unravel_index(np.argsort(-doubt, axis=None, kind="stable"), doubt.shape)
    return pd.DataFrame(
        {
            "image": np.array(photos, object)[photo],
            "tag": np.array(tags, object)[tag],
            "problem": np.array(["missing", "wrong"], object)[given[photo, tag].astype(int)],
            "probability": expit(doubt[photo, tag]),
        }
    )
