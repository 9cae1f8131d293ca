"""Photo to mask with the default preset, beside the backbone alone in float32 through transformers."""

from shutil import copytree
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from common import Quality, dataset, fresh_cache, row, timed
from transformers import AutoModel

from wrbmlib import Segmenter
from wrbmlib.default.network import has_bfloat16, standardise
from wrbmlib.scores import confusion, summarise


def compare(name: str, count: int) -> dict:
    """The peer's score is that of our model on float32 features; only its network is timed."""
    data = dataset(name)
    model = Segmenter(background=data.background, device="cpu")
    preset = model.fit(data.train.photos[:300], data.train.names[:300]).preset_
    numbers = np.uint8([data.classes.index(name) for name in model.classes_])
    backbone, photos = preset.features.backbone, list(data.test.photos[:count])
    network = AutoModel.from_pretrained(backbone.folder()).eval()

    @torch.inference_mode()
    def alone(photo: np.ndarray) -> torch.Tensor:
        return network(standardise(backbone.shrink(photo))).last_hidden_state

    def score(masks: list[np.ndarray]) -> float:
        return summarise(confusion(data.test.masks[:count], (numbers[m] for m in masks), len(data.classes)))[
            "mean IoU"
        ]

    with fresh_cache():  # The two take turns, after one photo to warm up.
        runs = [(*timed(model.predict, p), *timed(alone, p)) for p in [data.train.photos[0], *photos]]
    ours_s, masks, peer_s, _ = zip(*runs[1:], strict=True)
    with (
        fresh_cache(),
        patch("wrbmlib.default.network.has_bfloat16", return_value=False),
        TemporaryDirectory() as folder,
    ):
        copytree(backbone.folder(), folder, dirs_exist_ok=True)  # A folder's network is loaded once.
        plain_preset = preset.changed(features__backbone__name=folder)
        plain = [plain_preset.label(photo, plain_preset.describe(photo)) for photo in photos]
    work = f"Photo to mask, {count} {name.upper()} photos"
    quality = Quality("mean IoU", score(masks), peer := score(plain), peer - 0.5)
    return row(
        work, "the backbone alone", sum(ours_s), sum(peer_s), 2 if has_bfloat16() else 1 / 1.15, quality
    )


def run() -> list[dict]:
    return [compare("lmo", 40), compare("voc", 20)]
