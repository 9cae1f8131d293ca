"""How a photo becomes visible units."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from pydantic import PositiveInt

from wrbmlib.default.backbone import Backbone
from wrbmlib.default.familiar import COMPONENTS, Landmarks
from wrbmlib.default.groups import Groups, group_patches, spaced, unit
from wrbmlib.parallel import Mapper
from wrbmlib.rbm.arrays import State, nest, unnest
from wrbmlib.rbm.whitening import Whitening
from wrbmlib.settings import Fraction, Settings, settings

_PHOTOS, _PATCHES = 128, 160  # Evenly spaced photos, and patches of each, that suffice to find components.
_EARLY_WHITENING = 0.5  # A few directions, such as brightness, would otherwise drown the early layers.
_POOLING_POWER = 0.3  # A small thing earns a tag as a large one does, so area counts little in a summary.
_POOLED_WEIGHT, _LANDMARK_WEIGHT = 1.5, 2.0  # Beside the class token, which overlooks small things.


class Seen(NamedTuple):
    """One photo's features."""

    visible: np.ndarray  # (rows, columns, components)
    uncentred: np.ndarray  # the same, with the photo's mean left in
    member: np.ndarray  # (rows, columns): each patch's group
    groups: Groups
    summary: np.ndarray  # of the whole photo: its class token, pooled groups and likeness to the landmarks
    strangeness: float
    foreign: np.ndarray  # (patches,): that of each patch


@settings
class PatchFeatures(Settings):
    """The principal components of each of the backbone's layers. The last layer's come first.

    components, early_components: how many of the last layer, and of each earlier one.
    centring: the share of a photo's mean that is taken from its patches. More keeps a label from being
        learnt from the scene around it; 1 would erase a class that fills its photo.
    """

    backbone: Backbone = field(default_factory=Backbone)
    components: PositiveInt = 256
    early_components: PositiveInt = 96
    centring: Fraction = 0.5

    def fit(self, photos: Sequence[np.ndarray], device: str | None, mapper: Mapper) -> Self:
        """Find the components."""
        self.stamp_ = self.backbone.stamp()
        chosen = (photos[row] for row in spaced(len(photos), _PHOTOS))
        samples = list(mapper(partial(self._some, device), chosen))
        *early, last = np.concatenate(samples).swapaxes(0, 1)
        self.whitenings_ = [Whitening.fit(last, self.components, 0)]
        self.whitenings_ += [Whitening.fit(rows, self.early_components, _EARLY_WHITENING) for rows in early]
        looks = (self.whitenings_[0](own[:, -1])[:, :COMPONENTS] for own in samples)
        self.landmarks_ = Landmarks.fit([own - self.centring * own.mean(0) for own in looks])
        return self

    def _some(self, device: str | None, photo: np.ndarray) -> np.ndarray:
        patches = np.concatenate(self.backbone.describe(photo, device).features)
        return patches[np.random.default_rng(0).permutation(len(patches))[:_PATCHES]]

    def project(self, features: np.ndarray) -> np.ndarray:
        """The components of (..., layers, width) features, before centring."""
        rows = features.reshape(-1, *features.shape[-2:])
        parts = [whitening(rows[:, k - 1]) for k, whitening in enumerate(self.whitenings_)]
        return np.hstack(parts).reshape(*features.shape[:-2], -1)

    def describe(self, photo: np.ndarray, device: str | None = None) -> Seen:
        """One photo's features."""
        self.backbone.verify(self.stamp_)
        patches = self.backbone.describe(photo, device)
        uncentred = self.project(patches.features)
        member, groups = group_patches(uncentred, patches.attention)
        scene = self.centring * uncentred.mean((0, 1))
        groups = groups._replace(features=(groups.features - scene).astype(np.float16))
        weight = groups.area**_POOLING_POWER
        pooled = weight / weight.sum() @ groups.features
        likeness = self.landmarks_.likeness(groups.features[groups.area > 0])
        token = unit(patches.summary.astype(np.float32))
        summary = np.concatenate([token, _POOLED_WEIGHT * unit(pooled), _LANDMARK_WEIGHT * likeness])
        visible = uncentred - scene
        strangeness = self.landmarks_.strangeness(visible.reshape(member.size, -1))
        return Seen(visible, uncentred, member, groups, summary, *strangeness)

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        parts = {f"layer{k}": whitening.state() for k, whitening in enumerate(self.whitenings_)}
        return nest(**parts, landmarks=self.landmarks_._asdict()) | {"backbone": self.stamp_}

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        layers = range(1 + len(self.backbone.early_layers))
        self.whitenings_ = [Whitening(**unnest(state, f"layer{k}")) for k in layers]
        self.stamp_, self.landmarks_ = state["backbone"], Landmarks(**unnest(state, "landmarks"))
        return self
