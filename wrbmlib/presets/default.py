"""The ``default`` preset: competing RBM blocks on DINOv2 patches, with masks that follow edges."""

from collections.abc import Sequence
from dataclasses import field
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeFloat
from scipy.special import expit

from wrbmlib.base import State, nest, settings, unnest
from wrbmlib.features.grouping import unit
from wrbmlib.features.upsample import upsample_labels
from wrbmlib.models.audit import Audit, audit_tags, leave_one_out
from wrbmlib.models.mixture import Bags, GatedWRBM
from wrbmlib.presets.patches import Collection, PatchFeatures
from wrbmlib.presets.preset import Mapper, Preset

_NEUTRAL_EVIDENCE = 0.27  # Neighbours' evidence below this speaks against a tag.


@settings
class DefaultPreset(Preset):
    """The best that we have.

    neighbour_hint: weight of the evidence that a group's look-alikes are in photos with a tag.
    saliency_hint: weight of the evidence that a group is an object and not background.
    background_hint: log odds by which the background is favoured. Raise it if objects spill.
    doubt_tags: learn from the audit's beliefs, which withstands wrong and missing tags.
    """

    features: PatchFeatures = field(default_factory=PatchFeatures)
    model: GatedWRBM = field(default_factory=GatedWRBM)
    neighbour_hint: NonNegativeFloat = 3.0
    saliency_hint: NonNegativeFloat = 0.3
    background_hint: float = -0.7
    doubt_tags: bool = True

    def prepare(self, photos: Sequence[np.ndarray], mapper: Mapper = map) -> Collection:
        self.check_settings()
        return self.features.fit(photos, self.model.device, mapper)

    def audit(self, prepared: Collection, tags: np.ndarray) -> Audit:
        groups = prepared.groups
        pooled = (groups.area[:, None] ** 0.3 @ groups.features)[:, 0] / (groups.area**0.3).sum(
            1, keepdims=True
        )
        photos = np.hstack(
            [unit(part - part.mean(0)) for part in (groups.summary.astype(np.float32), pooled)]
        )
        best_groups = np.sort(prepared.share(tags), 1)[:, -2:].mean(1)
        return audit_tags(tags, [leave_one_out(photos, tags), best_groups])

    def learn(
        self, prepared: Collection, tags: np.ndarray, background: bool, audit: Audit | None = None
    ) -> Self:
        beliefs, first, groups = tags.astype(np.float32), int(background), prepared.groups
        if self.doubt_tags:
            beliefs[:, first:] = expit((audit or self.audit(prepared, tags[:, first:])).log_odds)
        hints = self.neighbour_hint * (prepared.evidence(beliefs) - _NEUTRAL_EVIDENCE)
        if background:
            hints[..., 0] = self.background_hint - self.saliency_hint * groups.saliency
        self.model.fit(Bags(groups.features, groups.area, hints, beliefs), background)
        return self

    def describe(self, photo: np.ndarray) -> np.ndarray:
        return self.features.transform(photo, self.model.device)

    def patch_probabilities(self, features: np.ndarray, tags: np.ndarray | None = None) -> torch.Tensor:
        """(patches, labels), before any smoothing."""
        log_p = self.model.predict_log_proba(features.reshape(-1, features.shape[2]))
        if tags is not None and tags.any():
            log_p[:, torch.tensor(~tags, device=log_p.device)] = -torch.inf
        return log_p.softmax(1)

    def label(self, photo: np.ndarray, features: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
        return upsample_labels(
            photo, self.features.smooth(features, self.patch_probabilities(features, tags))
        )

    def get_state(self) -> State:
        return nest(features=self.features.get_state(), model=self.model.get_state())

    def set_state(self, state: State) -> Self:
        self.features.set_state(unnest(state, "features"))
        self.model.set_state(unnest(state, "model"))
        return self
