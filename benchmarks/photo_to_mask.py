"""Photo to mask with the default preset, beside the backbone alone in float32 through transformers."""

import numpy as np
import torch
from common import dataset, fresh_cache, row, timed
from transformers import AutoModel

from wrbmlib.presets.default import DefaultPreset


def compare(name: str, count: int) -> dict:
    data = dataset(name)
    preset = DefaultPreset().set_params(model__device="cpu")
    preset.fit(data.train.photos, data.train.tags, data.background)
    backbone, photos = preset.features.backbone, list(data.test.photos[: count + 1])
    network = AutoModel.from_pretrained(backbone.folder()).eval()

    @torch.inference_mode()
    def alone(photo: np.ndarray) -> None:
        network(torch.tensor(backbone.shrink(photo)).permute(2, 0, 1)[None] / 255)

    with fresh_cache():  # The two take turns, and the first photo only warms them up.
        times = [[timed(work, photo)[0] for work in (preset.predict, alone)] for photo in photos]
    return row(f"Photo to mask, {count} {name.upper()} photos", "the backbone alone", *np.sum(times[1:], 0))


def run() -> list[dict]:
    return [compare("lmo", 40), compare("voc", 20)]
