"""How each of the four collections is cut from its source, into the layout that ``wrbm`` reads."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, pairwise, product
from pathlib import Path
from shutil import copy

import numpy as np
import pandas as pd
from PIL import Image
from scipy.io import loadmat

from wrbmlib.datasets.download import Source, from_github
from wrbmlib.files.classes import BACKGROUND, UNLABELLED, write_classes
from wrbmlib.files.masks import occurring, write_mask

Photo = tuple[bool, str, Path | Image.Image, np.ndarray]
"""Whether it is a test photo, its name, its file or its pixels, and its mask."""
Cut = Callable[[Path], Iterator[Photo]]

_NEAR_COPY = 0.98  # Correlation of two thumbnails.
_TILE, _MOST_UNLABELLED = 256, 0.8
_DISEASES = ["miner", "rust", "phoma", "cercospora"]
_LAND = {  # The colours of the masks, which are not those of the source's classes.json.
    "building": (60, 16, 152),
    "land": (132, 41, 246),
    "road": (110, 193, 228),
    "vegetation": (254, 221, 58),
    "water": (226, 169, 41),
}


def _indices(mask: Image.Image, colours: dict[int, tuple[int, int, int]]) -> np.ndarray:
    """Any other colour is unlabelled."""
    pixels = np.asarray(mask.convert("RGB"))
    found = [(pixels == colour).all(2) for colour in colours.values()]
    return np.select(found, list(colours), UNLABELLED).astype(np.uint8)


def distinct(paths: list[Path]) -> list[Path]:
    """The photos that are no near copy of an earlier one, however it is flipped or turned."""
    kept: list[Path] = []
    known = np.empty((len(paths), 24 * 24), np.float32)
    for path in paths:
        small = np.asarray(Image.open(path).convert("L").resize((24, 24)), np.float32)
        small = (small - small.mean()) / np.maximum(1e-6, 24 * small.std())
        turned = np.stack([np.rot90(side, k).ravel() for side, k in product((small, small.T), range(4))])
        if (known[: len(kept)] @ turned.T).max(initial=0) <= _NEAR_COPY:
            known[len(kept)] = small.ravel()
            kept.append(path)
    return kept


def steel(root: Path) -> Iterator[Photo]:
    """Most of the published test photos have a copy in training, so the photos are split anew."""
    photos = distinct(sorted(root.glob("images/*/*.jpg")))
    for is_test in (False, True):
        for path in [own for k, own in enumerate(photos) if (k % 3 == 2) == is_test][::2]:
            mask = np.asarray(Image.open(root / "annotations" / path.parent.name / f"{path.stem}.png"))
            yield is_test, f"{path.parent.name}_{path.stem}", path, mask


def coffee(root: Path) -> Iterator[Photo]:
    """At half size. A symptom takes its leaf's disease, so leaves with two, or no record, are left out."""
    diseases = pd.read_csv(root / "classification/dataset/dataset.csv", index_col="id")[_DISEASES]
    for path in sorted((folder := root / "segmentation/dataset").glob("images/*/*.jpg")):
        if (
            int(path.stem) not in diseases.index
            or len(own := np.flatnonzero(diseases.loc[int(path.stem)])) > 1
        ):
            continue
        colours = {0: (0, 0, 0), 1: (0, 176, 0)} | {2 + int(k): (255, 0, 0) for k in own}
        photo, split = Image.open(path), path.parent.name
        size = photo.width // 2, photo.height // 2
        mask = Image.open(folder / "annotations" / split / f"{path.stem}_mask.png")
        half = photo.resize(size, Image.Resampling.LANCZOS)
        yield (
            split != "train",
            path.stem,
            half,
            _indices(mask.resize(size, Image.Resampling.NEAREST), colours),
        )


def dubai(root: Path) -> Iterator[Photo]:
    """An even grid of tiles. Three scenes are the test, and every third tile of the others is kept."""
    training = count()
    for path in sorted(root.glob("*/Tile */images/*.jpg")):
        scene, photo = int(path.parents[1].name.split()[1]), Image.open(path).convert("RGB")
        mask = _indices(
            Image.open(path.parents[1] / "masks" / f"{path.stem}.png"), dict(enumerate(_LAND.values()))
        )
        rows, columns = (
            enumerate(pairwise(np.linspace(0, side, max(1, round(side / _TILE)) + 1).astype(int).tolist()))
            for side in mask.shape
        )
        for (row, (top, bottom)), (column, (left, right)) in product(rows, columns):
            own, is_test = mask[top:bottom, left:right], scene in (2, 4, 6)
            if np.mean(own == UNLABELLED) <= _MOST_UNLABELLED and (is_test or next(training) % 3 == 0):
                name = f"scene{scene}_part{int(path.stem[-3:])}_r{row}c{column}"
                yield is_test, name, photo.crop((left, top, right, bottom)), own


def clothing(root: Path) -> Iterator[Photo]:
    """Numbers that divide by 3 are the test. Every third of those is kept, and every second of the others."""
    turns = {True: count(), False: count()}
    for path in sorted(root.glob("annotations/pixel-level/*.mat")):
        mask, is_test = loadmat(path)["groundtruth"], int(path.stem) % 3 == 0
        if mask.any() and next(turns[is_test]) % (3 if is_test else 2) == 0:
            yield is_test, path.stem, root / "photos" / f"{path.stem}.jpg", mask


def _garments(root: Path) -> list[str]:
    return [BACKGROUND, *loadmat(root / "label_list.mat", simplify_cells=True)["label_list"][1:]]


def _write(cut: Cut, named: Callable[[Path], list[str]], source: Path, out: Path) -> None:
    classes, tags = named(source), []
    for is_test, name, photo, mask in cut(source):
        split, masks = ("test", "masks") if is_test else ("train", "train_masks")
        (path := out / split / f"{name}.jpg").parent.mkdir(parents=True, exist_ok=True)
        if isinstance(photo, Path):
            copy(photo, path)
        else:
            photo.save(path, quality=80, progressive=True)
        write_mask(out / masks / f"{name}.png", mask, classes)
        shown = (classes[k] for k in sorted(occurring(mask) - {UNLABELLED}))
        tags.append((split, path.name, ";".join(tag for tag in shown if tag != BACKGROUND)))
    for split, rows in pd.DataFrame(sorted(tags), columns=["split", "image", "tags"]).groupby("split"):
        rows[["image", "tags"]].to_csv(out / split / "tags.csv", index=False)
    write_classes(out, classes)


def _source(cut: Cut, repository: str, commit: str, named: Callable[[Path], list[str]]) -> Source:
    folder = f"collections/{cut.__name__}"
    return from_github(repository, commit, folder, "classes.txt", partial(_write, cut, named))


COLLECTIONS = {
    "steel": _source(
        steel,
        "DHW-Master/NEU_Seg",
        "da8cebedb292beca4d101db8c442d5706fac3bfe",
        lambda _: [BACKGROUND, "inclusion", "patch", "scratch"],  # Model-labelled: the source has no names.
    ),
    "coffee": _source(
        coffee,
        "esgario/lara2018",
        "a6c38b693094c2c4da4b82029fc8be7058506a16",
        lambda _: [BACKGROUND, "leaf", *_DISEASES],
    ),
    "dubai": _source(
        dubai,
        "smp0714/Semantic-Segmentation-of-Satellite-Imager",
        "86da6fb9d3343381942952f2b78924df38a96feb",
        lambda _: list(_LAND),
    ),
    "clothing": _source(
        clothing, "bearpaw/clothing-co-parsing", "fe34fb77721a9973fbae92c05f7f12b664d10110", _garments
    ),
}
