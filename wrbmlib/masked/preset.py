"""The ``paper`` preset of the foreground segmenter: the masked RBM on small pictures."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any, ClassVar, Literal, Self

import cv2
import numpy as np
from pydantic import PositiveInt
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from wrbmlib.errors import InputError, refuse
from wrbmlib.masked.model import MaskedRBM
from wrbmlib.masked.pictures import crops_of, grey, shares
from wrbmlib.masked.training import Training
from wrbmlib.progress import progress
from wrbmlib.rbm.arrays import State, misfits
from wrbmlib.settings import Fraction, Seed, Settings, settings

_BATCH_SIZE = 50  # Small, so that a few hundred photos give several updates an epoch.
_BACKGROUND_CROPS = 6000
_MOST_ZOOM = 16  # A background is cropped at every scale, from its own pixels to so many for one.
# Settings of MaskedRBM. Several short chains give steadier masks than one long one.
_MODEL = {
    "batch_size": _BATCH_SIZE,
    "n_background": 256,
    "learning_rate": 0.01,
    "n_sweeps": 18,
    "n_chains": 4,
}
_GREYS, _MOST_GREY = (40, 215), 0.02  # A photo with a smaller share of such levels is black and white.
_PRETRAINING, _RESTARTS, _LEAST_EPOCHS = 10, 20, 5  # A tenth of the epochs; times a run; epochs between them.
_UNGUIDED_AREA = 0.3  # A background without pictures teaches no guide, and masks then tend to spill.
_MASK_SHARE = 0.2
"""Photos with a mask are repeated until they are about this part of the training images."""


@settings
class PixelForeground(Settings):
    """Learns objects that are large, and roughly central in every photo.

    size: photos are scaled to size x size pixels. Time grows with its square.
    occlusion: add the layer in front of the object, which completes hidden parts.
    units: ``beta`` for grey levels, ``bernoulli`` for black and white; ``auto`` follows the backgrounds.
    colour: model red, green and blue instead of brightness, which takes three times as long.
    max_area: the most of a photo that the object covers, on average. Given masks set it to their own.
    n_components: the foreground's hidden units.
    n_updates: length of training, in batches, whatever the number of photos.
    model: further settings of ``MaskedRBM``. They override those that the preset derives.
    """

    size: PositiveInt = 32
    occlusion: bool = False
    units: Literal["auto", "beta", "bernoulli"] = "auto"
    colour: bool = False
    max_area: Fraction = 1.0
    n_components: PositiveInt = 128
    n_updates: PositiveInt = 1500
    model: dict[str, Any] = field(default_factory=dict)
    verbose: bool = True
    random_state: Seed = None
    device: str | None = None

    ARGUMENTS: ClassVar = {name: name for name in ("random_state", "device", "occlusion", "size")}

    def _model(self, units: str, **training: Any) -> MaskedRBM:
        shared = ("n_components", "occlusion", "verbose", "random_state", "device")
        values = {name: getattr(self, name) for name in shared} | _MODEL | training | {"units": units}
        values["background_iter"] = math.ceil(1.5 * self.n_updates * _BATCH_SIZE / _BACKGROUND_CROPS)
        return MaskedRBM.from_settings(values | self.model, "model")

    def _picture(self, photo: np.ndarray, size: Sequence[int] = ()) -> np.ndarray:
        small = cv2.resize(photo, size or (self.size, self.size), interpolation=cv2.INTER_AREA)
        return small / np.float32(255) if self.colour else grey(small)

    def fit_background(self, backgrounds: Sequence[np.ndarray]) -> Self:
        """Learn the background from crops of photos without the object. A fitted foreground is kept."""
        self.check_settings()
        if not len(backgrounds):
            raise InputError("The background model needs at least one photo without the object.")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        counts, parts, binary = shares(_BACKGROUND_CROPS, len(backgrounds), rng), [], True
        for row in progress(
            np.flatnonzero(counts).tolist(), "Reading backgrounds", wanted=bool(self.verbose)
        ):
            photo = backgrounds[row]
            binary = binary and bool(np.mean((photo > _GREYS[0]) & (photo < _GREYS[1])) < _MOST_GREY)
            scale = min(1, _MOST_ZOOM * self.size / min(photo.shape[:2]))
            picture = self._picture(photo, [round(scale * side) for side in photo.shape[1::-1]])
            zoom = np.exp(rng.random(counts[row]) * np.log(max(1, min(picture.shape[:2]) / self.size)))
            parts += crops_of(picture, self.size * zoom, self.size, rng)
        crops = rng.permutation(np.stack(parts))
        units = self.units if self.units != "auto" else "bernoulli" if binary else "beta"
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

    def images(self, photos: Iterable[np.ndarray]) -> np.ndarray:
        """RGB photos as ``model_`` takes them."""
        pictures = np.stack([self._picture(photo) for photo in photos])
        return pictures > 0.5 if self._fitted().units == "bernoulli" else pictures

    def fit(self, photos: Sequence[np.ndarray], masks: Mapping[int, np.ndarray] | None = None) -> Self:
        """Learn the object from RGB photos. ``masks`` gives boolean masks of some, by photo index."""
        for _ in self.epochs(photos, masks):
            pass
        return self

    def epochs(
        self,
        photos: Sequence[np.ndarray],
        masks: Mapping[int, np.ndarray] | None = None,
        resume: State | None = None,
    ) -> Iterator[Training]:
        """``fit`` step by step, as ``MaskedRBM.epochs``."""
        refuse("Masks that cannot be used", misfits(photos, masks or {}))
        self.check_settings()
        images = list(self.images(progress(photos, "Reading photos", wanted=bool(self.verbose))))
        given: dict[int, np.ndarray] = {}
        copies = round(_MASK_SHARE * len(images) / len(masks)) if masks else 0
        for index, mask in (masks or {}).items():
            small = cv2.resize(mask.astype(np.float32), (self.size,) * 2, interpolation=cv2.INTER_AREA) > 0.5
            given |= dict.fromkeys([index, *range(len(images), len(images) + copies)], small)
            images += [images[index]] * copies
        n_iter = math.ceil(self.n_updates / math.ceil(len(images) / _BATCH_SIZE))
        guided = self._fitted().clutter_ is not None
        most = self.max_area if guided else min(self.max_area, _UNGUIDED_AREA)
        model = self._model(
            self._fitted().units,
            n_iter=n_iter,
            pretrain_iter=math.ceil(n_iter / _PRETRAINING),
            restart_every=max(n_iter // _RESTARTS, _LEAST_EPOCHS),
            first_area=MaskedRBM.first_area if guided else (0, 1),
            max_area=float(np.mean(list(given.values()))) if given else most,
        )
        yield from model.set_background(self.get_background()).epochs(np.stack(images), given, resume)
        self.model_ = model

    def predict_proba(self, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities of the visible mask and of the completed shape, at the photo's own size."""
        model = self._fitted().set_params(random_state=0)  # The same photo always gets the same masks.
        visible, completed, _ = model.infer(self.images([photo]))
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
