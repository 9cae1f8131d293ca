"""The ``paper`` preset: bags of words on superpixels, the WRBM, and GrabCut for objects."""

from collections.abc import Sequence
from dataclasses import field
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import PositiveInt

from wrbmlib.parallel import Mapper, thread_map
from wrbmlib.progress import progress
from wrbmlib.rbm.arrays import State, nest, unnest
from wrbmlib.rbm.whitening import SAMPLE, Whitening
from wrbmlib.settings import Fraction, Settings, settings
from wrbmlib.wrbm.context import Context, bands_of
from wrbmlib.wrbm.grabcut import grabcut, resize_labels
from wrbmlib.wrbm.graph import NeighbourIndex
from wrbmlib.wrbm.model import WRBM
from wrbmlib.wrbm.tags import best_allowed, led_by
from wrbmlib.wrbm.words import BagOfWords, Regions

# GrabCut's seeds, among the superpixels labelled as objects: by objectness, and by its share of their best.
_PROBABLE_OBJECT, _SURE_OBJECT = 0.1, 0.4


class Superpixels(NamedTuple):
    """All superpixels of the training photos; ``nodes.photo`` names each one's photo."""

    visible: np.ndarray  # for Gaussian units
    occurs: np.ndarray  # for Bernoulli units: which words occur, packed into bits
    objectness: np.ndarray
    bands: np.ndarray
    nodes: NeighbourIndex


def _root_histograms(counts: np.ndarray) -> np.ndarray:
    counts = counts.astype(np.float32)
    return np.sqrt(counts / counts.sum(1, keepdims=True).clip(1))


@settings
class PaperPreset(Settings):
    """The method of Li et al. (2015).

    components, whitening: Gaussian units see this many principal components of the square-rooted
        histograms, at equal (1) to unchanged (0) variances. Bernoulli units see which words occur.
    graph_components: neighbours are sought among this many of those components.
    objectness: with a background, only superpixels at least this object-like are in the graph.
    grabcut: with a background, refine the objects' outline.
    """

    features: BagOfWords = field(default_factory=BagOfWords)
    model: WRBM = field(default_factory=WRBM)
    context: Context = field(default_factory=Context)
    components: PositiveInt = 128
    whitening: Fraction = 0.5
    graph_components: PositiveInt = 32
    objectness: Fraction = 0.3
    grabcut: bool = True

    ARGUMENTS: ClassVar = {"random_state": "model__random_state", "device": "model__device"}

    def prepare(self, photos: Sequence[np.ndarray], mapper: Mapper = thread_map) -> Superpixels:
        """Fit the features, and describe the training photos. This half of training ignores the tags."""
        self.check_settings()
        self.features.fit(photos)
        described = progress(mapper(self.describe, photos), "Features", len(photos))
        # Copies, since arrays that a thread made would pin its freed memory.
        counts, objectness, bands = zip(
            *((own.counts.copy(), own.objectness.copy(), bands_of(own.layout)) for own in described),
            strict=True,
        )
        sample = np.concatenate(counts[:: -(-sum(map(len, counts)) // SAMPLE)])
        self.whitening_ = Whitening.fit(_root_histograms(sample), self.components, self.whitening)
        leading = self.whitening_.leading(self.graph_components)
        photo = np.repeat(np.arange(len(counts)), [len(rows) for rows in counts])
        index = NeighbourIndex(np.concatenate([leading(_root_histograms(rows)) for rows in counts]), photo)
        visible = np.empty((len(photo), self.whitening_.axes.shape[1]), np.float32)
        for part, rows in zip(np.split(visible, np.flatnonzero(np.diff(photo)) + 1), counts, strict=True):
            part[:] = self.whitening_(_root_histograms(rows))
        occurs = np.concatenate([np.packbits(rows, axis=1) for rows in counts])
        return Superpixels(visible, occurs, np.concatenate(objectness), np.concatenate(bands), index)

    def visible(self, counts: np.ndarray) -> np.ndarray:
        """Word counts as the visible units see them."""
        return self.whitening_(_root_histograms(counts)) if self.model.units == "gaussian" else counts > 0

    def learn(self, prepared: Superpixels, tags: np.ndarray, background: bool) -> Self:
        """Train on boolean (photos, labels) tags as they are given."""
        rows = prepared.visible
        if self.model.units == "bernoulli":
            rows = np.unpackbits(prepared.occurs, axis=1, count=len(self.whitening_.mean))
        in_graph = prepared.objectness >= self.objectness if background else None
        self.model.fit(rows, tags, prepared.nodes.photo, background, prepared.nodes, in_graph)
        ends = np.flatnonzero(np.diff(prepared.nodes.photo)) + 1
        photos = zip(np.split(prepared.bands, ends), np.split(rows, ends), tags, strict=True)
        self.context.fit(
            ((bands, self._responses(v, own)) for bands, v, own in photos), self.model.random_state
        )
        self.background_ = background
        return self

    def summaries(self, prepared: Superpixels) -> np.ndarray:
        """What the tag report judges the tags by: each photo's mean features. It is no part of the paper."""
        sizes = np.bincount(prepared.nodes.photo)
        return np.add.reduceat(prepared.visible, sizes.cumsum() - sizes, dtype=np.float32) / sizes[:, None]

    def describe(self, photo: np.ndarray) -> Regions:
        """One photo's features."""
        return self.features.describe(photo)

    def label(self, photo: np.ndarray, features: Regions, tags: np.ndarray | None = None) -> np.ndarray:
        """The photo's mask, using only the labels in ``tags`` if those are given."""
        return self.paint(photo, features, self.shares(features, tags), tags)

    def _responses(self, visible: np.ndarray, tags: np.ndarray | None) -> np.ndarray:
        responses = self.model.decision_function(visible).clip(1e-20)
        return responses * tags if tags is not None and tags.any() else responses

    def shares(self, features: Regions, tags: np.ndarray | None = None) -> np.ndarray:
        """(superpixels, labels): each label's share of the blocks' responses, or without tags, in context."""
        responses = self._responses(self.visible(features.counts), tags)
        if tags is None or not tags.any():
            responses = self.context.weighed(features.layout, responses)
        return responses / responses.sum(1, keepdims=True)

    def probabilities(
        self, photo: np.ndarray, features: Regions, tags: np.ndarray | None = None
    ) -> np.ndarray:
        """The ``shares`` of each pixel, as (height, width, labels)."""
        shares = self.shares(features, tags)
        p = shares[resize_labels(features.layout, photo.shape)]
        return led_by(self.paint(photo, features, shares, tags), p)

    def paint(
        self, photo: np.ndarray, features: Regions, scores: np.ndarray, tags: np.ndarray | None
    ) -> np.ndarray:
        """The mask from each superpixel's score for each label."""
        labels = best_allowed(scores, tags).astype(np.uint8)
        if not (self.background_ and self.grabcut and labels.any()):
            return resize_labels(labels[features.layout], photo.shape)
        likeness = features.objectness * (labels > 0)
        probable, sure = likeness > _PROBABLE_OBJECT, likeness > _SURE_OBJECT * likeness.max()
        best_object = 1 + best_allowed(scores[:, 1:], None if tags is None else tags[1:]).astype(np.uint8)
        cut = grabcut(photo, probable[features.layout], sure[features.layout])
        return resize_labels(cut * best_object[features.layout], photo.shape)

    def get_state(self) -> State:
        """What was learnt, as named arrays."""
        parts = nest(
            words=self.features.words_,
            whitening=self.whitening_.state(),
            model=self.model.get_state(),
            context=self.context.get_state(),
        )
        return parts | {"background": np.array(self.background_)}

    def set_state(self, state: State) -> Self:
        """The inverse of ``get_state``."""
        self.features.words_ = unnest(state, "words")
        self.whitening_ = Whitening(**unnest(state, "whitening"))
        self.model.set_state(unnest(state, "model"))
        self.context.set_state(unnest(state, "context"))
        self.background_ = bool(state["background"])
        return self
