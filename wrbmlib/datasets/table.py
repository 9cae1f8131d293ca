"""Every tagged dataset: its reader, and the files that it is unpacked from. A new one is one entry."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from wrbmlib.datasets.collections import read_collection
from wrbmlib.datasets.dataset import Dataset
from wrbmlib.datasets.download import Source, provide
from wrbmlib.datasets.lmo import read_lmo
from wrbmlib.datasets.scenes import scenes
from wrbmlib.datasets.toys import samples
from wrbmlib.datasets.voc import read_voc
from wrbmlib.errors import InputError


def _voc(split: str, md5: str) -> Source:
    file = f"VOC{split}_06-Nov-2007.tar"
    hosts = (
        "https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/",
        "http://host.robots.ox.ac.uk/pascal/VOC/voc2007/",
        "https://pjreddie.com/media/files/",
    )
    proof = f"VOC2007/ImageSets/Segmentation/{split}.txt"
    return Source(file, [host + file for host in hosts], f"md5:{md5}", "VOCdevkit", proof)


_LMO = "http://www.cs.unc.edu/~jtighe/Papers/ECCV10/siftflow/SiftFlowDataset.zip"  # No checksum is known.

DATASETS: dict[str, tuple[Callable[..., Dataset], list[Source]]] = {
    "lmo": (read_lmo, [Source("SiftFlowDataset.zip", [_LMO], None, "SiftFlowDataset", "TestSet1.txt")]),
    "voc": (
        read_voc,
        [
            _voc("trainval", "c52e279531787c972589f7e41ab4ae64"),
            _voc("test", "b6e924de25625d8de591ea690078ad9f"),
        ],
    ),
    **{
        name: (read_collection, [Source(f"{name}.zip", [], None, f"collections/{name}", "classes.txt")])
        for name in ("steel", "coffee", "dubai", "clothing")
    },
    "scenes": (scenes, []),
    "things": (partial(scenes, background=True), []),
    "samples": (samples, []),
}
"""A reader gets the folder of its sources or, if it has none, no argument."""


def load_dataset(name: str, downloads: Path) -> Dataset:
    """The dataset of that name, after downloading it if need be."""
    if name not in DATASETS:
        raise InputError(
            f"There is no dataset {name!r}; wrbmlib/datasets/table.py has {', '.join(DATASETS)}."
        )
    read, sources = DATASETS[name]
    return read(provide(sources, downloads)) if sources else read()
