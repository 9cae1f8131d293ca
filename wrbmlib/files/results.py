"""The folder that ``wrbm segment`` writes.

``wrbm.json`` records which files in it are ours and which model made them, so that a later run
neither overwrites other files nor leaves one model's masks under another's class list.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from wrbmlib.errors import InputError, refuse
from wrbmlib.files.atomic import replacing
from wrbmlib.files.masks import write_classes, write_mask
from wrbmlib.files.names import RECORD, mask_names
from wrbmlib.files.page import write_overlay, write_page

_TOP_FILES = ("classes.txt", "index.html")


def read_record(folder: Path) -> dict[str, Any]:
    """What the runs so far wrote into the folder; empty if there were none."""
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        return {key: record[key] for key in ("model", "protocol", "photos")}
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / RECORD} is damaged; write the masks into a new folder.") from None


def write_results(
    folder: Path,
    names: Sequence[str],
    results: Iterable[tuple[np.ndarray, Mapping[str, np.ndarray]]],
    classes: Sequence[str],
    model: str,
    protocol: str,
    extras: Sequence[str] = (),
) -> None:
    """Store each photo's masks as they come, and put them in place only when all are done.

    ``results`` yields a photo and its masks by folder. ``extras`` may name ``completed`` and ``cutouts``.
    """
    photos: dict[str, Any] = {
        name: {
            "files": {kind: f"{kind}/{file}" for kind in ("masks", *extras)}
            | {"overlays": f"overlays/{file}.jpg"}
        }
        for name, file in zip(names, mask_names(names), strict=True)
    }
    record = {"model": model, "protocol": protocol, "photos": photos}
    kept, outdated = _compare(folder, record)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".wrbm-", dir=folder) as name:
        scratch = Path(name)
        for entry, (photo, masks) in zip(map(photos.get, names), results, strict=True):
            _write_photo(scratch, entry, photo, masks, classes)  # type: ignore[arg-type]
        write_classes(scratch, classes)
        write_page(scratch / "index.html", kept | photos, classes, protocol)
        with replacing(folder / RECORD) as path:
            path.write_text(json.dumps(record | {"photos": kept | photos}), encoding="utf-8")
        for file in (*_files(photos), *_TOP_FILES):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (scratch / file).replace(folder / file)
    for file in outdated:
        (folder / file).unlink(missing_ok=True)


def _files(photos: Mapping[str, Any]) -> set[str]:
    return {file for entry in photos.values() for file in entry["files"].values()}


def _compare(folder: Path, new: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Refuse a run that would lose something. Returns earlier photos to keep, and files that it outdates."""
    old = read_record(folder)
    earlier, wanted = old.get("photos", {}), _files(new["photos"])
    ours = _files(earlier) | set(_TOP_FILES if old else ())
    foreign = sorted(file for file in wanted.union(_TOP_FILES) - ours if (folder / file).exists())
    refuse(
        f"{folder} holds files that wrbm did not write and would overwrite; choose another folder", foreign
    )
    others = {name: entry for name, entry in earlier.items() if name not in new["photos"]}
    kept = {name: entry for name, entry in others.items() if (folder / entry["files"]["masks"]).exists()}
    same = all(old.get(key) == new[key] for key in ("model", "protocol"))
    clashes = [name for name, entry in kept.items() if not same or entry["files"]["masks"] in wanted]
    refuse(
        f"{folder} holds masks of other photos that would not agree with this run; choose another folder",
        clashes,
    )
    rerun = _files({name: earlier[name] for name in earlier.keys() - others.keys()})
    inside = {file for file in rerun - wanted if (folder / file).resolve().is_relative_to(folder.resolve())}
    return kept, inside


def _write_photo(
    folder: Path,
    entry: dict[str, Any],
    photo: np.ndarray,
    masks: Mapping[str, np.ndarray],
    classes: Sequence[str],
) -> None:
    mask = masks["masks"]
    entry["classes"] = np.flatnonzero(Image.fromarray(mask).histogram()).tolist()
    for kind, file in entry["files"].items():
        if kind == "overlays":
            write_overlay(folder / file, photo, mask, classes)
        elif (
            kind == "cutouts"
        ):  # Hidden pixels are blanked, so that a shared cut-out does not carry its background.
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            opaque = np.dstack([photo, np.full_like(mask, 255)])
            Image.fromarray(opaque * (mask > 0)[..., None]).save(folder / file, compress_level=3)
        else:
            write_mask(folder / file, masks[kind], classes)
