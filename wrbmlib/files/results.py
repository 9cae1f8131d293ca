"""The folder that ``wrbm segment`` writes.

A run replaces only what an earlier run wrote for the same photos and nobody has changed since, and
never leaves one model's masks under another's class list.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from wrbmlib.errors import refuse
from wrbmlib.files.atomic import replacing
from wrbmlib.files.cache import fingerprint
from wrbmlib.files.masks import write_classes, write_mask
from wrbmlib.files.names import mask_names
from wrbmlib.files.page import write_overlay, write_page
from wrbmlib.files.record import RECORD, files_of, read_record

_TOP_FILES = ("classes.txt", "index.html")


def write_results(
    folder: Path,
    sources: Mapping[str, Any],
    results: Iterable[tuple[np.ndarray, Mapping[str, np.ndarray]]],
    classes: Sequence[str],
    model: str,
    protocol: str,
    extras: Sequence[str] = (),
) -> None:
    """Store each photo's masks as they come, and put them in place only when all are done.

    ``sources`` maps each photo's name to its path, or to ``None`` for an array. ``results`` yields a
    photo and its masks by folder. ``extras`` may name ``completed`` and ``cutouts``.
    """
    photos: dict[str, Any] = {}
    for (name, source), file in zip(sources.items(), mask_names(list(sources)), strict=True):
        files = {kind: f"{kind}/{file}" for kind in ("masks", *extras)} | {"overlays": f"overlays/{file}.jpg"}
        # A photo is the same one if it has the same place or the same content.
        marks = [fingerprint(str(source.resolve())), _hash(source)] if source else ["array"]
        photos[name] = {"files": files, "hashes": dict.fromkeys(files.values()), "photo": marks}
    record = {"model": model, "protocol": protocol, "photos": photos}
    kept, outdated = _compare(folder, record)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".wrbm-", dir=folder) as name:
        scratch = Path(name)
        for entry, (photo, masks) in zip(photos.values(), results, strict=True):
            _write_photo(scratch, entry, photo, masks, classes)
        write_classes(scratch, classes)
        write_page(scratch / "index.html", kept | photos, classes, protocol)
        for file in (*files_of(photos), *_TOP_FILES):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (scratch / file).replace(folder / file)
        with replacing(folder / RECORD) as path:
            path.write_text(json.dumps(record | {"photos": kept | photos}), encoding="utf-8")
    for file in outdated:
        (folder / file).unlink()


def _hash(path: Path) -> str:
    return fingerprint(path.read_bytes())


def _compare(folder: Path, new: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Refuse a run that would lose something. Returns earlier photos to keep, and files that it outdates."""
    old, photos = read_record(folder), new["photos"]
    earlier = old.get("photos", {})
    kept = {
        name: entry
        for name, entry in earlier.items()
        if (folder / entry["files"]["masks"]).exists()
        and not (name in photos and set(entry["photo"]) & set(photos[name]["photo"]))
    }
    wanted, ours = files_of(photos), files_of(earlier)
    same = all(old.get(key) == new[key] for key in ("model", "protocol"))
    clashes = [name for name, entry in kept.items() if not same or entry["files"]["masks"] in wanted]
    refuse(f"{folder} holds masks of other photos that this run would spoil; choose another folder", clashes)

    outdated = {file for file in ours.keys() - wanted - files_of(kept).keys() if (folder / file).is_file()}
    touched = [
        file
        for file in sorted({*wanted, *outdated, *([] if old else _TOP_FILES)})
        if (folder / file).exists()
    ]
    foreign = [file for file in touched if _hash(folder / file) != ours.get(file)]
    refuse(
        f"{folder} holds files that wrbm did not write, or that were edited; choose another folder", foreign
    )
    return kept, {file for file in outdated if (folder / file).resolve().is_relative_to(folder.resolve())}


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
        elif kind == "cutouts":
            # Hidden pixels are blanked, so that a shared cut-out does not carry its background.
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            opaque = np.dstack([photo, np.full_like(mask, 255)])
            Image.fromarray(opaque * (mask > 0)[..., None]).save(folder / file, compress_level=3)
        else:
            write_mask(folder / file, masks[kind], classes)
        entry["hashes"][file] = _hash(folder / file)
