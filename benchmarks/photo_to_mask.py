"""Photo to mask with the default preset, beside the backbone alone in float32 through transformers."""

import numpy as np
import torch
from common import Quality, dataset, fresh_cache, row, timed
from transformers import AutoModel

from wrbmlib import Segmenter
from wrbmlib.default.backbone import Backbone
from wrbmlib.default.network import standardise

TIMED = 20


def compare(name: str) -> dict:
    """The peer's score is that of our model on float32 features; only its network is timed."""
    data = dataset(name)
    model = Segmenter(background=data.background, device="cpu").fit(data.train.photos, data.train.names)
    full, photos = Backbone(min_patches=1024), data.test.photos[:TIMED]
    network = AutoModel.from_pretrained(full.folder()).eval()

    @torch.inference_mode()
    def alone(photos: list[np.ndarray]) -> None:
        for photo in photos:
            network(standardise(full.shrink(photo)).permute(2, 0, 1)[None])

    alone(photos[:1])
    with fresh_cache():
        model.predict(data.train.photos[:2])
        ours_s, peer_s = timed(model.predict, photos)[0], timed(alone, photos)[0]
    ours = 100 * model.score(data.test.photos, data.test.masks, data.classes)
    model.preset_.features.backbone.rounded = False
    peer = 100 * model.score(data.test.photos, data.test.masks, data.classes)
    quality = Quality("mean IoU", ours, peer, peer - 1)
    return row(f"Photo to mask, {TIMED} {name} photos", "the backbone alone", ours_s, peer_s, 2.5, quality)


def run() -> list[dict]:
    return [compare(name) for name in ("voc", "steel", "coffee", "dubai", "clothing")]
