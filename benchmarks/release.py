"""The commands beside those of release 0.1.0, from git. Each starts cold, with an empty cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from common import Quality, dataset, fresh_cache, row, timed
from PIL import Image

from wrbmlib.datasets.dataset import Split
from wrbmlib.evaluation import evaluate
from wrbmlib.files.classes import write_classes
from wrbmlib.files.masks import write_mask
from wrbmlib.pipeline.places import project_root

RELEASE = "05bb1bd"
WORK = {
    "wrbm train, 400 VOC photos": ("train train --tags train.csv --out {}.safetensors", 2),
    "wrbm segment, 100 VOC photos": ("segment {0}.safetensors test --out {0}", 3),
    "wrbm segment, one photo": ("segment {0}.safetensors test/0.jpg --out {0}-one", 2),
}


def write(split: Split, folder: Path) -> None:
    folder.mkdir()
    for k, (photo, mask) in enumerate(zip(split.photos, split.masks, strict=True)):
        Image.fromarray(photo).save(folder / f"{k}.jpg", quality=95)
        write_mask(Path(f"{folder}-masks", f"{k}.png"), mask, split.classes)
    write_classes(Path(f"{folder}-masks"), split.classes)
    lines = (f"{k}.jpg,{';'.join(names[1:])}\n" for k, names in enumerate(split.names))
    folder.with_suffix(".csv").write_text("".join(["image,tags\n", *lines]))


def seconds(source: Path, command: str, folder: Path) -> float:
    line = [sys.executable, "-c", "import sys, wrbmlib.cli; sys.exit(wrbmlib.cli.main())", *command.split()]
    with fresh_cache():
        environment = os.environ | {"PYTHONPATH": str(source)}
        return timed(
            lambda: subprocess.run(line, cwd=folder, env=environment, check=True, capture_output=True)
        )[0]


def run() -> list[dict]:
    data = dataset("voc")
    with TemporaryDirectory() as scratch:
        sources = {"ours": project_root(), "theirs": (folder := Path(scratch)) / "release"}
        subprocess.run(["git", "archive", "-o", folder / "release.zip", RELEASE, "wrbmlib"], check=True)
        shutil.unpack_archive(folder / "release.zip", sources["theirs"])
        subprocess.run([sys.executable, "-m", "compileall", "-q", sources["theirs"]], check=True)
        write(data.train.take(range(400)), folder / "train")
        write(data.test.take(range(100)), folder / "test")
        times = {
            work: [seconds(source, command.format(name), folder) for name, source in sources.items()]
            for work, (command, _) in WORK.items()
        }
        ours, theirs = (
            evaluate(folder / name, folder / "test-masks").scores["mean IoU"].iloc[0] for name in sources
        )
    quality = Quality("mean IoU", ours, theirs, theirs - 1)
    return [row(work, "release 0.1.0", *times[work], target, quality) for work, (_, target) in WORK.items()]
