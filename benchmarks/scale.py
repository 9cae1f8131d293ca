"""Time and peak memory at scale, each in a process of its own (POSIX only).

python benchmarks/scale.py train PRESET COUNT              altered copies of LMO's training photos
python benchmarks/scale.py segment PRESET COUNT            24-megapixel photos, 100 classes
"""

import resource
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import dataset, fresh_cache, timed
from PIL import Image

from wrbmlib import Segmenter
from wrbmlib.datasets.dataset import Split
from wrbmlib.files.sources import Lazy


def altered(split: Split, index: int) -> np.ndarray:
    """Each round through the split trims and mirrors its photos in another way."""
    turn, own = divmod(index, len(split))
    return split.photos[own][turn // 2 :, :: -1 if turn % 2 else 1]


def train(preset: str, count: int) -> float:
    data = dataset("lmo")
    tags = [data.train.names[i % len(data.train)] for i in range(count)]
    photos = Lazy(partial(altered, data.train), range(count))
    return timed(Segmenter(preset, background=False).fit, photos, tags)[0]


def segment(preset: str, count: int) -> float:
    """A mosaic of the hundred training photos, each with a tag of its own, so that many classes win."""
    photos = list(dataset("lmo").train.photos[::24][:100])
    model = Segmenter(preset, background=False).fit(photos, [f"tag {i}" for i in range(100)])
    mosaic = Image.fromarray(np.vstack([np.hstack(photos[i : i + 10]) for i in range(0, 100, 10)]))
    with TemporaryDirectory() as folder:
        for i in range(count):
            mosaic.rotate(i).resize((6000, 4000)).save(Path(folder, f"{i}.jpg"))
        return timed(model.segment, folder, Path(folder, "out"))[0]


if __name__ == "__main__":
    work, preset, count = sys.argv[1:]
    with fresh_cache():
        seconds = {"train": train, "segment": segment}[work](preset, int(count))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{work} {preset}, {count} photos: {seconds:.0f} s, {peak / 1e9:.1f} GB")
