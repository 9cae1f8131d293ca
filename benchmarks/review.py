"""Seconds from pressing Train in the brush to the new mask, with about 400 photos and simulated strokes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import dataset, timed

from wrbmlib import Segmenter
from wrbmlib.datasets.strokes import corrections
from wrbmlib.review.loop import Review
from wrbmlib.review.strokes import Stroke

if __name__ == "__main__":
    for name in ("steel", "voc"):
        data, times = dataset(name), []
        with TemporaryDirectory() as folder:
            model, train = Segmenter(background=data.background), data.train
            review = Review(model, train.photos, train.names, Path(folder))
            numbers = np.uint8([*map(review.classes.index, data.classes), *[255] * (256 - len(data.classes))])
            for _ in range(3):
                for stroke in corrections(numbers[train.masks[int(review.offer())]], review.mask(), 3):
                    review.draw(Stroke(*stroke))
                times.append(timed(review.train)[0] + timed(review.mask)[0])
        print(f"{name}, {len(train)} photos: {np.median(times):.1f} s", flush=True)
