"""The segmentation subset of PASCAL VOC 2007 (Everingham et al. 2010)."""

from pathlib import Path

from wrbmlib.datasets.dataset import Dataset, Split
from wrbmlib.datasets.download import Source
from wrbmlib.files.masks import read_mask
from wrbmlib.files.photos import read_photo

_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
)
_HOSTS = (
    "https://thor.robots.ox.ac.uk/pascal/VOC/voc2007",
    "https://huggingface.co/datasets/davin11/VOC2007/resolve/main",
    "http://host.robots.ox.ac.uk/pascal/VOC/voc2007",
    "https://pjreddie.com/media/files",
)


def _source(split: str, md5: str) -> Source:
    file, proof = f"VOC{split}_06-Nov-2007.tar", f"VOC2007/ImageSets/Segmentation/{split}.txt"
    return Source(file, [f"{host}/{file}" for host in _HOSTS], f"md5:{md5}", "VOCdevkit", proof)


VOC = [
    _source("trainval", "c52e279531787c972589f7e41ab4ae64"),
    _source("test", "b6e924de25625d8de591ea690078ad9f"),
]


def read_voc(root: Path) -> Dataset:
    """From the publisher's ``VOCdevkit``."""

    def split(name: str) -> Split:
        stems = (root / f"VOC2007/ImageSets/Segmentation/{name}.txt").read_text().split()
        photos = [read_photo(root / f"VOC2007/JPEGImages/{stem}.jpg") for stem in stems]
        masks = [read_mask(root / f"VOC2007/SegmentationClass/{stem}.png") for stem in stems]
        return Split(photos, masks, _CLASSES.split())

    return Dataset(split("trainval"), split("test"))
