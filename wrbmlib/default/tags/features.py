"""How photos become visible units, and which groups of other photos look like each group."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from tqdm import tqdm

from wrbmlib.default.backbone import Backbone
from wrbmlib.default.groups import Groups, affinity, group_means, group_patches, unit
from wrbmlib.parallel import Mapper, stacked
from wrbmlib.rbm.arrays import State, nest, unnest
from wrbmlib.rbm.whitening import Whitening
from wrbmlib.settings import Settings, settings
from wrbmlib.wrbm.graph import NeighbourIndex

_BORDER_FLOOR = 0.3  # Of an even share of the border. It bounds the saliency of a group that avoids it.
# The search for look-alikes weakens leading components and the photo's mean, so that the scene matters less.
_SEARCH_COMPONENTS, _SEARCH_WHITENING, _SEARCH_CENTRING = 128, 0.3, 0.5
_SEARCH_DECAY, _SEARCH_BUDGET = 0.2, 1500  # As in ``NeighbourIndex.graph``, for points of length 1.
_LEAST_EXCESS = 0.05  # Below it, a vote is chance, and is not scaled up.


class TrainingPhotos(NamedTuple):
    """Their groups, and each group's nearest groups in other photos."""

    groups: Groups  # stacked, with features as the visible units see them
    summaries: np.ndarray  # (photos, width): the class tokens
    neighbour_photo: np.ndarray  # (photos * groups, neighbours)
    neighbour_weight: np.ndarray  # the same shape; rows sum to 1

    def share(self, tags: np.ndarray) -> np.ndarray:
        """(photos, groups, labels): how much of each group's neighbourhood lies in photos with each tag."""
        photo, weight = torch.tensor(self.neighbour_photo), torch.tensor(self.neighbour_weight)
        total = torch.nn.functional.embedding_bag(
            photo, torch.tensor(tags).float(), mode="sum", per_sample_weights=weight
        )
        return total.numpy().reshape(*self.groups.area.shape, -1)

    def votes(self, tags: np.ndarray) -> np.ndarray:
        """From 0 to 1: how far ``share`` exceeds chance, relative to the photo's best group for that tag."""
        chance = tags.mean(0, dtype=np.float32)
        excess = ((self.share(tags) - chance) / (1 - chance).clip(_LEAST_EXCESS)).clip(0)
        return excess / excess.max(1, keepdims=True).clip(_LEAST_EXCESS)


@settings
class PatchFeatures(Settings):
    """DINOv2 patches, reduced to their principal components.

    components: how many the visible units see.
    groups: a training photo is pooled into this many groups of alike patches.
    neighbours: how many groups of other photos each group is compared with.
    smoothing: sharpness of the affinity along which a photo's patches share their probabilities.
        Lower gives cleaner large regions, and loses small objects.
    """

    backbone: Backbone = field(default_factory=Backbone)
    components: PositiveInt = 256
    groups: PositiveInt = 40
    neighbours: PositiveInt = 24
    smoothing: PositiveFloat = 10.0

    def fit(self, photos: Sequence[np.ndarray], device: str | None, mapper: Mapper) -> TrainingPhotos:
        """Find the components, and describe the training photos."""
        self.stamp_ = self.backbone.stamp()
        pooled = tqdm(
            mapper(partial(self._pool, device=device), photos), "Features", len(photos), leave=False
        )
        features, area, saliency, summaries = stacked(pooled, len(photos))
        self.whitening_ = Whitening.fit(features[area > 0], self.components, power=0)
        groups = Groups(stacked(([self.whitening_(own)] for own in features), len(photos))[0], area, saliency)
        return TrainingPhotos(groups, summaries, *self._neighbours(groups))

    def _pool(self, photo: np.ndarray, device: str | None) -> tuple[np.ndarray, ...]:
        """An object is what the class token attends to and what avoids the border."""
        patches = self.backbone.describe(photo, device)
        member, (features, area, attention) = group_patches(patches, self.groups)
        border = np.ones(patches.features.shape[:2], np.float32)
        border[1:-1, 1:-1] = 0
        outside = np.log(group_means(member, self.groups, border) / border.mean() + _BORDER_FLOOR)
        return features, area, attention - outside, patches.summary

    def _neighbours(self, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
        points = groups.features[..., :_SEARCH_COMPONENTS]
        points = points / points.std((0, 1)).clip(1e-3) ** _SEARCH_WHITENING
        points -= _SEARCH_CENTRING * groups.area[:, None] @ points
        photo = np.repeat(np.arange(len(points)), self.groups)
        index = NeighbourIndex(unit(points).reshape(len(photo), -1), photo)
        graph = index.graph(None, self.neighbours, _SEARCH_DECAY, _SEARCH_BUDGET, groups.area.ravel() > 0)
        return photo[graph.neighbours], graph.similarity / graph.similarity.sum(1, keepdims=True).clip(1e-30)

    def transform(self, photo: np.ndarray, device: str | None = None) -> np.ndarray:
        """(rows, columns, components) for one photo."""
        self.backbone.verify(self.stamp_)
        features = self.backbone.describe(photo, device).features
        return self.whitening_(features.reshape(-1, features.shape[2])).reshape(*features.shape[:2], -1)

    def smooth(self, features: np.ndarray, probabilities: torch.Tensor) -> np.ndarray:
        """Share (patches, labels) probabilities among alike patches; the result has the grid's shape."""
        rows = torch.tensor(features, device=probabilities.device).flatten(0, 1)
        return (affinity(rows, self.smoothing) @ probabilities).cpu().numpy().reshape(*features.shape[:2], -1)

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        return nest(whitening=self.whitening_.state()) | {"backbone": self.stamp_}

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        self.whitening_, self.stamp_ = Whitening(**unnest(state, "whitening")), state["backbone"]
        return self
