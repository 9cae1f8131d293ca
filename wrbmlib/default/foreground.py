"""The ``default`` preset with one class, which is on every photo. Backgrounds are photos without its tag."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import ClassVar, Self

import cv2
import numpy as np
import torch

from wrbmlib.default.completion import Completion
from wrbmlib.default.examples import Rows
from wrbmlib.default.features import Seen
from wrbmlib.default.groups import Groups, group_patches, spaced
from wrbmlib.default.preset import DefaultPreset, TrainingPhotos
from wrbmlib.errors import InputError
from wrbmlib.files.outputs import Labelled
from wrbmlib.files.sources import Keyed, Lazy
from wrbmlib.memo import Memo
from wrbmlib.parallel import Mapper, stacked, thread_map
from wrbmlib.progress import progress
from wrbmlib.rbm.arrays import State, nest, unnest
from wrbmlib.settings import Fraction, settings

_BACKGROUNDS = 200  # Photos, evenly spaced, whose groups a background keeps.
_SHARPNESS, _LEAST_PEAK = 10, 0.5  # This floor keeps a photo without the object empty.
_SMOOTHED = 20  # Patches. For an object of this size or more, the best patch must have like ones behind it.
_GROUPING_STEP = 5  # The backbone's own features are many, and every fifth is enough to group them by.
_REMEMBERED = 12_000  # Patches that a model keeps, to learn again from when its background is replaced.


def with_background(rows: Rows, features: np.ndarray, area: np.ndarray) -> Rows:
    """The rows and the stacked groups of backgrounds, which count as much together, however many they are."""
    photo = rows.photo.max() + 1 + np.indices(area.shape)[0].ravel()
    shares = np.tile(np.array([1, 0], np.float32), (area.size, 1))
    more = Rows(np.concatenate(features).astype(np.float16), shares, area.ravel(), photo)
    return Rows.joined([rows, more.weighing(rows.weight.sum())])


@settings
class ObjectPreset(DefaultPreset):
    """Learns an object of any place, size and pose.

    occlusion: complete the object's hidden parts too, with ``completion``.
    threshold: the part of its photo's best probability at which the object begins. It is below a half since
        tags tend to find only an object's most telling parts; with whole masks, a half is used.
    """

    completion: Completion = field(default_factory=Completion)
    occlusion: bool = False
    threshold: Fraction = 0.36

    ARGUMENTS: ClassVar = DefaultPreset.ARGUMENTS | {
        "occlusion": "occlusion",
        "size": "features__backbone__side",
    }

    def fit_background(self, backgrounds: Sequence[np.ndarray], mapper: Mapper = thread_map) -> Self:
        """Describe photos without the object. A fitted model then learns again, against these."""
        self.check_settings()
        rows = spaced(len(backgrounds), _BACKGROUNDS)
        pooled = progress(mapper(self._pool, (backgrounds[row] for row in rows)), "Backgrounds", len(rows))
        features, area = stacked(pooled, len(rows))
        backbone = self.features.backbone
        network = {"backbone": backbone.stamp(), "early_layers": np.array(backbone.early_layers)}
        return self.set_background({"features": features, "area": area} | network)

    def _pool(self, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Groups of the backbone's own features, which any model can take its components from."""
        patches = self.features.backbone.describe(photo, self.model.device)
        groups = group_patches(patches.features, patches.attention, _GROUPING_STEP)[1]
        return groups.features.reshape(-1, *patches.features.shape[2:]), groups.area

    def get_background(self) -> State:
        """The background, for ``set_background`` of any preset with this backbone."""
        if not hasattr(self, "background_"):
            raise InputError("This model was trained without backgrounds, so it has none to save.")
        return self.background_

    def set_background(self, state: State) -> Self:
        """Use a saved background, in place of any other."""
        self.features.backbone.verify(state["backbone"])
        self.background_ = state
        if hasattr(self, "memory_"):
            self.model.fit(*with_background(self.memory_, *self._others(self.memory_.visible))[:3])
        return self

    def _others(self, visible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features and areas of the background's groups, as this model sees them.

        If it was saved with other early layers, these are predicted from the last, as they go in ``visible``.
        """
        features, area = self.background_["features"], self.background_["area"]
        if self.background_["early_layers"].tolist() == self.features.backbone.early_layers:
            features = self.features.project(features)
        else:
            last, rows = self.features.whitenings_[0](features[:, :, -1]), visible.astype(np.float32)
            features = last @ np.linalg.lstsq(rows[:, : last.shape[2]], rows, rcond=1e-3)[0]
        return features - self.features.centring * area[:, None] @ features, area

    def fit_object(
        self,
        photos: Sequence[np.ndarray],
        masks: Mapping[int, np.ndarray] | None = None,
        mapper: Mapper = thread_map,
    ) -> Self:
        """Learn the object. ``masks``, by photo index, have 1 for it, 0 for the rest and 255 for either."""
        masks = masks or {}
        chosen = sorted({*spaced(len(photos), self.max_photos), *masks})
        photos = Lazy(photos.__getitem__, chosen)
        masks = Keyed(masks.__getitem__, {k: row for k, row in enumerate(chosen) if row in masks})
        return self.fit(photos, np.ones((len(photos), 2), bool), True, masks, mapper)

    def learn(
        self, prepared: TrainingPhotos, tags: np.ndarray, background: bool, memo: Memo | None = None
    ) -> Self:
        """Every photo has the tag, so there is nothing to audit."""
        examples, others = prepared.examples, None
        if hasattr(self, "background_"):
            some = list(examples.values())
            others = self._others(np.concatenate([some[k].visible for k in spaced(len(some), 50)]))
        without = [
            Groups(own, area, *np.zeros((3, len(area)))) for own, area in zip(*others or (), strict=True)
        ]
        shares = self.place(examples, {row: tags[row] for row in examples}, True, Memo(), without)
        rows = self.labelled(examples, shares)
        self.teach(examples, shares, with_background(rows, *others) if others else rows)
        masked = any(example.is_masked for example in examples.values())
        self.memory_, self.threshold_ = rows.thinned(_REMEMBERED), np.array(0.5 if masked else self.threshold)
        if self.occlusion:
            drawn = {row: own for row, example in examples.items() if (own := example.drawn) is not None}
            shapes = shares | {
                row: own + shares[row] * (1 - own.sum(1, keepdims=True)) for row, own in drawn.items()
            }
            self.completion.fit(
                ((examples[row], own[:, 1]) for row, own in shapes.items()), self.model.random_state
            )
        return self

    def _weighed(self, p: torch.Tensor, alike: torch.Tensor) -> torch.Tensor:
        """The photo probably shows the object, so its patches are judged beside its best."""
        shown = p[:, 1].lerp(alike @ p[:, 1], min(1, float(self.sizes_[1]) / _SMOOTHED))
        shown = (_SHARPNESS * (shown / shown.max().clamp_min(_LEAST_PEAK) - float(self.threshold_))).sigmoid()
        return torch.stack([1 - shown, shown], 1)

    def _hidden(self, seen: Seen, visible: np.ndarray) -> np.ndarray:
        """P(the object is hidden) at each pixel. A hidden outline follows no edge of the photo."""
        shown = cv2.resize(visible.astype(np.float32), seen.member.shape[::-1], interpolation=cv2.INTER_AREA)
        return cv2.resize(self.completion.hidden(seen.visible, shown), visible.shape[::-1])

    def assess(self, photo: np.ndarray, seen: Seen, tags: np.ndarray | None = None) -> Labelled:
        found = super().assess(photo, seen, tags)
        if not self.occlusion:
            return found
        return found._replace(completed=found.mask | (self._hidden(seen, found.mask) > 0.5))

    def predict_proba(self, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities of the visible mask and of the completed shape, at the photo's own size."""
        seen = self.describe(photo)
        visible = self.probabilities(photo, seen)[..., 1]
        if not self.occlusion:
            return visible, visible
        return visible, np.maximum(visible, self._hidden(seen, visible > 0.5))

    def get_state(self) -> State:
        """Everything learnt, the background included."""
        return (
            super().get_state()
            | {"threshold": self.threshold_}
            | nest(
                memory=self.memory_._asdict(),
                background=getattr(self, "background_", {}),
                completion=self.completion.get_state() if self.occlusion else {},
            )
        )

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``, for a preset with the same settings."""
        self.memory_, self.threshold_ = Rows(**unnest(state, "memory")), state["threshold"]
        if background := unnest(state, "background"):
            self.background_ = background
        if self.occlusion:
            self.completion.set_state(unnest(state, "completion"))
        return super().set_state(state)
