"""How the ``default`` presets turn photos into visible units, and patch probabilities into pixels."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from tqdm import tqdm

from wrbmlib.base import Settings, State, nest, settings, unnest
from wrbmlib.features.backbone import Backbone
from wrbmlib.features.grouping import Groups, group_patches, unit
from wrbmlib.models.graph import NeighbourIndex
from wrbmlib.models.mixture import affinity
from wrbmlib.models.whitening import Whitening
from wrbmlib.presets.preset import Mapper


class Collection(NamedTuple):
    """Training photos as groups of patches, each with its nearest groups in other photos."""

    groups: Groups  # stacked, with features as the visible units see them
    neighbour_photo: np.ndarray  # (photos * groups, neighbours)
    neighbour_weight: np.ndarray  # the same shape; rows sum to 1

    def share(self, tags: np.ndarray) -> np.ndarray:
        """(photos, groups, labels): how much of each group's neighbourhood lies in photos with each tag."""
        photo, weight = torch.tensor(self.neighbour_photo), torch.tensor(self.neighbour_weight)
        total = torch.nn.functional.embedding_bag(
            photo, torch.tensor(tags).float(), mode="sum", per_sample_weights=weight
        )
        return total.numpy().reshape(*self.groups.area.shape, -1)

    def evidence(self, tags: np.ndarray) -> np.ndarray:
        """From 0 to 1: how far ``share`` exceeds chance, relative to the photo's best group for that tag."""
        chance = tags.mean(0, dtype=np.float32)
        excess = ((self.share(tags) - chance) / (1 - chance).clip(0.05)).clip(0)
        return excess / excess.max(1, keepdims=True).clip(0.05)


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

    def fit(
        self, photos: Sequence[np.ndarray], device: str | None = None, mapper: Mapper = map
    ) -> Collection:
        """Find the components, and describe the training photos."""
        self.stamp_ = self.backbone.stamp()
        pooled = mapper(partial(self._pool, device=device), photos)
        groups = Groups(*map(np.stack, zip(*tqdm(pooled, "Features", len(photos), leave=False), strict=True)))
        self.whitening_ = Whitening.fit(groups.features[groups.area > 0], self.components, power=0)
        visible = np.empty((*groups.area.shape, self.whitening_.axes.shape[1]), np.float32)
        for row, features in zip(visible, groups.features, strict=True):
            row[:] = self.whitening_(features)
        groups = groups._replace(features=visible)
        return Collection(groups, *self._neighbours(groups))

    def _pool(self, photo: np.ndarray, device: str | None) -> Groups:
        return group_patches(self.backbone.describe(photo, device), self.groups)

    def _neighbours(self, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
        """The search weakens leading components and the photo's mean, so that the scene matters less."""
        points = groups.features[..., :128]
        points = points / points.std((0, 1)).clip(1e-3) ** 0.3
        points -= 0.5 * groups.area[:, None] @ points
        photo = np.repeat(np.arange(len(points)), self.groups)
        index = NeighbourIndex(unit(points).reshape(len(photo), -1), photo)
        graph = index.graph(None, self.neighbours, decay=0.2, budget=1500, active=groups.area.ravel() > 0)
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
