"""The ``default`` preset with one class, which is on every photo. Backgrounds are photos without its tag."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import ClassVar, Self

import cv2
import numpy as np
import torch
from tqdm import tqdm

from wrbmlib.default.completion import Completion
from wrbmlib.default.examples import Rows
from wrbmlib.default.features import spaced
from wrbmlib.default.groups import Groups, group_patches
from wrbmlib.default.layers import cells_of
from wrbmlib.default.preset import DefaultPreset
from wrbmlib.default.upsample import upsample_probability
from wrbmlib.errors import InputError
from wrbmlib.files.sources import Keyed, Lazy
from wrbmlib.parallel import stacked, thread_map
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

    def fit_background(self, backgrounds: Sequence[np.ndarray]) -> Self:
        """Describe photos without the object. A fitted model then learns again, against these."""
        self.check_settings()
        rows = spaced(len(backgrounds), _BACKGROUNDS)
        pooled = tqdm(
            thread_map(self._pool, (backgrounds[row] for row in rows)), "Backgrounds", len(rows), leave=False
        )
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

    def fit_object(self, photos: Sequence[np.ndarray], masks: Mapping[int, np.ndarray] | None = None) -> Self:
        """Learn the object. ``masks``, by photo index, have 1 for it, 0 for the rest and 255 for either."""
        masks = masks or {}
        chosen = sorted({*spaced(len(photos), self.max_photos), *masks})
        photos = Lazy(photos.__getitem__, chosen)
        masks = Keyed(masks.__getitem__, {k: row for k, row in enumerate(chosen) if row in masks})
        while True:
            examples, others = self.prepare(photos, masks=masks, n_labels=2).examples, None
            if hasattr(self, "background_"):
                others = self._others(
                    np.concatenate([examples[k].visible for k in spaced(len(examples), 50)])
                )
            without = [
                Groups(own, area, *np.zeros((3, len(area)))) for own, area in zip(*others or (), strict=True)
            ]
            shares = self.place(examples, dict.fromkeys(examples, np.ones(2, bool)), True, without)
            rows = self.labelled(examples, shares)
            self.teach(examples, shares, with_background(rows, *others) if others else rows)
            if not self._look_closer(True):
                break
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

    def probability(self, photo: np.ndarray, patches: np.ndarray) -> np.ndarray:
        """P(the object is shown) at each pixel, from the probabilities of the patches."""
        cells = cells_of(photo, patches.shape)
        classes, planes = self.layers.infer(cells, patches)
        return upsample_probability(photo, cells, planes[classes == 1].sum(0))

    def predict_proba(self, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities of the visible mask and of the completed shape, at the photo's own size."""
        patches = self.patch_probabilities(seen := self.describe(photo))
        visible = self.probability(photo, patches)
        if not self.occlusion:
            return visible, visible
        shown = cv2.resize(visible, patches.shape[1::-1], interpolation=cv2.INTER_AREA)
        # A hidden outline follows no edge of the photo.
        hidden = cv2.resize(self.completion.hidden(seen.visible, shown), photo.shape[1::-1])
        return visible, (visible + hidden).clip(0, 1)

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
