"""The ``default`` preset: label blocks say what is in a patch, and layers which pixels belong to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import partial
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import log_expit

from wrbmlib.default.audit import audit_tags
from wrbmlib.default.drawn import DrawnGroups
from wrbmlib.default.examples import Example, Rows, patch_shares
from wrbmlib.default.groups import Groups
from wrbmlib.default.hints import Hints, by_rarity, look_alike_cues
from wrbmlib.default.labeller import PRESENCE, Labeller
from wrbmlib.default.quality import held_out_overlap
from wrbmlib.default.resolution import choose_patches
from wrbmlib.files.classes import UNLABELLED
from wrbmlib.files.sources import Lazy
from wrbmlib.memo import Memo
from wrbmlib.parallel import Mapper, thread_map
from wrbmlib.progress import progress
from wrbmlib.settings import settings

_DRAWN_PATCHES = 40_000  # About so many labelled patches are kept, over all photos.
_TRIAL_PHOTOS, _TRIAL_MASKS, _TRIAL_UPDATES = 128, 20, 100  # That the resolution is chosen from.


class TrainingPhotos(NamedTuple):
    """What was seen in the training photos."""

    summaries: np.ndarray  # (photos, width)
    examples: dict[int, Example]  # by photo


def stack_groups(groups: Iterable[Groups]) -> Groups:
    """Photos' groups as stacked tensors."""
    return Groups(*(torch.tensor(np.stack(part)).float() for part in zip(*groups, strict=True)))


@settings
class DefaultPreset(Labeller):
    """The best that we have. It learns from tags, strokes and masks in any mix.

    doubt_tags: leave out the tags that the audit disbelieves, and add those that it misses.
    drawn_worth: so many whole masks count as much as all the tags.
    max_photos: the RBM learns from at most so many tagged photos, chosen to keep the rare tags.
    finest_patches: if the classes are too small to see, photos get more patches, up to so many.
    """

    hints: Hints = field(default_factory=Hints)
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
        memo: Memo | None = None,
    ) -> Self:
        """Learn from boolean (photos, labels) tags of the first photos, and masks of any, by index.

        A mask holds labels, and 255 where it says nothing. Photos that have only a mask come last.
        """
        self.choose_resolution(photos, tags, background, masks, mapper, memo)
        prepared = self.prepare(photos, mapper, masks, tags.shape[1], self._chosen(tags), memo)
        return self.learn(prepared, tags, background, memo)

    def choose_resolution(
        self,
        photos: Sequence[np.ndarray],
        tags: np.ndarray,
        background: bool,
        masks: Mapping[int, np.ndarray] | None = None,
        mapper: Mapper = thread_map,
        memo: Memo | None = None,
    ) -> Self:
        """The first step of ``fit``: raise the backbone's ``max_patches`` if the classes are small."""
        self.check_settings()
        masks, memo, backbone = masks or {}, memo or Memo(), self.features.backbone
        # Beside tags, a stroke says nothing of a class's size.
        whole = (row for row in masks if not len(tags) or np.mean(masks[row] < UNLABELLED) > 0.5)
        some = {row: masks[row] for row in islice(whole, _TRIAL_MASKS)}
        trial = partial(self._trial, photos, tags, background, some, mapper)
        choose = partial(choose_patches, photos, backbone, self.finest_patches, trial)
        backbone.max_patches = memo.recall("patches", choose, tags, list(some), *some.values())
        return self

    def _chosen(self, tags: np.ndarray, most: int | None = None) -> list[int]:
        return sorted(by_rarity(torch.tensor(tags).float())[: most or self.max_photos].tolist())

    def _trial(
        self,
        photos: Sequence[np.ndarray],
        tags: np.ndarray,
        background: bool,
        masks: Mapping[int, np.ndarray],
        mapper: Mapper,
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = sorted({*self._chosen(tags, _TRIAL_PHOTOS), *masks})
        other = self.changed(model__n_updates=_TRIAL_UPDATES)
        given = {rows.index(row): mask for row, mask in masks.items()}
        prepared = other.prepare(Lazy(photos.__getitem__, rows), mapper, given, tags.shape[1])
        other.learn(prepared, tags[[row for row in rows if row < len(tags)]], background)
        known = len(tags) or any(example.is_masked for example in prepared.examples.values())
        return other.sizes_[int(background) :], other.quality_[int(background) :] if known else np.zeros(0)

    def prepare(
        self,
        photos: Sequence[np.ndarray],
        mapper: Mapper = thread_map,
        masks: Mapping[int, np.ndarray] | None = None,
        n_labels: int = 0,
        kept: Iterable[int] | None = None,
        memo: Memo | None = None,
    ) -> TrainingPhotos:
        """Fit the features, and describe the photos. ``kept`` names those to learn from, if not all."""
        self.check_settings()
        masks, memo, patches = masks or {}, memo or Memo(), self.features.backbone.max_patches
        self.features = memo.recall(
            "features", partial(self.features.fit, photos, self.model.device, mapper), patches
        )
        wanted = {*(range(len(photos)) if kept is None else kept), *masks}
        known: dict[int, tuple[np.ndarray, Example | None]] = memo.recall("photos", dict, patches)
        stale = {row for row, (_, own) in known.items() if (own.drawn is not None if own else row in wanted)}
        rows = [row for row in range(len(photos)) if row in masks or row in stale or row not in known]
        describe = partial(self.example, n_labels, _DRAWN_PATCHES / max(1, len(masks)))
        tasks = ((photos[row], masks.get(row), row in wanted) for row in rows)
        known.update(zip(rows, progress(mapper(describe, tasks), "Features", len(rows)), strict=True))
        summaries, examples = zip(*(known[row] for row in range(len(photos))), strict=True)
        return TrainingPhotos(np.stack(summaries), {row: examples[row] for row in sorted(wanted)})

    def example(
        self, n_labels: int, most_drawn: float, task: tuple[np.ndarray, np.ndarray | None, bool]
    ) -> tuple[np.ndarray, Example | None]:
        """A photo's summary and, if it is wanted, what training keeps of it and of any mask."""
        photo, mask, wanted = task
        seen = self.describe(photo)
        drawn = None if mask is None else patch_shares(mask, seen.member.shape, n_labels)
        return seen.summary, Example.of(photo, seen, drawn, most_drawn) if wanted else None

    def learn(
        self, prepared: TrainingPhotos, tags: np.ndarray, background: bool, memo: Memo | None = None
    ) -> Self:
        """The last step of ``fit``, at the resolution that ``prepared`` has."""
        memo = memo or Memo()
        judged = np.flatnonzero(tags.any(0) & ~tags.all(0))
        rows = [row for row in self._chosen(tags) if row in prepared.examples]
        self.tag_odds_ = np.where(tags, np.inf, -np.inf)
        prior = np.zeros((len(prepared.summaries), tags.shape[1]), np.float32)
        presence = np.zeros((prepared.summaries.shape[1] + 1, tags.shape[1]), np.float32)
        presence[-1] = np.inf
        if len(judged):
            summaries = prepared.summaries[: len(tags)]
            audit = memo.recall("audit", partial(audit_tags, tags[:, judged], summaries), tags, summaries)
            presence[:, judged] = np.vstack([audit.weights, audit.bias])
            self.tag_odds_[:, judged] = audit.log_odds
            prior[: len(tags), judged] = PRESENCE * log_expit(audit.unseen_log_odds)
        believed = self.tag_odds_ > 0 if self.doubt_tags else tags
        # The audit never leaves a class without a photo, or a photo without any class.
        believed = believed | tags & ~(believed.any(0) & believed.any(1, keepdims=True))
        placed = {row: believed[row] for row in rows if believed[row].any()}
        shares = self.place(prepared.examples, placed, background, memo)
        self.teach(prepared.examples, shares, self.labelled(prepared.examples, shares), prior)
        self.presence_, self.has_background_ = presence, np.array(background)
        return self

    def place(
        self,
        examples: Mapping[int, Example],
        tags: Mapping[int, np.ndarray],
        background: bool,
        memo: Memo,
        others: Sequence[Groups] = (),
    ) -> dict[int, np.ndarray]:
        """Each label's share of each patch of the tagged photos. ``others`` show only the background."""
        if not tags:
            return {}
        groups = stack_groups([*(examples[row].groups for row in tags), *others])
        given = np.stack(list(tags.values()))
        table = torch.tensor(np.vstack([given, *[np.arange(given.shape[1]) == 0] * len(others)])).float()
        if drawn := DrawnGroups.of(examples, list(tags)):
            table = drawn.added_to(table, groups)
        inputs, guessed = (
            (table.numpy(), groups.area.numpy()),
            partial(self.hints.place, groups, table, background),
        )
        cues = memo.recall("look-alikes", partial(look_alike_cues, groups, table, background), *inputs)
        guess = memo.recall("guess", partial(guessed, cues), *inputs, self.hints.to_settings())
        if drawn:
            guess = guessed(cues | drawn.cues(groups, guess, background))

        def paint(task: tuple[Example, np.ndarray]) -> np.ndarray:
            example, own = task
            classes, planes = self.layers.infer(example.cells, own[example.member])
            return patch_shares(classes[planes.argmax(0)], example.member.shape, own.shape[1])

        painted = thread_map(paint, zip(map(examples.get, tags), guess.numpy(), strict=False))
        return dict(zip(tags, progress(painted, "Placing tags", len(tags)), strict=True))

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
        self.presence_, self.has_background_ = np.zeros(0, np.float32), np.array(True)
        self.quality_ = held_out_overlap(self.model, rows, prior)
        self.tile_ = np.median([example.size for example in examples.values()], 0).round().astype(int)
        masks: dict[int, Any] = {row: own.drawn for row, own in examples.items() if own.is_masked}
        areas = np.reshape([own.sum(0) for own in {**shares, **masks}.values()], (-1, rows.shares.shape[1]))
        self.sizes_ = np.array([np.median(own[own > 0]) if own.any() else 0 for own in areas.T], np.float32)
        return self
