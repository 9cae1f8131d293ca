"""The folder that ``wrbm segment`` writes.

A run replaces only what an earlier run wrote for the same photos and nobody has changed since, and
never leaves one model's masks under another's class list.
"""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from filelock import FileLock, Timeout
from PIL import Image

from wrbmlib.errors import InputError, refuse
from wrbmlib.files.cache import fingerprint
from wrbmlib.files.classes import write_classes
from wrbmlib.files.masks import occurring, write_mask
from wrbmlib.files.names import mask_names
from wrbmlib.files.page import page, write_overlay
from wrbmlib.files.record import READY, RECORD, TOP_FILES, files_of, read_record

_SCRATCH = ".wrbm-scratch"
_EDGE = 1500  # A cut-out's edge is blurred by a pixel, or by the photo's length over this.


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
    record: dict[str, Any] = {"model": model, "protocol": protocol, "photos": photos}
    with _reserved(folder) as scratch:
        if unfinished := read_record(folder / READY):  # A run was killed while it moved its files.
            _refuse_losses(folder, _waiting(folder), unfinished)
        _install(folder)
        record["photos"] = _other_photos(folder, record) | photos
        written = [*files_of(photos), *TOP_FILES]
        _refuse_losses(folder, written, record)
        for entry, (photo, masks) in zip(photos.values(), results, strict=True):
            _write_photo(scratch, entry, photo, masks, classes)
        write_classes(scratch, classes)
        (scratch / "index.html").write_bytes(page(record["photos"], classes, protocol))
        record["hashes"] = {file: _hash(scratch / file) for file in TOP_FILES}
        (scratch / RECORD).write_text(json.dumps(record, sort_keys=True), encoding="utf-8")
        _refuse_losses(folder, written, record)  # Someone may have edited a file in the meantime.
        try:
            scratch.rename(folder / READY)
            _install(folder)
        except KeyboardInterrupt:
            _install(folder)
            raise


@contextmanager
def _reserved(folder: Path) -> Iterator[Path]:
    """Keep other runs out of the folder, and yield an empty one inside it."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".wrbm.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}; wait for it, or choose another folder."
        ) from None
    with lock:
        shutil.rmtree(folder / _SCRATCH, ignore_errors=True)
        (folder / _SCRATCH).mkdir()
        try:
            yield folder / _SCRATCH
        finally:
            shutil.rmtree(folder / _SCRATCH, ignore_errors=True)


def _hash(path: Path) -> str:
    return fingerprint(path.read_bytes())


def _other_photos(folder: Path, new: dict[str, Any]) -> dict[str, Any]:
    """The earlier photos that stay in the folder. A run that would spoil their masks is refused."""
    old, photos = read_record(folder), new["photos"]
    kept = {
        name: entry
        for name, entry in old.get("photos", {}).items()
        if (folder / entry["files"]["masks"]).exists()
        and not (name in photos and set(entry["photo"]) & set(photos[name]["photo"]))
    }
    wanted, same = files_of(photos), all(old.get(key) == new[key] for key in ("model", "protocol"))
    clashes = [name for name, entry in kept.items() if not same or entry["files"]["masks"] in wanted]
    refuse(f"{folder} holds masks of other photos that this run would spoil; choose another folder", clashes)
    return kept


def _outdated(folder: Path, new: dict[str, Any]) -> list[str]:
    """The files of earlier runs that the new record no longer has."""
    files = files_of(read_record(folder).get("photos", {})).keys() - files_of(new["photos"]).keys()
    return [file for file in files if (folder / file).resolve().is_relative_to(folder.resolve())]


def _refuse_losses(folder: Path, written: Sequence[str], new: dict[str, Any]) -> None:
    """Refuse to replace or delete a file that is not as an earlier run left it."""
    old = read_record(folder)
    ours = files_of(old.get("photos", {})) | (old.get("hashes") or _format_1_hashes(folder, old))
    touched = [file for file in sorted({*written, *_outdated(folder, new)}) if (folder / file).exists()]
    refuse(
        f"{folder} holds files that wrbm did not write, or that were edited; choose another folder",
        [file for file in touched if _hash(folder / file) != ours.get(file)],
    )


def _format_1_hashes(folder: Path, record: dict[str, Any]) -> dict[str, str]:
    """Format 1 did not record its top files. They are unedited if the class list still gives the page."""
    if not record or not all((folder / file).is_file() for file in TOP_FILES):
        return {}
    names, html = ((folder / file).read_text("utf-8", "replace") for file in TOP_FILES)
    classes = names.splitlines()
    complete = all(k < len(classes) for entry in record["photos"].values() for k in entry["classes"])
    unedited = complete and page(record["photos"], classes, record["protocol"]).decode() == html
    return {file: _hash(folder / file) for file in TOP_FILES if unedited}


def _waiting(folder: Path) -> list[str]:
    """The files of a finished run that are not yet in place."""
    files = *files_of(read_record(folder / READY).get("photos", {})), *TOP_FILES
    return [file for file in files if (folder / READY / file).exists()]


def _install(folder: Path) -> None:
    """Put a finished run's files in place, its record last. If this is cut short, it can be called again."""
    if new := read_record(folder / READY):
        for file in _waiting(folder):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / READY / file).replace(folder / file)
        for file in _outdated(folder, new):
            (folder / file).unlink(missing_ok=True)
        (folder / READY / RECORD).replace(folder / RECORD)
    shutil.rmtree(folder / READY, ignore_errors=True)


def _write_photo(
    folder: Path,
    entry: dict[str, Any],
    photo: np.ndarray,
    masks: Mapping[str, np.ndarray],
    classes: Sequence[str],
) -> None:
    mask = masks["masks"]
    entry["classes"] = sorted(occurring(mask))
    for kind, file in entry["files"].items():
        if kind == "overlays":
            write_overlay(folder / file, photo, mask, classes)
        elif kind == "cutouts":
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(_cut_out(photo, mask > 0)).save(folder / file, compress_level=3)
        else:
            write_mask(folder / file, masks[kind], classes)
        entry["hashes"][file] = _hash(folder / file)


def _cut_out(photo: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """RGBA with a soft edge. What is kept stays more than half opaque, and the rest less."""
    alpha = cv2.GaussianBlur(kept * np.uint8(255), (0, 0), max(1, max(kept.shape) / _EDGE))
    alpha = np.where(kept, alpha.clip(128), alpha.clip(0, 127))
    # Hidden pixels are blanked, so that a shared cut-out does not carry its background.
    return np.dstack([photo * (alpha > 0)[..., None], alpha])
