"""LabelMe Outdoor (Liu, Yuen and Torralba 2009), split as by Tighe and Lazebnik (2010)."""

import re
import shutil
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.io import loadmat, savemat

from wrbmlib.datasets.dataset import Dataset, Split
from wrbmlib.datasets.download import Source, from_github
from wrbmlib.files.photos import read_photo

_PLACE = "SiftFlowDataset", "TestSet1.txt"


def _from_octave(repository: Path, out: Path) -> None:
    """The mirror's labels are Octave's text: four lines of comments, the size, and the columns."""
    root = repository / "Data/SiftFlowDataset"
    names = re.findall(r"# length: \d+\n(.*)", (root / "SemanticLabels/classes.mat").read_text())
    for photo in root.glob("Images/*/*.jpg"):
        values = np.loadtxt(root / f"SemanticLabels/labels/{photo.stem}.mat", np.uint16, skiprows=5)
        (folder := out / "SemanticLabels" / photo.parent.name).mkdir(parents=True, exist_ok=True)
        content = {"S": values.reshape(256, 256).T, "names": np.array(names, object)}
        savemat(folder / f"{photo.stem}.mat", content, do_compression=True)
    for name in ("Images", _PLACE[1]):
        shutil.move(root / name, out / name)


LMO = from_github(
    "Gnork/rbmtoolbox", "93cfb8672e808fbd2f0265987925a574c46cae73", *_PLACE, _from_octave
)._replace(
    mirror=Source(  # The publisher's page comes second, as nothing pins its content.
        "SiftFlowDataset.zip",
        ["http://www.cs.unc.edu/~jtighe/Papers/ECCV10/siftflow/SiftFlowDataset.zip"],
        None,
        *_PLACE,
    )
)


def read_lmo(root: Path) -> Dataset:
    """From the publisher's folder. Its labels count from 1, and its 0 wraps to 255: unlabelled."""
    photos = sorted((root / "Images").glob("*/[!.]*.jpg"))
    labels = [root / "SemanticLabels" / photo.parent.name / f"{photo.stem}.mat" for photo in photos]
    masks = [loadmat(path, variable_names=["S"])["S"].astype(np.uint8) - np.uint8(1) for path in labels]
    classes = [str(name) for name in loadmat(labels[0], simplify_cells=True)["names"]]
    test = {PureWindowsPath(line).stem for line in (root / "TestSet1.txt").read_text().split()}
    return Dataset.cut(Split(list(map(read_photo, photos)), masks, classes), [p.stem in test for p in photos])
