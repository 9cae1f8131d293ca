"""The masked RBM of Heess, Le Roux and Winn (2011): learn one kind of object from cluttered images."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.ndimage import gaussian_filter
from sklearn.base import TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from wrbmlib.errors import InputError
from wrbmlib.masked.guide import OBJECT, Guide
from wrbmlib.masked.layers import VALUES_AT_ONCE, Layer, Layers
from wrbmlib.masked.shape import ShapeModel
from wrbmlib.masked.training import Training
from wrbmlib.masked.units import RBMS, UNITS, Joint, UnitKind
from wrbmlib.progress import progress
from wrbmlib.rbm.arrays import State, as_rows, make_generator, nest, pick_device, unnest
from wrbmlib.rbm.estimators import RBM
from wrbmlib.rbm.learner import Learner
from wrbmlib.rbm.units import Units
from wrbmlib.settings import Fraction, Seed, Settings, settings

_CLUTTER = 4000  # Background images that are kept for the guide to learn from.
# The occluder's shapes: how many are drawn, how many blobs fit across an image, and the RBM that learns them.
_BLOBS, _BLOBS_ACROSS = 5000, 6
_COVER_RBM = {"n_components": 64, "n_iter": 20, "learning_rate": 0.02, "batch_size": 100}


@settings
class MaskedRBM(TransformerMixin, Settings):
    """An object's joint shape and appearance RBM, in front of a background RBM.

    Images ``X`` are an array or tensor of shape (n, height, width) or (n, height, width, channels).
    Call ``fit_background`` or ``set_background``, then ``fit``.

    units: ``beta`` for pixels from 0 to 1, ``bernoulli`` for binary ones, ``gaussian`` for features
        scaled so that their noise has variance 1.
    n_components: the foreground's hidden units. Too many let it explain the clutter too.
    first_bias: added to their biases before joint training. At about -5 they start off, and each comes to
        stand for one kind of object, which makes codes easier to classify but learning slower.
    n_iter: epochs of joint training.
    pretrain_iter: epochs of training the appearance on whole images first; it helps aligned objects.
    n_background, background_iter, background_rate: the background's hidden units, epochs and learning rate.
    learning_rate, batch_size, weight_decay: of Adam, for the foreground.
    persistent_from, persistent_rate: the part of joint training that is done by CD-1, and the learning
        rate of the stochastic maximum likelihood that follows. It diverges at the rates that CD-1 takes.
    outlier: the probability that a background pixel is uniform noise (footnote 6).
    outlier_from: the part of joint training that is done without outliers first.
    reward: nats granted for each foreground pixel at the start of training, falling to 0 at its end.
    first_area: until there is a guide, training holds the masks' mean area within these bounds. Otherwise
        they shrink away if the object moves about, or cover everything if the backgrounds are plain.
    max_area: a bound on that area that holds throughout.
    restart_every, restart_sweeps: every so many epochs, each training image's latents are found afresh
        by so many annealed sweeps, lest they keep an early mistake. With 0 sweeps they never are.
    coldness: annealing first scales the foreground's hidden log odds by this. Use 0.25 with a low
        ``first_bias``, or unusually bright or dark objects are missed.
    guide_rounds: times that the guide (``masked.guide``) learns from the masks, and mends them; twice as
        many with ``occlusion``. With 0 there is none, as in the paper, and ``first_area`` holds throughout.
    guide_from: the part of joint training that is done before the guide learns from the masks.
    guide_weight: weight of its log odds beside the layers' own.
    occlusion: add a layer in front of the object, so that hidden parts are completed.
    shape_updates: with a guide, a ``ShapeModel`` of so many updates completes them.
    cover: the part of an image that the occluding layer is expected to cover.
    n_sweeps, n_chains: length and number of an image's Gibbs chains in prediction; more are steadier.
    verbose: show progress bars.
    """

    units: UnitKind = "beta"
    n_components: PositiveInt = 128
    first_bias: float = 0.0
    n_iter: NonNegativeInt = 30
    pretrain_iter: NonNegativeInt = 0
    n_background: PositiveInt = 128
    background_iter: PositiveInt = 20
    background_rate: PositiveFloat = 0.02
    learning_rate: PositiveFloat = 0.02
    batch_size: PositiveInt = 100
    weight_decay: NonNegativeFloat = 0.1
    persistent_from: Fraction = 1.0
    persistent_rate: PositiveFloat = 0.001
    outlier: Annotated[float, Field(ge=0, lt=1)] = 0.3
    outlier_from: Fraction = 0.0
    reward: NonNegativeFloat = 0.0
    first_area: tuple[Fraction, Fraction] = (0.3, 0.5)
    max_area: Fraction = 1.0
    restart_every: PositiveInt = 6
    restart_sweeps: NonNegativeInt = 8
    coldness: Annotated[float, Field(gt=0, le=1)] = 0.07
    guide_rounds: NonNegativeInt = 8
    guide_from: Annotated[float, Field(gt=0, le=1)] = 0.4
    guide_weight: PositiveFloat = 2.0
    occlusion: bool = False
    shape_updates: PositiveInt = 1000
    cover: Annotated[float, Field(gt=0, lt=1)] = 0.35
    n_sweeps: PositiveInt = 60
    n_chains: PositiveInt = 1
    verbose: bool = False
    random_state: Seed = None
    device: str | None = None

    def plain_rbm(self, units: str | None = None, **changes: Any) -> RBM:
        """An unfitted one-layer RBM with the foreground's size and way of learning, but for ``changes``."""
        rbm = RBMS[units or self.units](optimizer="adam", persistent=False, centred=True, anneal=True)
        names = ["n_components", "n_iter", "learning_rate", "batch_size", "verbose", "random_state", "device"]
        return rbm.set_params(**{name: getattr(self, name) for name in names} | changes)

    def fit_background(self, X: Any) -> Self:
        """Learn the background from images without the object. A fitted foreground is kept."""
        self.check_settings()
        rbm = self.plain_rbm(
            n_components=self.n_background, n_iter=self.background_iter, learning_rate=self.background_rate
        )
        shape = _image_shape(X)
        layer, x = _fit_layer(rbm, X), _pixels(X, rbm.units, torch.device("cpu"))
        clutter = {"clutter": x[:: math.ceil(len(x) / _CLUTTER)].numpy().copy()}
        return self.set_background(layer.state() | self._describe(shape) | clutter)

    def _describe(self, shape: tuple[int, ...]) -> State:
        return {"image_shape": np.array(shape), "units": np.array(list(self.units.encode()), np.uint8)}

    def get_background(self) -> State:
        """The background model as named arrays, for ``set_background`` of any model of such images.

        It holds some of the background images too, unless it came from ``set_state``.
        """
        self._need_background()
        clutter = {} if self.clutter_ is None else {"clutter": self.clutter_}
        return self.background_.state() | self._describe(self.image_shape_) | clutter

    def set_background(self, state: State) -> Self:
        """Use a saved background, in place of any other. A fitted foreground is kept."""
        self.check_settings()
        shape, units = tuple(state["image_shape"].tolist()), state["units"].tobytes().decode()
        if units != self.units:
            raise InputError(f"The background has {units} units, but this model has {self.units} units.")
        if hasattr(self, "foreground_"):
            self._check_shape(shape, "The background's images")
        self.background_ = Layer.from_state(UNITS[units], state, pick_device(self.device))
        self.image_shape_, self.clutter_ = shape, state.get("clutter")
        return self

    def fit(
        self, X: Any, y: Any = None, *, masks: Mapping[int, Any] | None = None, backgrounds: Any = None
    ) -> Self:
        """Learn the object from images that each show one. ``y`` is ignored.

        masks: visible masks of shape (height, width) by image index, for any of the images.
        backgrounds: images to pass to ``fit_background`` first.
        """
        if backgrounds is not None:
            self.__dict__.pop("foreground_", None)
            self.fit_background(backgrounds)
        for _ in self.epochs(X, masks):
            pass
        return self

    def epochs(
        self, X: Any, masks: Mapping[int, Any] | None = None, resume: State | None = None
    ) -> Iterator[Training]:
        """``fit`` step by step: yields the training before its first epoch and after each one.

        resume: a ``Training.state()`` from the same images and settings. The run then ends exactly as
            if it had never stopped.
        """
        self.check_settings()
        if resume is not None:
            self.set_state(resume)
        x = self._values(X)
        given = self._given(masks or {}, x)
        generator = make_generator(self.random_state, x.device)
        if resume is None:
            self.foreground_ = self._first_foreground(X)
            self.cover_: Layer | None = None
            self.guide_: Guide | None = None
            self.shapes_: ShapeModel | None = None
            if self.occlusion:
                self.add_occluder()
        learner = Learner(
            self.foreground_, generator, self.learning_rate, centred=True, weight_decay=self.weight_decay
        )
        training = Training(self, learner, self.layers().start(x), x, given)
        if resume is not None:
            training.restore(resume)
        yield training
        for _ in progress(range(training.epoch, self.n_iter), "Foreground", wanted=bool(self.verbose)):
            training.run_epoch()
            yield training

    def _first_foreground(self, X: Any) -> Layer:
        """Appearance weights from a plain RBM of whole images, and a shape that says nothing yet."""
        plain = _fit_layer(self.plain_rbm(n_iter=self.pretrain_iter), X)
        pad = (self._n_pixels, 0)
        weights, bias = (torch.nn.functional.pad(p, pad) for p in (plain.weights, plain.visible_bias))
        hidden_bias = plain.hidden_bias + self.first_bias
        return Layer(Joint(plain.units, self._n_pixels), weights, bias, hidden_bias, plain.resting)

    def new_guide(self) -> Guide:
        """An untaught guide for these images."""
        shape = math.prod(self.image_shape_[2:]), *self.image_shape_[:2]
        return Guide(shape, self.cover_ is not None, self.foreground_.weights.device)

    def new_shapes(self) -> ShapeModel:
        """An unfitted model of whole shapes."""
        return ShapeModel(n_updates=self.shape_updates, random_state=self.random_state, device=self.device)

    def hint(self, x: Tensor, given: Tensor | None = None) -> Tensor:
        """What the guide and any given masks add to eq. 4 for the sampler's rows; see ``Layers.sweep``."""
        hint = x.new_zeros(len(x), 1, self._n_pixels)
        if self.guide_:
            hint = self.guide_weight * self.guide_.scores(x)[:, OBJECT:]
        if given is not None:
            hint[:, 0] = hint[:, 0].where(given < 0, (given - 0.5) * math.inf)
        return hint

    def add_occluder(self) -> Self:
        """Put the occluding layer in front of a fitted object, as ``occlusion=True`` does before training.

        Its shapes are random smooth blobs. They stay fixed, or they would learn the object's outline.
        Any guide is dropped, since it knows no occluder, so ``occlusion=True`` gives better masks.
        """
        self._need_background()
        self.guide_ = self.shapes_ = None
        grid = self.image_shape_[:2]
        noise = check_random_state(self.random_state).normal(size=(_BLOBS, *grid))
        field = gaussian_filter(noise, (0, *np.divide(grid, _BLOBS_ACROSS)), mode="wrap")
        rbm = self.plain_rbm("bernoulli", **_COVER_RBM)
        self.cover_ = _fit_layer(rbm, field > np.quantile(field, 1 - self.cover))
        return self.set_params(occlusion=True)

    def layers(self) -> Layers:
        """The fitted machines and their sampler."""
        check_is_fitted(self, "foreground_")
        return Layers(self.foreground_, self.background_, self.cover_, self.outlier, coldness=self.coldness)

    def infer(self, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities of the visible mask, the completed shape and the foreground's hidden units.

        The first two have shape (n, height, width), and are equal without ``occlusion``. They are Monte
        Carlo estimates; with a ``random_state``, the same ``X`` gives the same answer.
        """
        layers, x = self.layers(), self._values(X)
        generator = make_generator(self.random_state, x.device)
        parts = []
        for part in x.split(math.ceil(VALUES_AT_ONCE / x.shape[1] / self.n_chains)):
            rows, hint = (own.repeat_interleave(self.n_chains, 0) for own in (part, self.hint(part)))
            parts.append(layers.infer(rows, self.n_sweeps, generator, hint))
        visible, completed, codes = (
            torch.cat(chains).unflatten(0, (-1, self.n_chains)).mean(1).cpu().numpy()
            for chains in zip(*parts, strict=True)
        )
        grid = (-1, *self.image_shape_[:2])
        visible, completed = visible.reshape(grid), completed.reshape(grid)
        if self.guide_ and self.shapes_:
            shapes = self.shapes_.set_params(random_state=self.random_state)
            completed = np.maximum(visible, shapes.complete(self.guide_.shapes(x)))
        return visible, completed, codes

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability that each pixel shows the object, of shape (n, height, width)."""
        return self.infer(X)[0]

    def predict(self, X: Any) -> np.ndarray:
        """Boolean masks of shape (n, height, width)."""
        return self.predict_proba(X) > 0.5

    def transform(self, X: Any) -> np.ndarray:
        """Foreground codes of shape (n, n_components): the object, described without its background."""
        return self.infer(X)[2]

    def sample(self, n_samples: int = 1, n_steps: int = 1000) -> tuple[np.ndarray, np.ndarray]:
        """Shapes and appearances of new objects: the conditional means after Gibbs chains (footnote 4)."""
        joint = self.layers().joint
        generator = make_generator(self.random_state, self.foreground_.weights.device)
        shape, appearance = joint.split(joint.mean(self.foreground_.dream(n_samples, n_steps, generator)))
        return (
            shape.reshape(-1, *self.image_shape_[:2]).cpu().numpy(),
            joint.appearance.to_data(appearance).reshape(-1, *self.image_shape_).cpu().numpy(),
        )

    def get_state(self) -> State:
        """All learned parameters as named arrays, the background's included. No picture is among them."""
        layers = self.layers()
        return nest(
            foreground=layers.foreground.state(),
            background=layers.background.state() | self._describe(self.image_shape_),
            cover=layers.cover.state() if layers.cover else {},
            guide=self.guide_.state() if self.guide_ else {},
            shapes=self.shapes_.get_state() if self.shapes_ else {},
        )

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``, for a model with the same settings."""
        self.__dict__.pop("foreground_", None)
        self.set_background(unnest(state, "background"))
        device, cover = pick_device(self.device), unnest(state, "cover")
        joint = Joint(UNITS[self.units], self._n_pixels)
        self.foreground_ = Layer.from_state(joint, unnest(state, "foreground"), device)
        self.cover_ = Layer.from_state(UNITS["bernoulli"], cover, device) if cover else None
        self.guide_ = self.new_guide().restore(own) if (own := unnest(state, "guide")) else None
        self.shapes_ = self.new_shapes().set_state(own) if (own := unnest(state, "shapes")) else None
        return self

    @property
    def _n_pixels(self) -> int:
        return math.prod(self.image_shape_[:2])

    def _need_background(self) -> None:
        check_is_fitted(self, "background_", msg="Call fit_background or set_background of %(name)s first.")

    def _check_shape(self, shape: tuple[int, ...], what: str) -> None:
        if shape != self.image_shape_:
            raise InputError(f"{what} have shape {shape}, but the model's have {self.image_shape_}.")

    def _values(self, X: Any) -> Tensor:
        self._need_background()
        self._check_shape(_image_shape(X), "The images")
        units = self.background_.units
        return units.from_data(_pixels(X, units, self.background_.weights.device))

    def _given(self, masks: Mapping[int, Any], x: Tensor) -> Tensor:
        given = x.new_full((len(x), self._n_pixels), -1)
        for index, mask in masks.items():
            if not 0 <= index < len(x):
                raise InputError(f"Mask {index} has no image: there are {len(x)}, counted from 0.")
            if tuple(np.shape(mask)) != self.image_shape_[:2]:
                raise InputError(f"Mask {index} has shape {np.shape(mask)}, not {self.image_shape_[:2]}.")
            given[index] = as_rows(_flat(mask), x.device).flatten() != 0
        return given


def _pixels(X: Any, units: Units, device: torch.device) -> Tensor:
    """The images as float32 rows. Unlike scaled features, pixels leave their range only by rounding."""
    x = as_rows(_flat(X), device)
    units.check_range(x, slack=1e-5)
    return x


def _fit_layer(rbm: RBM, X: Any) -> Layer:
    x = _pixels(X, rbm.units, torch.device("cpu"))
    machine = RBM.fit(rbm, x).machine_  # With a progress bar, where BernoulliRBM.fit prints lines.
    codes = rbm.set_output(transform="default").transform(x)
    resting = torch.tensor(codes.mean(0), device=machine.weights.device)
    return Layer(**vars(machine), resting=resting)


def _image_shape(X: Any) -> tuple[int, ...]:
    shape = tuple(np.shape(X))
    if len(shape) not in (3, 4) or 0 in shape:
        raise InputError(
            f"Images must have shape (n, height, width) or (n, height, width, channels), not {shape}."
        )
    return shape[1:]


def _flat(X: Any) -> Any:
    return (X if isinstance(X, Tensor) else np.asarray(X)).reshape(len(X), -1)
