"""The ``paper`` preset of the foreground segmenter: the masked RBM on small pictures."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import cv2
import numpy as np
from pydantic import PositiveInt
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from wrbmlib.errors import InputError, refuse
from wrbmlib.masked.model import MaskedRBM
from wrbmlib.masked.pictures import grey, patches
from wrbmlib.progress import progress
from wrbmlib.rbm.arrays import State, misfits
from wrbmlib.settings import Fraction, Seed, Settings, settings

_BATCH_SIZE = 50  # Small, so that a few hundred photos give several updates an epoch.
_BACKGROUND_CROPS = 6000
# Settings of MaskedRBM that suit 32 x 32 faces. Several short chains give steadier masks than one long one.
_MODEL: dict[str, Any] = {"n_background": 256, "learning_rate": 0.01, "n_sweeps": 36, "n_chains": 4}
_GREYS, _MOST_GREY = (40, 215), 0.02  # A photo with a smaller share of such levels is black and white.
_PRETRAINING, _RESTARTS, _LEAST_EPOCHS = 10, 20, 5  # A tenth of the epochs; times a run; epochs between them.
_MASK_SHARE = 0.2
"""Photos with a mask are repeated until they are about this part of the training images."""


@settings
class PixelForeground(Settings):
    """Learns objects that have about the same place and size in every photo.

    size: photos are scaled to size x size pixels. Time grows with its square.
    occlusion: add the layer in front of the object, which completes hidden parts.
    units: ``beta`` for grey levels, ``bernoulli`` for black and white; ``auto`` follows the backgrounds.
    colour: model red, green and blue instead of brightness, which takes three times as long.
    max_area: about how much of a photo the object covers. Given masks replace it by their own mean.
    n_components: the foreground's hidden units.
    n_updates: length of training, in batches, whatever the number of photos.
    """

    size: PositiveInt = 32
    occlusion: bool = False
    units: Literal["auto", "beta", "bernoulli"] = "auto"
    colour: bool = False
    max_area: Fraction = 0.3
    n_components: PositiveInt = 64
    n_updates: PositiveInt = 1000
    verbose: bool = True
    random_state: Seed = None
    device: str | None = None

    ARGUMENTS: ClassVar = {name: name for name in ("random_state", "device", "occlusion", "size")}

    def _model(self, units: str) -> MaskedRBM:
        return MaskedRBM(
            units=units,  # type: ignore[arg-type]
            n_components=self.n_components,
            background_iter=math.ceil(2 * self.n_updates * _BATCH_SIZE / _BACKGROUND_CROPS),
            batch_size=_BATCH_SIZE,
            occlusion=self.occlusion,
            verbose=self.verbose,
            random_state=self.random_state,
            device=self.device,
            **_MODEL,
        )

    def _picture(self, photo: np.ndarray, size: int) -> np.ndarray:
        small = cv2.resize(photo, (size, size), interpolation=cv2.INTER_AREA)
        return small / np.float32(255) if self.colour else grey(small)

    def _values(self, pictures: np.ndarray) -> np.ndarray:
        return pictures > 0.5 if self.model_.units == "bernoulli" else pictures

    def fit_background(self, backgrounds: Sequence[np.ndarray]) -> Self:
        """Learn the background from crops of photos without the object. A fitted foreground is kept."""
        self.check_settings()
        pictures, binary = [], True
        for photo in progress(backgrounds, "Reading backgrounds", wanted=bool(self.verbose)):
            binary = binary and bool(np.mean((photo > _GREYS[0]) & (photo < _GREYS[1])) < _MOST_GREY)
            pictures.append(self._picture(photo, 2 * self.size))
        if not pictures:
            raise InputError("The background model needs at least one photo without the object.")
        units = self.units if self.units != "auto" else "bernoulli" if binary else "beta"
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        crops = patches(pictures, _BACKGROUND_CROPS, self.size, rng, zoom=(1, 2))
        model = self._model(units).fit_background(crops > 0.5 if units == "bernoulli" else crops)
        return self.set_background(model.get_background())

    def get_background(self) -> State:
        """The background model, for ``set_background`` of any preset with this size and colour."""
        return self._fitted().get_background()

    def set_background(self, state: State) -> Self:
        """Use a saved background, in place of any other. A fitted foreground is kept."""
        self.check_settings()
        wanted = (self.size, self.size, 3) if self.colour else (self.size, self.size)
        if (shape := tuple(state["image_shape"].tolist())) != wanted:
            raise InputError(
                f"The background was learned with size {shape[0]} {'in colour' if shape[2:] else 'in grey'}; "
                "use the same settings, or learn it again."
            )
        units = state["units"].tobytes().decode() if self.units == "auto" else self.units
        keep = hasattr(getattr(self, "model_", None), "foreground_")
        self.model_: MaskedRBM = (self.model_ if keep else self._model(units)).set_background(state)
        return self

    def fit(self, photos: Sequence[np.ndarray], masks: Mapping[int, np.ndarray] | None = None) -> Self:
        """Learn the object from RGB photos. ``masks`` gives boolean masks of some, by photo index."""
        refuse("Masks that cannot be used", misfits(photos, masks or {}))
        self.check_settings()
        model = self._model(self._fitted().units).set_background(self.get_background())
        reading = progress(photos, "Reading photos", wanted=bool(self.verbose))
        images = [self._picture(photo, self.size) for photo in reading]
        given: dict[int, np.ndarray] = {}
        copies = round(_MASK_SHARE * len(images) / len(masks)) if masks else 0
        for index, mask in (masks or {}).items():
            small = cv2.resize(mask.astype(np.float32), (self.size,) * 2, interpolation=cv2.INTER_AREA) > 0.5
            given |= dict.fromkeys([index, *range(len(images), len(images) + copies)], small)
            images += [images[index]] * copies
        n_iter = math.ceil(self.n_updates / math.ceil(len(images) / _BATCH_SIZE))
        model.set_params(
            n_iter=n_iter,
            pretrain_iter=n_iter // _PRETRAINING,
            restart_every=max(n_iter // _RESTARTS, _LEAST_EPOCHS),
        )
        model.set_params(max_area=float(np.mean(list(given.values()))) if given else self.max_area)
        self.model_ = model.fit(self._values(np.stack(images)), masks=given)
        return self

    def predict_proba(self, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities of the visible mask and of the completed shape, at the photo's own size."""
        model = self._fitted().set_params(random_state=0)  # The same photo always gets the same masks.
        visible, completed, _ = model.infer(self._values(self._picture(photo, self.size)[None]))
        size = photo.shape[1::-1]
        return cv2.resize(visible[0].clip(0, 1), size), cv2.resize(completed[0].clip(0, 1), size)

    def get_state(self) -> State:
        """All learned parameters as named arrays."""
        return self._fitted().get_state()

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``, for a preset with the same settings."""
        self.model_ = self._model(state["background.units"].tobytes().decode()).set_state(state)
        return self

    def _fitted(self) -> MaskedRBM:
        check_is_fitted(self, msg="Call fit_background or set_background of %(name)s first.")
        return self.model_
