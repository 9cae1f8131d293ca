"""LabelMe Outdoor (Liu, Yuen and Torralba 2009), split as by Tighe and Lazebnik (2010)."""

from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.io import loadmat

from wrbmlib.datasets.dataset import Dataset, Split
from wrbmlib.files.photos import read_photo


def read_lmo(root: Path) -> Dataset:
    """From the publisher's folder. Its labels count from 1, and its 0 wraps to 255: unlabelled."""
    photos = sorted((root / "Images").glob("*/[!.]*.jpg"))
    labels = [root / "SemanticLabels" / photo.parent.name / f"{photo.stem}.mat" for photo in photos]
    masks = [loadmat(path, variable_names=["S"])["S"].astype(np.uint8) - np.uint8(1) for path in labels]
    classes = [str(name) for name in loadmat(labels[0], simplify_cells=True)["names"]]
    test = {PureWindowsPath(line).stem for line in (root / "TestSet1.txt").read_text().split()}
    return Dataset.cut(Split(list(map(read_photo, photos)), masks, classes), [p.stem in test for p in photos])
