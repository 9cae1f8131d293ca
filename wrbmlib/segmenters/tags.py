"""From photos and their tags to a model that labels every pixel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from wrbmlib.default.audit import audit_tags
from wrbmlib.errors import InputError, log, refuse
from wrbmlib.files.cells import near_twins
from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.photos import as_photo, unreadable
from wrbmlib.files.sources import Lazy, folder_of, gather
from wrbmlib.files.tags import read_tags
from wrbmlib.parallel import Mapper, thread_map
from wrbmlib.segmenters.base import UNREADABLE, PhotoModel
from wrbmlib.settings import settings


@settings
class Segmenter(PhotoModel):
    """Labels every pixel, after learning from tags alone. ``PhotoModel`` describes the other settings.

    background: whether photos show things that no tag names. Those get the class ``background``.
    tag_separator: what stands between tags in a cell, beside ``;``. By default also ``,`` and ``|``.

    Tags may be a file, a pandas table, a mapping from photo names, or a sequence with an entry for each
    photo. Without them, they come from a file among the photos, or from one subfolder for each class.
    After ``fit``, ``classes_`` names the indices in masks, and ``tag_report_`` ranks every pair of
    a training photo and a tag by the probability that the tag is wrong or missing.
    """

    background: bool = True
    tag_separator: str | None = None

    KIND: ClassVar[str] = "tag"
    PRESETS: ClassVar = {
        "default": "wrbmlib.default.tags.preset:DefaultPreset",
        "paper": "wrbmlib.wrbm.preset:PaperPreset",
    }

    def fit(self, photos: Any, tags: Any = None, mapper: Mapper = thread_map) -> Self:
        """Learn from tagged photos. ``mapper`` can spread the feature extraction over a cluster."""
        preset = self._new_preset()
        names, sources = gather(photos)
        listed, missing = read_tags(tags, names, folder_of(photos), self.tag_separator)
        used = {i: own for i, own in enumerate(listed) if own or (own is not None and self.background)}
        sources = Lazy(sources.__getitem__, list(used))
        refuse(UNREADABLE, missing + unreadable(sources))
        if unlisted := listed.count(None):
            log.warning("Skipped %d photos that the tags do not list.", unlisted)
        if untagged := len(names) - len(used) - unlisted:
            log.warning("Skipped %d photos that have no tags, as there is no background class.", untagged)
        first = [BACKGROUND] * self.background
        classes = first + sorted(set().union(*used.values()) - set(first))
        if len(used) < 2 or not 2 <= len(classes) <= UNLABELLED:
            raise InputError(
                f"Training needs at least 2 photos and 2 to {UNLABELLED} classes, counting any background. "
                f"There are {len(used)} photos and {len(classes)} classes."
            )
        for twins in near_twins(classes):
            log.warning(
                "The tags %r and %r are learnt as two classes. If they are one, mend them first.", *twins
            )
        table = np.array([[name in own or name in first for name in classes] for own in used.values()])
        prepared = preset.prepare(Lazy(as_photo, sources), mapper)
        given = table[:, len(first) :]
        audit = audit_tags(given, *preset.evidence(prepared, given))
        preset.learn(prepared, table, self.background, audit)
        self.tag_report_ = _rank(audit.log_odds, given, [names[i] for i in used], classes[len(first) :])
        return self._adopt(preset, classes)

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
