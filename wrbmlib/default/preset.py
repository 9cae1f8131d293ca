"""The ``default`` preset: label blocks say what is in a patch, and layers which pixels belong to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import log_expit
from tqdm import tqdm

from wrbmlib.default.audit import audit_tags
from wrbmlib.default.examples import Example, Rows, patch_shares
from wrbmlib.default.features import PatchFeatures, Seen, spaced
from wrbmlib.default.groups import Groups, affinity
from wrbmlib.default.hints import Drawn, Hints, by_rarity, drawn_cues, with_drawn_classes
from wrbmlib.default.layers import PixelLayers, cells_of
from wrbmlib.default.model import GatedWRBM
from wrbmlib.default.quality import held_out_overlap
from wrbmlib.default.tiles import blended, in_windows
from wrbmlib.default.upsample import upsample_labels
from wrbmlib.errors import log
from wrbmlib.parallel import Mapper, thread_map
from wrbmlib.rbm.arrays import State, nest, unnest
from wrbmlib.settings import Settings, settings

_DRAWN_PATCHES = 40_000  # About so many labelled patches are kept, over all photos.
_DRAWN_PHOTOS = 200  # At most so many, evenly spaced, guide the placing of tags.
_SMOOTHING, _SMOOTHED_COMPONENTS = 7.0, 128  # Sharpness of the affinity, and the features that it sees.
_PRESENCE = 0.7  # Weight of the whole photo's opinion; its patches have already heard some of it.
LARGE = 100.0  # Patches in a photo. A class of this size is smoothed fully, and smaller ones less.
_SMALL, _POOR = 6.0, 15.0  # Patches in a photo, and held-out IoU. Below either, a closer look may help.
_UNKNOWN_TILE = np.array([448, 448])  # For a model that did not record the size of its training photos.
_CLOSER = 4  # Times as many patches.


class TrainingPhotos(NamedTuple):
    """What was seen in the training photos."""

    summaries: np.ndarray  # (photos, width)
    examples: dict[int, Example]  # by photo


def stack_groups(groups: Iterable[Groups]) -> Groups:
    """Photos' groups as stacked tensors."""
    return Groups(*(torch.tensor(np.stack(part)).float() for part in zip(*groups, strict=True)))


def drawn_groups(examples: Iterable[Example]) -> Drawn | None:
    """What was drawn on any of the photos."""
    if not (drawn := [example for example in examples if example.drawn is not None]):
        return None
    drawn = [drawn[k] for k in spaced(len(drawn), _DRAWN_PHOTOS)]
    patches = torch.tensor(np.stack([example.drawn_groups() for example in drawn]))
    coverage = float(patches.sum()) / sum(example.member.size for example in drawn)
    return Drawn(stack_groups(example.groups for example in drawn).features, patches, coverage)


@settings
class DefaultPreset(Settings):
    """The best that we have. It learns from tags, strokes and masks in any mix.

    doubt_tags: leave out the tags that the audit disbelieves, and add those that it misses.
    drawn_worth: so many whole masks count as much as all the tags.
    max_photos: the RBM learns from at most so many tagged photos, chosen to keep the rare tags.
    finest_patches: if the classes are too small to see, training starts again with up to so many patches.
    """

    features: PatchFeatures = field(default_factory=PatchFeatures)
    hints: Hints = field(default_factory=Hints)
    model: GatedWRBM = field(default_factory=GatedWRBM)
    layers: PixelLayers = field(default_factory=PixelLayers)
    doubt_tags: bool = True
    drawn_worth: PositiveFloat = 10.0
    max_photos: PositiveInt = 1000
    finest_patches: NonNegativeInt = 4096

    ARGUMENTS: ClassVar = {
        "random_state": "model__random_state",
        "device": "model__device",
        "backbone": "features__backbone",
    }

    def fit(
        self,
        photos: Sequence[np.ndarray],
        tags: np.ndarray,
        background: bool,
        masks: Mapping[int, np.ndarray] | None = None,
        mapper: Mapper = thread_map,
    ) -> Self:
        """Learn from boolean (photos, labels) tags of the first photos, and masks of any, by index.

        A mask holds labels, and 255 where it says nothing. Photos that have only a mask come last.
        """
        kept = self._chosen(tags)
        while True:
            self.learn(self.prepare(photos, mapper, masks, tags.shape[1], kept), tags, background)
            if not self._look_closer(background):
                return self

    def _chosen(self, tags: np.ndarray) -> list[int]:
        return sorted(by_rarity(torch.tensor(tags).float())[: self.max_photos].tolist())

    def _look_closer(self, background: bool) -> bool:
        """Raise the resolution if the photos were shrunk, and the classes came out small or not at all."""
        backbone = self.features.backbone
        most = 0 if backbone.side else min(_CLOSER * backbone.max_patches, self.finest_patches)
        sizes, overlap = (values[int(background) :] for values in (self.sizes_, self.quality_))
        overlap = overlap[~np.isnan(overlap)]
        hard = 0 < np.median(sizes) < _SMALL or (len(overlap) and overlap.max() < _POOR)
        if hard and min(most, self.tile_.prod() / backbone.patch_size() ** 2) >= 2 * backbone.max_patches:
            log.info("The classes are hard to see at this size. Starting again with up to %d patches.", most)
            backbone.max_patches = most
            return True
        return False

    def prepare(
        self,
        photos: Sequence[np.ndarray],
        mapper: Mapper = thread_map,
        masks: Mapping[int, np.ndarray] | None = None,
        n_labels: int = 0,
        kept: Iterable[int] | None = None,
    ) -> TrainingPhotos:
        """Fit the features, and describe the photos. ``kept`` names those to learn from, if not all."""
        self.check_settings()
        self.features.fit(photos, self.model.device, mapper)
        masks = masks or {}
        wanted = {*(range(len(photos)) if kept is None else kept), *masks}
        describe = partial(self._example, n_labels, _DRAWN_PATCHES / max(1, len(masks)))
        tasks = ((photo, masks.get(row), row in wanted) for row, photo in enumerate(photos))
        summaries, examples = zip(
            *tqdm(mapper(describe, tasks), "Features", len(photos), leave=False), strict=True
        )
        return TrainingPhotos(np.stack(summaries), {row: examples[row] for row in sorted(wanted)})

    def _example(
        self, n_labels: int, most_drawn: float, task: tuple[np.ndarray, np.ndarray | None, bool]
    ) -> tuple[np.ndarray, Example | None]:
        photo, mask, wanted = task
        seen = self.describe(photo)
        drawn = None if mask is None else patch_shares(mask, seen.member.shape, n_labels)
        return seen.summary, Example.of(photo, seen, drawn, most_drawn) if wanted else None

    def learn(self, prepared: TrainingPhotos, tags: np.ndarray, background: bool) -> Self:
        """The second half of ``fit``, at the resolution that ``prepared`` has."""
        judged = np.flatnonzero(tags.any(0) & ~tags.all(0))
        rows = [row for row in self._chosen(tags) if row in prepared.examples]
        self.tag_odds_ = np.where(tags, np.inf, -np.inf)
        prior = np.zeros((len(prepared.summaries), tags.shape[1]), np.float32)
        presence = np.zeros((prepared.summaries.shape[1] + 1, tags.shape[1]), np.float32)
        presence[-1] = np.inf
        if len(judged):
            audit = audit_tags(tags[:, judged], prepared.summaries[: len(tags)])
            presence[:, judged] = np.vstack([audit.weights, audit.bias])
            self.tag_odds_[:, judged] = audit.log_odds
            prior[: len(tags), judged] = _PRESENCE * log_expit(audit.unseen_log_odds)
        believed = self.tag_odds_ > 0 if self.doubt_tags else tags
        # The audit never leaves a class without a photo, or a photo without any class.
        believed = believed | tags & ~(believed.any(0) & believed.any(1, keepdims=True))
        shares = self.place(prepared.examples, dict(zip(rows, believed[rows], strict=True)), background)
        self.teach(prepared.examples, shares, self.labelled(prepared.examples, shares), prior)
        self.presence_ = presence
        return self

    def place(
        self,
        examples: Mapping[int, Example],
        tags: Mapping[int, np.ndarray],
        background: bool,
        others: Sequence[Groups] = (),
    ) -> dict[int, np.ndarray]:
        """Each label's share of each patch of the tagged photos. ``others`` show only the background."""
        if not tags:
            return {}
        groups = stack_groups([*(examples[row].groups for row in tags), *others])
        given, cues = np.stack(list(tags.values())), {}
        table = torch.tensor(np.vstack([given, *[np.arange(given.shape[1]) == 0] * len(others)])).float()
        if drawn := drawn_groups(examples.values()):
            table, cues = with_drawn_classes(table, groups, drawn), drawn_cues(groups, drawn)
        guess = self.hints.place(groups, table, background, cues).numpy()

        def paint(task: tuple[Example, np.ndarray]) -> np.ndarray:
            example, own = task
            classes, planes = self.layers.infer(example.cells, own[example.member])
            return patch_shares(classes[planes.argmax(0)], example.member.shape, own.shape[1])

        painted = thread_map(paint, zip(map(examples.get, tags), guess, strict=False))
        return dict(zip(tags, tqdm(painted, "Placing tags", len(tags), leave=False, delay=1), strict=True))

    def labelled(self, examples: Mapping[int, Example], shares: Mapping[int, np.ndarray]) -> Rows:
        """The patches to learn from. What was drawn overrules what the tags gave, and counts for more."""
        drawn = {row: example.drawn for row, example in examples.items() if example.drawn is not None}
        undrawn = {
            row: own * ~drawn[row].any(1, keepdims=True) if row in drawn else own
            for row, own in shares.items()
        }
        parts = [examples[row].rows(own, row) for row, own in undrawn.items()]
        if drawn:
            given = Rows.joined(examples[row].rows(own, row) for row, own in drawn.items())
            parts.append(given.weighing(max(1, len(shares)) * (given.weight.sum() / self.drawn_worth) ** 0.5))
        return Rows.joined(parts)

    def teach(
        self,
        examples: Mapping[int, Example],
        shares: Mapping[int, np.ndarray],
        rows: Rows,
        prior: np.ndarray | None = None,
    ) -> Self:
        """Train the RBM on the rows, and note how well that went and how large things are."""
        self.model.fit(*rows[:3])
        self.lessons_ = rows
        self.presence_ = np.zeros(0, np.float32)
        self.quality_ = held_out_overlap(self.model, rows, prior)
        self.tile_ = np.median([example.size for example in examples.values()], 0).round().astype(int)
        masks: dict[int, Any] = {row: own.drawn for row, own in examples.items() if own.is_masked}
        areas = np.reshape([own.sum(0) for own in {**shares, **masks}.values()], (-1, rows.shares.shape[1]))
        self.sizes_ = np.array([np.median(own[own > 0]) if own.any() else 0 for own in areas.T], np.float32)
        return self

    def describe(self, photo: np.ndarray) -> Seen:
        """One photo's features."""
        return self.features.describe(photo, self.model.device)

    def patch_probabilities(
        self, seen: Seen, tags: np.ndarray | None = None, whole: bool = True
    ) -> np.ndarray:
        """(rows, columns, labels) of a whole photo or a tile, using only the labels in any ``tags``."""
        visible = torch.from_numpy(np.concatenate(seen.visible))
        log_p = self.model.predict_log_proba(visible).cpu()
        if tags is not None and tags.any():
            log_p += torch.tensor(tags).log()
        elif self.presence_.size:  # The whole photo says which classes to expect.
            odds = seen.summary @ self.presence_[:-1] + self.presence_[-1]
            log_p += _PRESENCE * torch.from_numpy(log_expit(odds))
        look = torch.from_numpy(np.concatenate(seen.uncentred)[:, :_SMOOTHED_COMPONENTS])
        alike = affinity(look, _SMOOTHING)
        p = self._weighed(log_p.softmax(1), alike) if whole else log_p.softmax(1)
        # Alike patches share their probabilities. That cleans large things, and would erase small ones.
        p = p.lerp(alike @ p, p @ torch.from_numpy(self.sizes_ / LARGE).clamp_max(1)[:, None])
        return p.numpy().reshape(*seen.member.shape, -1)

    def _weighed(self, p: torch.Tensor, alike: torch.Tensor) -> torch.Tensor:
        """A photo's (patches, labels) probabilities, after what else is known of such photos."""
        return p

    def paint(self, photo: np.ndarray, patches: np.ndarray) -> np.ndarray:
        """The photo's mask, from the probabilities of its patches."""
        cells = cells_of(photo, patches.shape)
        return upsample_labels(photo, cells, *self.layers.infer(cells, patches))

    def label(self, photo: np.ndarray, features: Seen, tags: np.ndarray | None = None) -> np.ndarray:
        """The photo's mask, using only the labels in ``tags`` if those are given."""
        return self.paint(photo, self.patch_probabilities(features, tags))

    def tiled(self, photo: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
        """Like ``label``, for a picture that is much larger than the training photos."""
        size = self.tile_ if self.tile_.all() else _UNKNOWN_TILE
        patches = blended(
            photo, size, lambda tile: self.patch_probabilities(self.describe(tile), tags, False)
        )
        return in_windows(photo, patches, self.paint)

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        parts = nest(features=self.features.get_state(), model=self.model.get_state())
        return parts | {name: getattr(self, f"{name}_") for name in ("presence", "sizes", "tile", "quality")}

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        self.features.set_state(unnest(state, "features"))
        self.model.set_state(unnest(state, "model"))
        self.presence_, self.sizes_, self.tile_, self.quality_ = (
            state[name] for name in ("presence", "sizes", "tile", "quality")
        )
        return self
