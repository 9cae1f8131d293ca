"""The default foreground model: a masked RBM on backbone features. docs/foreground.md explains each step."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.utils.validation import check_is_fitted
from torch import Generator, Tensor

from wrbmlib.default.groups import Groups, affinity
from wrbmlib.default.objects.anchors import first_masks, moments
from wrbmlib.default.objects.windows import WINDOW, WindowLayers, windows
from wrbmlib.errors import InputError
from wrbmlib.masked.layers import Layer
from wrbmlib.masked.units import Joint
from wrbmlib.rbm.arrays import State, make_generator, nest, pick_device, unnest
from wrbmlib.rbm.learner import Learner, annealed
from wrbmlib.rbm.machine import Machine
from wrbmlib.rbm.units import Gaussian, Units
from wrbmlib.settings import Fraction, Seed, Settings, settings

_MOST_BACKGROUNDS = 300  # Photos whose groups a background keeps.
_REMEMBERED = 6000  # Patches that a foreground keeps, of photos with a mask and again of those without.
_BATCH_SIZE = 128
_FIRST_TRUST = 0.1  # How much first masks count, beside those that the model infers.
_FEW_MASKS = 0.7  # The threshold falls by this over 1 + masks, as new photos score lower than training ones.
_LEAST_PEAK = 0.5  # Of the object's typical score. This floor keeps a photo without the object empty.
_JOINT = Joint(Gaussian(), WINDOW)


class Photo(NamedTuple):
    """A training photo, as the model sees it."""

    patches: np.ndarray  # (rows, columns, width)
    member: np.ndarray  # (patches,): each one's group
    groups: Groups


class Memory(NamedTuple):
    """Training patches, from which the free energies are calibrated against any background."""

    features: Tensor
    target: Tensor
    weight: Tensor


@settings
class PatchwiseRBM(Settings):
    """A background RBM and a joint shape and appearance RBM, shared by all patches of a photo.

    n_components, n_background: hidden units of the foreground and of the background.
    n_updates, learning_rate: of CD-1 with Adam, each time that an RBM is trained.
    n_rounds: times that the training photos' masks are inferred afresh and the foreground is relearnt.
    n_sweeps: length of a photo's Gibbs chain.
    ridge: shrinkage of the weights of the free energies' terms.
    background_weight: how much the backgrounds count in those weights, beside the photos of the object.
    threshold: without masks, the part of its photo's best score at which a patch is as likely object as
        not. Raise it if masks spill.
    masked_threshold: with many masks, the same as a part of the object's typical score in training.
    gain: nats of evidence between scores of 0 and 1.
    shape_weight: weight of the shape's log odds beside that evidence.
    smoothing: without masks, sharpness of the affinity along which patches share their probabilities.
    unmasked_worth: all photos without a mask together count as much as this many with one.
    occlusion, cover: add a layer in front of the object, with this prior probability at each patch.
        Raise it to complete more boldly.
    """

    n_components: PositiveInt = 32
    n_background: PositiveInt = 32
    n_updates: PositiveInt = 150
    learning_rate: PositiveFloat = 0.01
    n_rounds: NonNegativeInt = 1
    n_sweeps: PositiveInt = 6
    ridge: PositiveFloat = 0.9
    background_weight: NonNegativeFloat = 3.0
    threshold: Fraction = 0.36
    masked_threshold: Fraction = 0.5
    gain: PositiveFloat = 10.0
    shape_weight: NonNegativeFloat = 0.3
    smoothing: PositiveFloat = 10.0
    unmasked_worth: NonNegativeFloat = 3.0
    occlusion: bool = False
    cover: Annotated[float, Field(gt=0, lt=1)] = 0.8
    random_state: Seed = None
    device: str | None = None

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=pick_device(self.device)).float()

    def _pool(self, photos: Iterable[Photo]) -> Groups:
        parts = zip(*(photo.groups for photo in photos), strict=True)
        return Groups(*(self._tensor(np.stack(part)) for part in parts))

    def _train(self, units: Units, v: Tensor, weight: Tensor, n_hidden: int, generator: Generator) -> Layer:
        """An RBM of the rows of ``v``, drawn in proportion to their weights."""
        drawn = torch.multinomial(weight + 1e-20, self.n_updates * _BATCH_SIZE, True, generator=generator)
        sample = v[drawn[:2000]]
        machine = Machine.initial(units, sample, n_hidden, generator)
        learner = Learner(machine, generator, self.learning_rate, centred=True)
        for update, rows in enumerate(drawn.split(_BATCH_SIZE)):
            learner.learning_rate = annealed(self.learning_rate, update, self.n_updates)
            learner.step(v[rows])
        learner.check()
        return Layer(**vars(machine), resting=machine.encode(sample).mean(0))

    def fit_background(self, photos: Sequence[Photo]) -> Self:
        """Learn the background from photos without the object. A fitted foreground is kept."""
        self.check_settings()
        if not len(photos):
            raise InputError("The background model needs at least one photo without the object.")
        generator = make_generator(self.random_state, pick_device(self.device))
        chosen = torch.randperm(len(photos), generator=generator, device=generator.device)
        pooled = self._pool(photos[index] for index in chosen[:_MOST_BACKGROUNDS].tolist())
        rows, weight = pooled.features.flatten(0, 1), pooled.weight.flatten()
        machine = self._train(Gaussian(), rows, weight, self.n_background, generator)
        return self.set_background(machine.state() | nest(groups=_arrays(pooled)))

    def get_background(self) -> State:
        """The background RBM, and the groups that it was learnt from."""
        check_is_fitted(self, "background_", msg="Call fit_background or set_background of %(name)s first.")
        return self.background_.state() | nest(groups=_arrays(self.groups_))

    def set_background(self, state: State) -> Self:
        """Use a saved background, in place of any other. A fitted foreground is kept, and calibrated anew."""
        self.check_settings()
        self.background_ = Layer.from_state(Gaussian(), state, pick_device(self.device))
        self.groups_ = Groups(*(self._tensor(state[f"groups.{name}"]) for name in Groups._fields))
        self.mean_ = self.groups_.features.mean((0, 1))
        self.spread_ = float((self.groups_.features - self.mean_).square().mean().sqrt()) + 1e-6
        if hasattr(self, "foreground_"):
            self._calibrate()
        return self

    def fit(self, photos: Sequence[Photo], masks: Mapping[int, np.ndarray] | None = None) -> Self:
        """Learn the object. ``masks`` gives, by photo index, the part of each patch that shows it."""
        self.get_background()
        if not len(photos):
            raise InputError("The foreground model needs at least one photo of the object.")
        generator = make_generator(self.random_state, pick_device(self.device))
        given = {index: self._tensor(mask).flatten() for index, mask in (masks or {}).items()}
        self.n_masks_ = len(given)
        pooled, backgrounds = (
            side._replace(features=(side.features - self.mean_) / self.spread_)
            for side in (self._pool(photos), self.groups_)
        )
        groups = first_masks(pooled, backgrounds, self.ridge, self.background_weight)
        visible = shapes = [
            given.get(index, groups[index][self._tensor(photo.member).long()])
            for index, photo in enumerate(photos)
        ]
        self._learn(photos, visible, shapes, given, _FIRST_TRUST * self.unmasked_worth, generator)
        for _ in range(self.n_rounds):
            inferred = [self._infer(photo.patches, generator) for photo in photos]
            visible = [given.get(index, beliefs[0]) for index, beliefs in enumerate(inferred)]
            shapes = [
                shown + (1 - shown) * (whole - seen)
                for shown, (seen, whole) in zip(visible, inferred, strict=True)
            ]
            self._learn(photos, visible, shapes, given, self.unmasked_worth, generator)
        return self

    def _learn(
        self,
        photos: Sequence[Photo],
        visible: list[Tensor],
        shapes: list[Tensor],
        given: Mapping[int, Tensor],
        unmasked_worth: float,
        generator: Generator,
    ) -> None:
        """Train the foreground on a sample of patches, given each photo's visible mask and whole shape."""
        n_unmasked, parts = len(photos) - len(given), []
        for index, photo in enumerate(photos):
            kind, worth = (len(given), 1.0) if index in given else (n_unmasked, unmasked_worth / n_unmasked)
            rows = torch.randperm(len(photo.member), generator=generator, device=generator.device)
            rows = rows[: -(-_REMEMBERED // kind)]
            window = shapes[index][windows(photo.patches.shape[:2], rows.device)[rows]]
            features = self._tensor(photo.patches.reshape(len(photo.member), -1)[rows.cpu().numpy()])
            weight = features.new_full((len(rows),), (worth + 1e-9) / len(rows))
            parts.append(((window > 0.5).float(), features, visible[index][rows], weight))
        window, features, target, weight = map(torch.cat, zip(*parts, strict=True))
        self.memory_ = Memory(features, target, weight / weight.sum())
        v = torch.cat([window, features], 1)
        self.foreground_ = self._train(_JOINT, v, weight * target**2, self.n_components, generator)
        self._calibrate()

    def layers(self) -> WindowLayers:
        """The fitted machines and their sampler."""
        check_is_fitted(self, "foreground_")
        return WindowLayers(
            self.foreground_, self.background_, self.shape_weight, self.cover * self.occlusion
        )

    def _calibrate(self) -> None:
        """Weigh the free energies' terms so that their sum predicts the masks, and 0 on the backgrounds.

        The more masks are given, the less the backgrounds and the ridge count.
        """
        layers, memory, groups = self.layers(), self.memory_, self.groups_
        own, other = (layers.energy_terms(side.features.flatten(0, -2)) for side in (memory, groups))
        doubt = 1 / (1 + self.n_masks_)
        gram = moments(own, memory.weight)
        gram += moments(other, groups.weight * (doubt * self.background_weight / len(groups.area)))
        gram.diagonal().add_(self.ridge * self.spread_**2 * doubt)
        self.readout_ = torch.linalg.solve(gram, (memory.weight * memory.target) @ own)
        inside = memory.weight * memory.target**2
        self.typical_ = max(float(inside @ own @ self.readout_ / inside.sum().clamp_min(1e-12)), 1e-3)

    def _infer(self, patches: np.ndarray, generator: Generator) -> tuple[Tensor, Tensor]:
        layers, x = self.layers(), self._tensor(patches).flatten(0, 1)
        scores = layers.energy_terms(x) @ self.readout_
        smooth = None if self.n_masks_ else affinity(x - self.mean_, self.smoothing)
        if smooth is None:
            scores = scores / self.typical_ - self.masked_threshold * (1 - _FEW_MASKS / (1 + self.n_masks_))
        else:
            peak = (smooth @ scores).max().clamp_min(_LEAST_PEAK * self.typical_)
            scores = scores / peak - self.threshold
        evidence = self.gain * scores.view(patches.shape[:2])
        visible, completed = layers.infer(x, evidence, self.n_sweeps, generator)
        hidden = completed - visible
        if smooth is not None:
            visible = smooth @ visible
        return visible, (visible + hidden).clamp(0, 1)

    def infer(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(visible) and P(completed shape) on the grid of one photo's (rows, columns, width) features."""
        beliefs = self._infer(patches, make_generator(0, pick_device(self.device)))
        visible, completed = (belief.view(patches.shape[:2]).cpu().numpy() for belief in beliefs)
        return visible, completed

    def get_state(self) -> State:
        """Everything learnt, the background included."""
        return nest(
            foreground=self.layers().foreground.state(),
            memory=_arrays(self.memory_),
            background=self.get_background(),
        ) | {"n_masks": np.array([self.n_masks_])}

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``, for a model with the same settings."""
        self.foreground_ = Layer.from_state(_JOINT, unnest(state, "foreground"), pick_device(self.device))
        self.memory_ = Memory(*(self._tensor(state[f"memory.{name}"]) for name in Memory._fields))
        self.n_masks_ = int(state["n_masks"][0])
        return self.set_background(unnest(state, "background"))


def _arrays(parts: Groups | Memory) -> State:
    """Named arrays. Features came as float16, and return to it without loss."""
    return {
        name: (part.half() if name == "features" else part).cpu().numpy()
        for name, part in parts._asdict().items()
    }
