"""The default preset on a CUDA GPU beside the CPU: ``python benchmarks/run.py gpu``.

Each trains on LMO's training photos and labels its test photos, from an empty feature cache.
"""

from common import Quality, dataset, fresh_cache, row, timed

from wrbmlib import Segmenter
from wrbmlib.scores import UNKNOWN, confusion, predicted, summarise


def run() -> list[dict]:
    data, results = dataset("lmo"), []
    for device in ("cuda", "cpu"):
        model = Segmenter(background=False, device=device)
        with fresh_cache():
            few = data.train.take(range(9))  # Loads the backbone and the compiled code.
            model.fit(few.photos, few.names).predict(few.photos[0])
        with fresh_cache():
            training, _ = timed(model.fit, data.train.photos, data.train.names)
            labelling, masks = timed(predicted, model, data.test, UNKNOWN)
        iou = summarise(confusion(data.test.masks, masks, len(data.classes)))["mean IoU"]
        results.append((training, labelling, iou))
    training, labelling, iou = zip(*results, strict=True)
    quality = Quality("mean IoU", *iou, iou[1] - 2)  # The GPU acts like another seed.
    return [
        row(f"Training on {len(data.train)} photos, GPU", "CPU", *training, 1, quality),
        row(f"Labelling {len(data.test)} photos, GPU", "CPU", *labelling, 1, quality),
    ]
