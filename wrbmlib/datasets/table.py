"""Every tagged dataset: its reader, and the files that it is unpacked from. A new one is one entry."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from wrbmlib.datasets.collections import read_collection
from wrbmlib.datasets.cuts import COLLECTIONS
from wrbmlib.datasets.dataset import Dataset
from wrbmlib.datasets.download import Source, provide
from wrbmlib.datasets.lmo import LMO, read_lmo
from wrbmlib.datasets.scenes import scenes
from wrbmlib.datasets.toys import samples
from wrbmlib.datasets.voc import VOC, read_voc
from wrbmlib.errors import InputError

DATASETS: dict[str, tuple[Callable[..., Dataset], list[Source]]] = {
    "lmo": (read_lmo, [LMO]),
    "voc": (read_voc, VOC),
    **{name: (read_collection, [source]) for name, source in COLLECTIONS.items()},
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
