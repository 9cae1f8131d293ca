"""Photo to mask with the default preset, beside two networks alone in float32, through transformers."""

from functools import partial

import cv2
import numpy as np
import torch
from common import Quality, dataset, fresh_cache, row, timed
from transformers import AutoModel, Sam2Model

from wrbmlib import Segmenter
from wrbmlib.default.backbone import Backbone
from wrbmlib.default.network import standardise
from wrbmlib.parallel import thread_map

TIMED, SAM = 20, "facebook/sam2.1-hiera-tiny"


def peer_seconds(network, resize, photos: list[np.ndarray]) -> float:
    """The less of two ways: all cores on each photo, or a photo on each core."""

    @torch.inference_mode()
    def encode(photo: np.ndarray) -> None:
        network(standardise(resize(photo)).permute(2, 0, 1)[None].contiguous())

    encode(photos[0])
    return min(timed(list, mapper(encode, photos))[0] for mapper in (map, thread_map))


def compare(name: str) -> list[dict]:
    """The backbone's score is that of our model on its float32 features; only the network is timed."""
    data, full = dataset(name), Backbone(min_patches=1024)
    model = Segmenter(background=data.background, device="cpu").fit(data.train.photos, data.train.names)
    photos, work = list(data.test.photos[:TIMED]), f"Photo to mask, {name}, seconds a photo"
    with fresh_cache():
        model.predict(data.train.photos[:2])
        ours_s = timed(model.predict, photos)[0] / TIMED
    peer_s = peer_seconds(AutoModel.from_pretrained(full.folder()), full.shrink, photos) / TIMED
    ours = 100 * model.score(data.test.photos, data.test.masks, data.classes)
    model.preset_.features.backbone.rounded = False
    peer = 100 * model.score(data.test.photos, data.test.masks, data.classes)
    quality = Quality("mean IoU", ours, peer, peer - 1)
    rows = [row(work, "the backbone alone", ours_s, peer_s, 2.5, quality)]
    if name == "voc":
        encoder, square = (
            Sam2Model.from_pretrained(SAM).vision_encoder,
            partial(cv2.resize, dsize=(1024, 1024)),
        )
        sam_s = peer_seconds(encoder, square, photos[:4]) / 4
        rows.append(row(work, "SAM 2.1 tiny's encoder alone", ours_s, sam_s, 2, quality._replace(peer=None)))
    return rows


def run() -> list[dict]:
    return [own for name in ("voc", "steel", "coffee", "dubai", "clothing") for own in compare(name)]
