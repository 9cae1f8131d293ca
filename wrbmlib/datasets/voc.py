"""The segmentation subset of PASCAL VOC 2007 (Everingham et al. 2010)."""

from pathlib import Path

from wrbmlib.datasets.dataset import Dataset, Split
from wrbmlib.files.masks import read_mask
from wrbmlib.files.photos import read_photo

_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
)


def read_voc(root: Path) -> Dataset:
    """From the publisher's ``VOCdevkit``."""

    def split(name: str) -> Split:
        stems = (root / f"VOC2007/ImageSets/Segmentation/{name}.txt").read_text().split()
        photos = [read_photo(root / f"VOC2007/JPEGImages/{stem}.jpg") for stem in stems]
        masks = [read_mask(root / f"VOC2007/SegmentationClass/{stem}.png") for stem in stems]
        return Split(photos, masks, _CLASSES.split())

    return Dataset(split("trainval"), split("test"))
