"""Readers of the public datasets, in their publishers' layouts."""

from collections.abc import Callable
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.io import loadmat

from wrbmlib.datasets.dataset import Dataset, Split, class_areas
from wrbmlib.datasets.download import SOURCES, provide
from wrbmlib.files.cache import cached, fingerprint, source_fingerprint
from wrbmlib.files.masks import read_mask
from wrbmlib.files.photos import read_photo
from wrbmlib.files.sources import Lazy

VOC_CLASSES = (  # noqa: SIM905
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
).split()


def hash_files(paths: list[Path]) -> str:
    """One fingerprint of the files' content."""
    return fingerprint([fingerprint(path.read_bytes()) for path in paths])


def _dataset(
    name: str,
    classes: list[str],
    photos: list[Path],
    masks: list[Path],
    read: Callable[[Path], np.ndarray],
    test: set[str],
) -> Dataset:
    code = source_fingerprint(__name__, read.__module__, class_areas.__module__)
    key, truth = hash_files(photos + masks), Lazy(read, masks)
    areas = cached(fingerprint(code, key), lambda: {"areas": class_areas(truth, len(classes))})["areas"]
    whole = Split(Lazy(read_photo, photos), truth, areas, classes[0] == VOC_CLASSES[0])
    return Dataset.cut(name, classes, whole, np.array([photo.stem in test for photo in photos]), key)


def _lmo_mask(path: Path) -> np.ndarray:
    return loadmat(path, variable_names=["S"])["S"].astype(np.uint8) - np.uint8(
        1
    )  # 0 wraps to 255: unlabelled.


def lmo(downloads: Path) -> Dataset:
    """LabelMe Outdoor (Liu, Yuen and Torralba 2009), split as by Tighe and Lazebnik (2010)."""
    root = provide(SOURCES["lmo"], downloads)
    photos = sorted((root / "Images").glob("*/[!.]*.jpg"))
    masks = [root / "SemanticLabels" / photo.parent.name / f"{photo.stem}.mat" for photo in photos]
    test = {PureWindowsPath(line).stem for line in (root / "TestSet1.txt").read_text().split()}
    classes = [str(name) for name in loadmat(masks[0], simplify_cells=True)["names"]]
    return _dataset("lmo", classes, photos, masks, _lmo_mask, test)


def voc(downloads: Path) -> Dataset:
    """The segmentation subset of PASCAL VOC 2007 (Everingham et al. 2010)."""
    root = provide(SOURCES["voc"], downloads) / "VOC2007"
    train, test = (
        (root / f"ImageSets/Segmentation/{s}.txt").read_text().split() for s in ("trainval", "test")
    )
    photos = [root / "JPEGImages" / f"{name}.jpg" for name in train + test]
    masks = [root / "SegmentationClass" / f"{name}.png" for name in train + test]
    return _dataset("voc", VOC_CLASSES, photos, masks, read_mask, set(test))
