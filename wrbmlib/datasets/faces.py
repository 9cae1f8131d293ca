"""Funneled Labeled Faces in the Wild (Huang et al. 2007) with Part Labels (Kae et al. 2013), or cartoons."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from wrbmlib.datasets.download import Source, from_github, provide
from wrbmlib.datasets.samples import portraits
from wrbmlib.datasets.toys import sample_photos
from wrbmlib.errors import Unavailable
from wrbmlib.files.photos import read_photo
from wrbmlib.files.sources import Lazy
from wrbmlib.masked.pictures import grey, patches

_SPLITS = "train", "validation", "test"
_FOLDERS = "lfw_funneled", "parts_lfw_funneled_gt_images"


def _from_mirror(repository: Path, out: Path) -> None:
    """Its lists give each face's photo and mask by path, where the publisher's give a name and a number."""
    out.mkdir()
    for name in _FOLDERS:
        shutil.move(repository / "datasets" / name, out)
    for split in _SPLITS:
        paths = (repository / f"datasets/{split}.txt").read_text().split()[::2]
        parts = (Path(path).stem.rpartition("_") for path in paths)
        (out / f"parts_{split}.txt").write_text(
            "".join(f"{name} {int(number)}\n" for name, _, number in parts)
        )


PART_LABELS = from_github(
    "fuguigui/Lfw", "9a292090882117e82e750509028ee6c05f84ee56", "lfw", "parts_test.txt", _from_mirror
)
"""The publisher's host is gone. This mirror has the photos too."""
_PHOTOS = Source(
    "lfw-funneled.tgz",
    ["https://ndownloader.figshare.com/files/5976015"],
    "sha256:b47c8422c8cded889dc5a13418c4bc2abbda121092b3533a83306f90d900100a",
    "lfw",
    _FOLDERS[0],
)
_PAPER_TEST_FACES = 233


@dataclass
class Faces:
    """Whole photos and masks by face name, such as ``Aaron_Peirsol_0001``.

    ``splits`` names the faces with a mask: train, validation and test. Without Part Labels it is
    empty, and ``why_no_masks`` says why. A mask need not have its photo's size.
    """

    photo_files: dict[str, Path]
    mask_files: dict[str, Path]
    splits: dict[str, list[str]]
    why_no_masks: str = ""

    def photos(self, names: Sequence[str]) -> Sequence[np.ndarray]:
        """RGB photos, read when asked for."""
        return Lazy(read_photo, [self.photo_files[name] for name in names])

    def masks(self, names: Sequence[str]) -> Sequence[np.ndarray]:
        """Boolean masks of hair and skin, read when asked for."""
        return Lazy(_hair_or_skin, [self.mask_files[name] for name in names])


def _hair_or_skin(path: Path) -> np.ndarray:
    return read_photo(path).argmax(-1) != 2  # Hair is red, skin green and the background blue.


def faces(downloads: Path) -> Faces:
    """All faces, with their masks if those can be had."""
    try:
        root, why_no_masks = provide([PART_LABELS, _PHOTOS], downloads), ""
    except Unavailable as error:
        root, why_no_masks = provide([_PHOTOS], downloads), str(error)
    photos = {path.stem: path for path in sorted(root.glob("lfw_funneled/*/[!.]*.jpg"))}
    if why_no_masks:
        return Faces(photos, {}, {}, why_no_masks)
    masks = {path.stem: path for path in sorted((root / _FOLDERS[1]).rglob("[!.]*.p[np][gm]"))}
    splits = {}
    for split in _SPLITS:
        words = (root / f"parts_{split}.txt").read_text().split()
        splits[split] = [
            f"{name}_{int(number):04d}" for name, number in zip(words[::2], words[1::2], strict=True)
        ]
    return Faces(photos, masks, splits)


@dataclass
class FaceCrops:
    """Grey crops from 0 to 1. Training is given ``train`` only, whose first six may be published.

    ``masks`` gives the part of each pixel of ``test`` that is face, and ``train_masks`` that of some other
    faces. Without Part Labels both are None, and ``why_no_masks`` says why.
    """

    train: np.ndarray
    test: np.ndarray
    masks: np.ndarray | None = None
    train_masks: np.ndarray | None = None
    why_no_masks: str = ""


def centre(picture: np.ndarray) -> np.ndarray:
    """The paper's crop: the central 210 of 250 pixels."""
    margin = round(len(picture) * 20 / 250)
    return picture[margin : len(picture) - margin, margin : len(picture) - margin]


def face_crops(lfw: Faces, size: int, split: str) -> FaceCrops:
    """Hold out a split of Part Labels or, without those, the last faces, as the paper did."""

    def crops(pictures: Iterable[np.ndarray]) -> np.ndarray:
        centres = (centre(picture).astype(np.float32) for picture in pictures)
        return np.stack([cv2.resize(part, (size, size), interpolation=cv2.INTER_AREA) for part in centres])

    scored = lfw.splits[split] if lfw.splits else list(lfw.photo_files)[-_PAPER_TEST_FACES:]
    held_out = {*scored, *lfw.splits.get("test", [])}
    others = [name for name in lfw.photo_files if name not in held_out]
    train, test = (crops(map(grey, lfw.photos(names))) for names in (others, scored))
    free = crops(map(grey, portraits()))
    train = np.concatenate([free, free[..., ::-1], train])
    if not lfw.splits:
        return FaceCrops(train, test, why_no_masks=lfw.why_no_masks)
    return FaceCrops(train, test, crops(lfw.masks(scored)), crops(lfw.masks(lfw.splits["train"])))


def cartoon_crops(count: int, size: int, split: str) -> FaceCrops:
    """The demo's stand-in: heads drawn on scikit-image's photos. A tenth of them are scored."""
    rng, n = np.random.default_rng(split == "test"), count // 10
    backgrounds = patches([grey(photo) for photo in sample_photos("train")], count, size, rng, zoom=(1, 3))
    line, column = np.linspace(-1, 1, size), (count, 1, 1)
    y = (line[:, None] - rng.normal(0, 0.05, column)) / rng.uniform(0.7, 0.9, column)
    x = (line - rng.normal(0, 0.08, column)) / rng.uniform(0.5, 0.7, column)
    skin = rng.uniform(0.5, 0.8, column) + rng.normal(0, 0.1, column) * x
    head = np.where(y < rng.uniform(-0.7, -0.4, column), rng.uniform(0.05, 0.4, column), skin)
    eyes, mouth = np.hypot(abs(x) - 0.4, y + 0.1) < 0.17, np.hypot(x / 3, y - 0.5) < 0.13
    inside = x**2 + y**2 < 1
    images = (
        np.where(inside, np.where(eyes | mouth, skin / 3, head), backgrounds).clip(0, 1).astype(np.float32)
    )
    return FaceCrops(images[n:], images[:n], inside[:n].astype(np.float32), inside[n:].astype(np.float32))


def crops_named(name: str, downloads: Path, size: int, split: str) -> FaceCrops:
    """Those of ``lfw`` or of ``cartoons``."""
    return face_crops(faces(downloads), size, split) if name == "lfw" else cartoon_crops(1000, size, split)
