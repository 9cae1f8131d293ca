"""From photos and their tags, strokes or masks to a model that labels every pixel."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from wrbmlib.default.audit import audit_tags
from wrbmlib.errors import InputError, log, refuse
from wrbmlib.files.cells import near_twins
from wrbmlib.files.classes import BACKGROUND, UNLABELLED
from wrbmlib.files.outputs import Labelled
from wrbmlib.files.photos import as_photo, unreadable
from wrbmlib.files.sources import Lazy, folder_of, is_one_photo
from wrbmlib.files.tags import read_tags
from wrbmlib.memo import Memo
from wrbmlib.parallel import Mapper, thread_map
from wrbmlib.rbm.arrays import State, nest, unnest
from wrbmlib.segmenters.advice import warn_of_labels
from wrbmlib.segmenters.base import UNREADABLE, PhotoModel
from wrbmlib.segmenters.labels import LabelReader, Labels, are_masks
from wrbmlib.segmenters.report import TagReport
from wrbmlib.segmenters.scoring import mask_overlap, tag_overlap
from wrbmlib.settings import settings


@settings
class Segmenter(PhotoModel):
    """Labels every pixel, after learning from tags, strokes or masks.

    background: whether photos show things that no tag names. Those get the class ``background``.
    tag_separator: what stands between tags in a cell, beside ``;``. By default also ``,`` and ``|``.
    ``PhotoModel`` describes the other settings.

    Tags may be a file, a pandas table, a mapping from photo names, a sequence with an entry for each photo,
    or a table of 0 and 1. Without them, they come from a file among the photos, or from one subfolder for
    each class. After ``fit``, ``classes_`` names the indices in masks.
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
        mapper: Mapper | None = None,
        *,
        masks: Any = None,
        mask_classes: Sequence[str] | None = None,
    ) -> Self:
        """Learn from the photos' tags, from masks of some of them, or from both.

        tags: as scikit-learn's ``y``, this may instead be a sequence of masks.
        masks: a folder, a mapping from a photo's index or name, or a sequence with ``None`` for the other
            photos. 255 is unlabelled, so a few strokes are a mask too.
        mask_classes: the name of each index in masks that are arrays; by default, the ``classes_`` that the
            tags give.
        mapper: can spread the feature extraction over a cluster.
        """
        self.check_settings()
        self.learn(self.reader().read(photos, tags, masks, mask_classes), mapper)
        self._indexed = None if mask_classes is None else list(mask_classes)
        return self

    def reader(self) -> LabelReader:
        """What reads tags and masks for ``learn``."""
        return LabelReader(self.background, self.tag_separator)

    def learn(self, labels: Labels, mapper: Mapper | None = None, memo: Memo | None = None) -> Self:
        """The part of ``fit`` after the labels are read. A ``memo`` makes it quick if only masks change."""
        preset, mapper, memo = self._new_preset(), mapper or thread_map, memo or Memo()
        if labels.masks and self.preset == "paper":
            raise InputError("The paper preset learns from tags alone; use the default preset with masks.")
        self._check(labels, memo)
        first, photos, tags = int(self.background), Lazy(as_photo, labels.sources), labels.tags
        if self.preset == "paper":
            preset.learn(prepared := preset.prepare(photos, mapper), tags, self.background)
            odds = audit_tags(tags[:, first:], preset.summaries(prepared)).log_odds
        else:
            warn_of_labels(tags, labels.classes, labels.drawn)
            odds = preset.fit(photos, tags, self.background, labels.masks, mapper, memo).tag_odds_[:, first:]
        self._indexed = None
        self._report = TagReport(labels.names[: len(tags)], tags[:, first:], odds.astype(np.float32))
        return self._adopt(preset, labels.classes)

    def _check(self, labels: Labels, memo: Memo) -> None:
        sources, classes = labels.sources, labels.classes
        refuse(UNREADABLE, labels.missing + memo.recall("unreadable", partial(unreadable, sources)))
        if len(labels.tags) == 1 or not 2 <= len(classes) <= UNLABELLED:
            raise InputError(
                f"Training needs at least 2 photos and 2 to {UNLABELLED} classes, counting any background. "
                f"There are {len(sources)} photos and {len(classes)} classes."
            )
        if not len(labels.tags) and self.background and BACKGROUND not in labels.drawn:
            raise InputError("The masks show no background. Draw some, or train with --no-background.")
        for twins in near_twins(classes):
            log.warning(
                "The tags %r and %r are learnt as two classes. If they are one, mend them first.", *twins
            )

    @property
    def tag_report_(self) -> pd.DataFrame:
        """Every pair of a training photo and a tag, ranked by the probability that it is wrong or missing."""
        return self._report.ranked(self.classes_[len(self.classes_) - self._report.given.shape[1] :])

    def _contents(self) -> tuple[dict[str, Any], State]:
        header, state = super()._contents()
        return header | {"indexed": self._indexed}, state | nest(report=self._report.state())

    def _restore(self, header: dict[str, Any], state: State) -> Self:
        self._report, self._indexed = TagReport.from_state(unnest(state, "report")), header.get("indexed")
        return super()._restore(
            header, {key: own for key, own in state.items() if not key.startswith("report.")}
        )

    def predict_proba(self, photos: Any, tags: Any = None) -> Any:
        """(height, width, classes) for each photo, seen whole. ``predict`` gives the highest."""
        check_is_fitted(self, "preset_")
        preset = self.preset_
        return self._each(
            lambda photo, own: preset.probabilities(photo, preset.describe(photo), own), photos, tags
        )

    def score(self, photos: Any, y: Any = None, mask_classes: Sequence[str] | None = None) -> float:
        """From 0 to 1, with tags unknown. Higher is better.

        If ``y`` has masks, as arrays or in a folder, this is their mean IoU. If it has tags, it is the mean
        IoU, over the tags, of the photos that have a tag and those in which it is painted. Arrays are
        numbered as ``mask_classes`` says, by default as in ``fit``, or else as ``classes_``.
        """
        check_is_fitted(self, "preset_")
        y = [y] if is_one_photo(photos) and not isinstance(y, str | Path | Mapping) else y
        if are_masks(y) or folder_of(y) or (isinstance(y, str | Path) and Path(y).suffix == ".xml"):
            indexed = mask_classes or self._indexed or self.classes_
            return mask_overlap(self._mask, self.classes_, photos, y, indexed)
        labels = self.reader().read(photos, y, None, None)
        refuse(UNREADABLE, labels.missing)
        return tag_overlap(self._mask, self.classes_, labels)

    def _mask(self, photo: np.ndarray) -> np.ndarray:
        return self._label(False, photo, None).mask

    def review(self, photos: Any, tags: Any = None, *, masks: str | Path, classes: Sequence[str] = ()) -> Any:
        """A widget for notebooks that offers photos to correct with a brush, and trains this model on them.

        masks: the folder that the strokes are saved in. It may hold masks already.
        classes: any to draw beside those that the tags and masks name.
        """
        if not find_spec("anywidget"):
            raise InputError("The brush needs anywidget. In wrbmlib's checkout, run: pip install '.[review]'")
        review = resolve_name("wrbmlib.review.loop:Review")(self, photos, tags, Path(masks), classes)
        return resolve_name("wrbmlib.review.widget:Brush")(review)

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

    def _label_as_published(self, photo: np.ndarray, allowed: np.ndarray | None) -> Labelled:
        regions = self.preset_.describe(photo)
        shares = self.preset_.shares(regions, allowed)
        doubt = 1 - shares.max(1)[regions.layout].mean()
        return Labelled(self.preset_.paint(photo, regions, shares, allowed), float(doubt))
