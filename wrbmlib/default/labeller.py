"""From a photo to its mask, with what ``preset.py`` has learnt."""

from dataclasses import field
from math import fsum
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.special import log_expit

from wrbmlib.default.features import PatchFeatures, Seen
from wrbmlib.default.groups import affinity
from wrbmlib.default.layers import PixelLayers, cells_of
from wrbmlib.default.model import GatedWRBM
from wrbmlib.default.tiles import blended, in_windows
from wrbmlib.default.upsample import upsample_labels, upsample_probabilities
from wrbmlib.files.outputs import Labelled
from wrbmlib.rbm.arrays import State, nest, unnest
from wrbmlib.settings import Settings, settings
from wrbmlib.wrbm.tags import led_by

PRESENCE = 0.7
"""Weight of the whole photo's opinion; its patches have already heard some of it."""
LARGE = 100.0
"""Patches in a photo. A class of this size is smoothed fully, and smaller ones less."""
_SMOOTHING, _SMOOTHED_COMPONENTS = 7.0, 128  # Sharpness of the affinity, and the features that it sees.
_UNKNOWN_TILE = np.array([448, 448])  # For a model that did not record the size of its training photos.
_DOUBT_POWER = 0.35  # A photo's share of wrong pixels grows about so with the product of two uncertainties.
_LEARNT = ("has_background", "presence", "sizes", "tile", "quality")


class Layered(NamedTuple):
    """A photo's cells, the classes that got a layer, and each one's probability at each cell."""

    cells: np.ndarray
    classes: np.ndarray
    planes: np.ndarray

    def uncertainty(self) -> float:
        """The mean probability that a cell's best class is wrong."""
        return max(0.0, 1 - float(self.planes.max(0).mean()))


def _uncertainty(opinions: torch.Tensor) -> float:
    return max(0.0, 1 - float(opinions.amax(1).mean()))


def _assessed(mask: np.ndarray, cells: float, patches: float, strangeness: float) -> Labelled:
    return Labelled(mask, max((cells * patches) ** _DOUBT_POWER, strangeness), strangeness)


@settings
class Labeller(Settings):
    """The parts that a new photo passes through."""

    features: PatchFeatures = field(default_factory=PatchFeatures)
    model: GatedWRBM = field(default_factory=GatedWRBM)
    layers: PixelLayers = field(default_factory=PixelLayers)

    def describe(self, photo: np.ndarray) -> Seen:
        """One photo's features."""
        return self.features.describe(photo, self.model.device)

    def expected(self, summary: np.ndarray) -> np.ndarray:
        """What the whole photo adds to the log probability of each class."""
        if not self.presence_.size:
            return np.zeros((*summary.shape[:-1], 1), np.float32)
        return PRESENCE * log_expit(summary @ self.presence_[:-1] + self.presence_[-1])

    def _opinions(self, seen: Seen, tags: np.ndarray | None) -> torch.Tensor:
        """(patches, labels), before the patches hear of each other."""
        log_p = self.model.predict_log_proba(np.concatenate(seen.visible)).cpu()
        if tags is not None and tags.any():
            return (log_p + torch.tensor(tags).log()).softmax(1)
        p = (log_p + torch.from_numpy(self.expected(seen.summary))).softmax(1)
        if self.has_background_:  # No tag names what is like nothing in training.
            p = p.lerp(torch.eye(p.shape[1])[0], torch.from_numpy(seen.foreign)[:, None])
        return p

    def patch_probabilities(self, seen: Seen, tags: np.ndarray | None = None) -> np.ndarray:
        """(rows, columns, labels), using only the labels in any ``tags``."""
        return self._smoothed(seen, self._opinions(seen, tags))

    def _smoothed(self, seen: Seen, p: torch.Tensor, whole: bool = True) -> np.ndarray:
        """The opinions of a whole photo or a tile on its grid, after the patches have heard each other."""
        alike = affinity(
            torch.from_numpy(np.concatenate(seen.uncentred)[:, :_SMOOTHED_COMPONENTS]), _SMOOTHING
        )
        p = self._weighed(p, alike) if whole else p
        # Alike patches share their probabilities. That cleans large things, and would erase small ones.
        p = p.lerp(alike @ p, p @ torch.from_numpy(self.sizes_ / LARGE).clamp_max(1)[:, None])
        return p.numpy().reshape(*seen.member.shape, -1)

    def _weighed(self, p: torch.Tensor, alike: torch.Tensor) -> torch.Tensor:
        """A photo's (patches, labels) probabilities, after what else is known of such photos."""
        return p

    def layered(self, photo: np.ndarray, patches: np.ndarray) -> Layered:
        """The photo's layers, from the probabilities of its patches."""
        cells = cells_of(photo, patches.shape)
        return Layered(cells, *self.layers.infer(cells, patches))

    def label(self, photo: np.ndarray, features: Seen, tags: np.ndarray | None = None) -> np.ndarray:
        """The photo's mask, using only the labels in ``tags`` if those are given."""
        return self.assess(photo, features, tags).mask

    def assess(self, photo: np.ndarray, seen: Seen, tags: np.ndarray | None = None) -> Labelled:
        """The mask, and how far to doubt it."""
        opinions = self._opinions(seen, tags)
        layered = self.layered(photo, self._smoothed(seen, opinions))
        mask = upsample_labels(photo, *layered)
        return _assessed(mask, layered.uncertainty(), _uncertainty(opinions), seen.strangeness)

    def probabilities(self, photo: np.ndarray, seen: Seen, tags: np.ndarray | None = None) -> np.ndarray:
        """(height, width, labels). The stranger the photo, the nearer they are to even."""
        patches = self.patch_probabilities(seen, tags)
        p = upsample_probabilities(photo, *(layered := self.layered(photo, patches)), patches.shape[2])
        allowed = tags if tags is not None and tags.any() else np.ones(p.shape[2], bool)
        p *= 1 - (even := min(seen.strangeness, 0.99))
        p += (even * allowed / allowed.sum()).astype(np.float32)
        return led_by(upsample_labels(photo, *layered), p)

    def tiled(self, photo: np.ndarray, tags: np.ndarray | None = None) -> Labelled:
        """Like ``assess``, for a picture that is much larger than the training photos."""
        tiles, uncertainty, cells = [], [], []

        def predict(tile: np.ndarray) -> np.ndarray:
            opinions = self._opinions(seen := self.describe(tile), tags)
            tiles.append((_uncertainty(opinions), seen.strangeness))
            return self._smoothed(seen, opinions, whole=False)

        def paint(window: np.ndarray, patches: np.ndarray) -> np.ndarray:
            layered = self.layered(window, patches)
            cells.append(patches.size)
            uncertainty.append(patches.size * layered.uncertainty())
            return upsample_labels(window, *layered)

        size = self.tile_ if self.tile_.all() else _UNKNOWN_TILE
        mask = in_windows(photo, blended(photo, size, predict), paint)
        return _assessed(mask, fsum(uncertainty) / sum(cells), *np.mean(sorted(tiles), 0))

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        parts = nest(features=self.features.get_state(), model=self.model.get_state())
        return parts | {name: getattr(self, f"{name}_") for name in _LEARNT}

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        self.features.set_state(unnest(state, "features"))
        self.model.set_state(unnest(state, "model"))
        self.has_background_, self.presence_, self.sizes_, self.tile_, self.quality_ = map(
            state.__getitem__, _LEARNT
        )
        return self
