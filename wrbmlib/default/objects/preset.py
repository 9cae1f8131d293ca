"""The ``default`` preset of the foreground segmenter: the layered model on DINOv2 patches."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import ClassVar, Self

import cv2
import numpy as np
from pydantic import PositiveInt
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from wrbmlib.default.backbone import Backbone
from wrbmlib.default.groups import Groups, group_means, group_patches
from wrbmlib.default.objects.anchors import ATTENTION_ODDS, CENTRE_ODDS
from wrbmlib.default.objects.model import PatchwiseRBM, Photo
from wrbmlib.default.upsample import upsample_probability
from wrbmlib.errors import InputError, refuse
from wrbmlib.parallel import thread_map
from wrbmlib.rbm.arrays import State, misfits
from wrbmlib.settings import Seed, Settings, settings

_GROUPS = 48  # In a training photo: enough for a small object to get one of its own.
_CENTRING = 0.3  # The share of a photo's mean feature that is taken from its patches; it is mostly scene.


def coverage(mask: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """The part of each patch of a (rows, columns) grid that a mask covers."""
    return cv2.resize((mask != 0).astype(np.float32), (grid[1], grid[0]), interpolation=cv2.INTER_AREA)


@settings
class FeatureForeground(Settings):
    """Learns objects of any place, size and pose.

    model: the layered model's settings. It takes ``occlusion``, ``random_state`` and ``device`` from here.
    occlusion: add the layer in front of the object, which completes hidden parts.
    max_photos: training looks at all photos with a mask, and at most this many of the others and of the
        backgrounds, evenly spaced. Each takes up to 1 MB of memory.
    """

    backbone: Backbone = field(default_factory=Backbone)
    model: PatchwiseRBM = field(default_factory=PatchwiseRBM)
    occlusion: bool = False
    max_photos: PositiveInt = 400
    verbose: bool = True
    random_state: Seed = None
    device: str | None = None

    ARGUMENTS: ClassVar = {name: name for name in ("random_state", "device", "occlusion", "backbone")} | {
        name: f"backbone__{name}" for name in ("min_patches", "max_patches")
    }

    def new_model(self) -> PatchwiseRBM:
        """The unfitted model that these settings describe."""
        self.check_settings()
        return self.model.changed(
            occlusion=self.occlusion, random_state=self.random_state, device=self.device
        )

    def patches(self, photo: np.ndarray) -> np.ndarray:
        """(rows, columns, width): a photo as the visible units see it."""
        return _centred(self.backbone.describe(photo, self.device).features)

    def describe(self, photo: np.ndarray) -> Photo:
        """A training photo's patches and groups."""
        seen = self.backbone.describe(photo, self.device)
        patches, (member, groups) = _centred(seen.features), group_patches(seen, _GROUPS)
        y, x = (((np.arange(size) + 0.5) * 2 / size - 1) ** 2 for size in patches.shape[:2])
        features, off_centre = (group_means(member, _GROUPS, grid) for grid in (patches, np.add.outer(y, x)))
        saliency = ATTENTION_ODDS * groups.saliency - CENTRE_ODDS * off_centre
        return Photo(patches, member, Groups(features.astype(np.float16), groups.area, saliency))

    def _spaced(self, indices: Sequence[int]) -> list[int]:
        count = min(len(indices), self.max_photos)
        return [indices[k * len(indices) // count] for k in range(count)]

    def _describe_all(self, photos: Sequence[np.ndarray], rows: list[int], title: str) -> list[Photo]:
        described = thread_map(self.describe, (photos[row] for row in rows))
        return list(tqdm(described, title, len(rows), delay=1, disable=not self.verbose))

    def fit_background(self, backgrounds: Sequence[np.ndarray]) -> Self:
        """Learn the background from photos without the object. A fitted foreground is kept."""
        model = self.new_model()
        described = self._describe_all(backgrounds, self._spaced(range(len(backgrounds))), "Backgrounds")
        return self.set_background(model.fit_background(described).get_background() | self._identity())

    def get_background(self) -> State:
        """The background model, for ``set_background`` of any preset with this backbone."""
        return self._fitted().get_background() | self._identity()

    def set_background(self, state: State) -> Self:
        """Use a saved background, in place of any other. A fitted foreground is kept."""
        identity = self._checked(state)
        keep = hasattr(getattr(self, "model_", None), "foreground_")
        self.model_: PatchwiseRBM = (self._fitted() if keep else self.new_model()).set_background(state)
        self.identity_ = identity
        return self

    def fit(self, photos: Sequence[np.ndarray], masks: Mapping[int, np.ndarray] | None = None) -> Self:
        """Learn the object from RGB photos. ``masks`` gives boolean masks of some, by photo index."""
        refuse("Masks that cannot be used", misfits(photos, masks or {}))
        model = self.new_model().set_background(self.get_background())
        masks = masks or {}
        rows = [*masks, *self._spaced([row for row in range(len(photos)) if row not in masks])]
        described = self._describe_all(photos, rows, "Photos")
        given = {k: coverage(masks[row], described[k].patches.shape) for k, row in enumerate(masks)}
        self.model_ = model.fit(described, given)
        return self

    def predict_proba(self, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities of the visible mask and of the completed shape, at the photo's own size."""
        model = self._fitted()
        coarse, whole = model.infer(self.patches(photo))
        visible = upsample_probability(photo, coarse)
        if not model.occlusion:
            return visible, visible
        # A hidden outline follows no edge of the photo.
        return visible, (visible + cv2.resize((whole - coarse).clip(0), photo.shape[1::-1])).clip(0, 1)

    def get_state(self) -> State:
        """Everything learnt, as named arrays."""
        return self._fitted().get_state() | self._identity()

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``, for a preset with the same settings."""
        self.identity_ = self._checked(state)
        self.model_ = self.new_model().set_state(state)
        return self

    def _identity(self) -> State:
        return {"backbone": self.backbone.stamp()}

    def _checked(self, state: State) -> np.ndarray:
        if "backbone" not in state:
            raise InputError("This model was not learnt by the default preset; learn it again with that.")
        self.backbone.verify(state["backbone"])
        return state["backbone"]

    def _fitted(self) -> PatchwiseRBM:
        check_is_fitted(self, msg="Call fit_background or set_background of %(name)s first.")
        self.backbone.verify(self.identity_)
        return self.model_


def _centred(features: np.ndarray) -> np.ndarray:
    features = features.astype(np.float32)
    return (features - _CENTRING * features.mean((0, 1))).astype(np.float16)
