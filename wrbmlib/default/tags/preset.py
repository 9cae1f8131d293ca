"""The ``default`` preset: competing RBM blocks on DINOv2 patches, with masks that follow edges."""

from collections.abc import Sequence
from dataclasses import field
from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat
from scipy.special import expit

from wrbmlib.default.audit import Audit, audit_tags
from wrbmlib.default.groups import unit
from wrbmlib.default.tags.features import PatchFeatures, TrainingPhotos
from wrbmlib.default.tags.model import GatedWRBM
from wrbmlib.default.upsample import upsample_labels
from wrbmlib.parallel import Mapper, thread_map
from wrbmlib.rbm.arrays import State, nest, unnest
from wrbmlib.settings import Settings, settings

_NEUTRAL_VOTE = 0.27  # A vote of the neighbours below this speaks against a tag.
_AUDIT_AREA_POWER = 0.3  # A small thing earns a tag as a large one does, so area counts little.
_AUDIT_GROUPS = 2  # That vouch for a tag; one alone may be an accident.


@settings
class DefaultPreset(Settings):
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

    ARGUMENTS: ClassVar = {
        "random_state": "model__random_state",
        "device": "model__device",
        "backbone": "features__backbone",
    }

    def prepare(self, photos: Sequence[np.ndarray], mapper: Mapper = thread_map) -> TrainingPhotos:
        """Fit the features, and describe the training photos. This half of training ignores the tags."""
        self.check_settings()
        return self.features.fit(photos, self.model.device, mapper)

    def evidence(self, prepared: TrainingPhotos, tags: np.ndarray) -> list[np.ndarray]:
        """What the audit judges the tags by: whole photos, and their groups' look-alikes."""
        weight = prepared.groups.area**_AUDIT_AREA_POWER
        pooled = (weight[:, None] @ prepared.groups.features)[:, 0] / weight.sum(1, keepdims=True)
        photos = np.hstack(
            [unit(part - part.mean(0)) for part in (prepared.summaries.astype(np.float32), pooled)]
        )
        best_groups = np.sort(prepared.share(tags), 1)[:, -_AUDIT_GROUPS:].mean(1)
        return [photos, best_groups]

    def learn(
        self, prepared: TrainingPhotos, tags: np.ndarray, background: bool, audit: Audit | None = None
    ) -> Self:
        """Train on boolean (photos, labels) tags. ``audit`` is that of these tags, if it is at hand."""
        beliefs, first, groups = tags.astype(np.float32), int(background), prepared.groups
        if self.doubt_tags:
            audit = audit or audit_tags(tags[:, first:], *self.evidence(prepared, tags[:, first:]))
            beliefs[:, first:] = expit(audit.log_odds)
        hints = self.neighbour_hint * (prepared.votes(beliefs) - _NEUTRAL_VOTE)
        if background:
            hints[..., 0] = self.background_hint - self.saliency_hint * groups.saliency
        self.model.fit(groups, hints, beliefs, background)
        return self

    def describe(self, photo: np.ndarray) -> np.ndarray:
        """One photo's features."""
        return self.features.transform(photo, self.model.device)

    def patch_probabilities(self, features: np.ndarray, tags: np.ndarray | None = None) -> torch.Tensor:
        """(patches, labels), before any smoothing."""
        log_p = self.model.predict_log_proba(features.reshape(-1, features.shape[2]))
        if tags is not None and tags.any():
            log_p[:, torch.tensor(~tags, device=log_p.device)] = -torch.inf
        return log_p.softmax(1)

    def label(self, photo: np.ndarray, features: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
        """The photo's mask, using only the labels in ``tags`` if those are given."""
        return upsample_labels(
            photo, self.features.smooth(features, self.patch_probabilities(features, tags))
        )

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        return nest(features=self.features.get_state(), model=self.model.get_state())

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        self.features.set_state(unnest(state, "features"))
        self.model.set_state(unnest(state, "model"))
        return self
