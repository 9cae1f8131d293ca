"""Seconds for each ``wrbm`` command on few and many VOC photos, start-up included, with an empty cache."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import dataset, fresh_cache, timed
from PIL import Image

COMMANDS = [
    "train photos --tags tags.csv --out tags.safetensors",
    "segment tags.safetensors photos --out tags",
    "segment tags.safetensors photos --out exported --cutouts --export coco --export yolo --export cvat",
    "segment tags.safetensors photos --out tiles --tiles",
    "evaluate tags tiles",
    "train photos --tags tags.csv --out paper.safetensors --preset paper",
    "segment paper.safetensors photos --out paper",
    "train-foreground photos/with --backgrounds photos/without --out object.safetensors",
    "train-foreground photos/with --backgrounds photos/without --out pixels.safetensors --preset paper",
    "segment pixels.safetensors photos --out pixels",
]


def write(folder: Path, count: int) -> None:
    """Half of the photos show a person."""
    data, lines = dataset("voc"), ["image,tags"]
    for place, wanted in {"with": True, "without": False}.items():
        (folder / "photos" / place).mkdir(parents=True)
        for i in np.flatnonzero(data.train.tags[:, data.classes.index("person")] == wanted)[: count // 2]:
            Image.fromarray(data.train.photos[i]).save(folder / f"photos/{place}/{i}.jpg")
            lines.append(f"{place}/{i}.jpg,{';'.join(data.train.names[i])}")
    (folder / "tags.csv").write_text("\n".join(lines))


def wrbm(command: str, folder: str) -> None:
    subprocess.run(["wrbm", *command.split()], cwd=folder, check=True, capture_output=True)


if __name__ == "__main__":
    for count in (10, 100):
        with TemporaryDirectory() as folder:
            write(Path(folder), count)
            for command in COMMANDS:
                with fresh_cache():
                    print(
                        f"{count} photos, {timed(wrbm, command, folder)[0]:.1f} s: wrbm {command}", flush=True
                    )
