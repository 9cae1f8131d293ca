"""Superpixels and bags of words, beside scikit-image's SLIC, OpenCV's SIFT and scikit-learn's k-means.

OpenCV's SIFT takes too long for all of LMO, so both sides get a tenth of its training photos and one
scale of descriptor. Quality is the mean IoU, tags known, of the WRBM on those same photos.
"""

import cv2
import numpy as np
from common import Quality, dataset, fresh_cache, row, timed
from skimage.segmentation import slic

from wrbmlib.scores import confusion, summarise
from wrbmlib.wrbm import words
from wrbmlib.wrbm.preset import PaperPreset


class PeerWords(words.BagOfWords):
    """The same vocabularies and counting, on the peers' superpixels and descriptors."""

    def _superpixels(self, lab: np.ndarray) -> np.ndarray:
        # scikit-image rescales its input to run from 0 to 1.
        return slic(lab, self.superpixels, self.compactness / np.ptp(lab), convert2lab=False, start_label=0)

    def _sift(self, grey: np.ndarray) -> list[np.ndarray]:
        rows, columns = (np.arange(0, size, words.CELL) + (words.CELL - 1) / 2 for size in grey.shape)
        points = [cv2.KeyPoint(x, y, words.CELL / 1.5, 0) for y in rows for x in columns]
        found = cv2.SIFT_create().compute((grey * 2.55).astype(np.uint8), points)[1]
        return [np.sqrt(found / found.sum(1, keepdims=True).clip(1))]


def measure(kind: type[words.BagOfWords], split) -> tuple[float, float]:
    photos, preset = list(split.photos), PaperPreset(kind(sift_scales=1))
    with fresh_cache():
        kind(sift_scales=1).fit(photos[:1]).describe(photos[0])  # Loads the compiled code.
        seconds, regions = timed(lambda: list(map(preset.features.fit(photos).describe, photos)))
        prepared, scores = preset.prepare(photos), []
    for seed in range(3):
        preset.set_params(model__random_state=seed).learn(prepared, split.tags, False)
        masks = map(preset.label, photos, regions, split.tags, strict=True)
        scores.append(summarise(confusion(split.masks, masks, split.tags.shape[1]))["mean IoU"])
    return seconds, np.mean(scores)


def run() -> list[dict]:
    train = dataset("lmo").train
    split = train.take(range(0, len(train), 10))
    (ours_s, ours), (peer_s, peer) = (measure(kind, split) for kind in (words.BagOfWords, PeerWords))
    work = f"Superpixels and bag of words, {len(split)} LMO photos"
    quality = Quality("mean IoU", ours, peer, peer - 0.5)
    return [row(work, "scikit-image + OpenCV + scikit-learn", ours_s, peer_s, 3, quality)]
