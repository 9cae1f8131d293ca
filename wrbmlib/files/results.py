"""The folder that ``wrbm segment`` writes.

A run replaces only what an earlier run wrote for the same photos and nobody has changed since, and
never leaves one model's masks under another's class list. It keeps masks that were edited.
"""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from wrbmlib.errors import InputError, log, refuse
from wrbmlib.files import format1
from wrbmlib.files.cache import fingerprint
from wrbmlib.files.classes import write_classes
from wrbmlib.files.corrections import Correction, find_corrections
from wrbmlib.files.exports import EXPORTS
from wrbmlib.files.masks import read_result
from wrbmlib.files.names import mask_names
from wrbmlib.files.outputs import ALWAYS, FROM_THE_MASK, PATHS, Labelled, measure, render
from wrbmlib.files.page import page, table
from wrbmlib.files.record import READY, RECORD, TOP_FILES, file_hash, files_of, marks, read_record
from wrbmlib.parallel import Mapper
from wrbmlib.progress import progress

_SCRATCH = ".wrbm-scratch"
_UNFAMILIAR = 0.5


class Run(NamedTuple):
    """A model at work.

    identity: its hash.
    label: from a photo and the classes that it may get, to what the model says.
    extras: kinds of files beside those that every photo gets.
    """

    identity: str
    classes: Sequence[str]
    protocol: str
    label: Callable[[np.ndarray, Any], Labelled]
    extras: Sequence[str] = ()


def write_results(
    folder: Path,
    run: Run,
    sources: Mapping[str, Any],
    tasks: Iterable[tuple[np.ndarray, Any]],
    exports: Sequence[str] = (),
    mapper: Mapper = map,
) -> dict[str, Any]:
    """Store each photo's files as they come, and put them in place only when all are done.

    ``sources`` has the photos by name, and ``tasks`` the arguments of ``run.label`` for each. A folder keeps
    the exports that it has. Returns the photos' entries in the record.
    """
    refuse(f"Exports other than {', '.join(EXPORTS)}", [name for name in exports if name not in EXPORTS])
    with _reserved(folder) as scratch:
        if unfinished := read_record(folder / READY):  # A run was killed while it moved its files.
            _refuse_losses(folder, _waiting(folder), unfinished)
        _install(folder)
        old = read_record(folder)
        earlier = [name for name in old.get("exports", ()) if (folder / EXPORTS[name].file).exists()]
        record: dict[str, Any] = {"model": run.identity, "protocol": run.protocol}
        record["exports"] = sorted({*exports, *earlier})
        kinds = [*ALWAYS, *run.extras, *(kind for name in record["exports"] for kind in EXPORTS[name].kinds)]
        photos = dict(zip(sources, _entries(sources, kinds), strict=True))
        others = _other_photos(folder, old, record | {"photos": photos})
        record["photos"] = others | photos
        corrections = find_corrections(folder, old.get("photos", {}), record["photos"], run.classes)
        for name, correction in corrections.items():
            record["photos"][name]["corrected"] = correction.accepted(folder)
        record["hashes"] = _edited_exports(folder, old, earlier, exports, run.classes)
        written = {EXPORTS[name].file: EXPORTS[name] for name in record["exports"]}
        written = {file: export for file, export in written.items() if file not in record["hashes"]}
        _refuse_losses(folder, [*files_of(photos), *TOP_FILES, *written], record)

        kept = ((own := corrections.get(name)) and (own.path, own.read()) for name in photos)
        outputs = mapper(partial(_output, run, kinds), zip(tasks, kept, strict=True))
        for name, (files, facts) in zip(photos, progress(outputs, "Segmenting", len(photos)), strict=True):
            if (own := corrections.get(name)) and own.old == own.new:
                files["masks"] = own.path.read_bytes()
            _store(scratch, photos[name], files, facts)
        for name, entry in others.items():
            _refresh(folder, scratch, entry, kinds, run.classes, corrections.get(name))
        _write_overviews(folder, scratch, record, run.classes, written)
        _refuse_losses(folder, _waiting(folder, _SCRATCH), record)  # A file may have been edited meanwhile.
        try:
            scratch.rename(folder / READY)
            _install(folder)
        except KeyboardInterrupt:
            _install(folder)
            raise
    return photos


def _entries(sources: Mapping[str, Any], kinds: Sequence[str]) -> Iterator[dict[str, Any]]:
    for source, mask in zip(sources.values(), mask_names(list(sources)), strict=True):
        files = {kind: PATHS[kind].format(mask.removesuffix(".png")) for kind in kinds}
        yield {"files": files, "hashes": dict.fromkeys(files.values()), "photo": marks(source)}


def _stem(entry: dict[str, Any]) -> str:
    return entry["files"]["masks"].removeprefix("masks/").removesuffix(".png")


def _output(run: Run, kinds: Sequence[str], job: Any) -> tuple[dict[str, bytes], dict[str, Any]]:
    """One photo's files and measurements. This runs on a thread or a worker."""
    (photo, allowed), correction = job
    found = run.label(photo, allowed)
    if correction:
        path, mask = correction
        if mask.shape != found.mask.shape:
            raise InputError(f"{path} was edited, and no longer has its photo's size; move it away.")
        found = found._replace(mask=mask, doubt=0, strangeness=0)
    facts = {"doubt": round(float(found.doubt), 6), "unfamiliar": bool(found.strangeness > _UNFAMILIAR)}
    return render(kinds, photo, found, run.classes), facts | measure(found.mask)


def _store(
    scratch: Path, entry: dict[str, Any], files: Mapping[str, bytes], facts: Mapping[str, Any]
) -> None:
    entry.update(facts)
    for kind, content in files.items():
        path = scratch / entry["files"][kind]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        entry["hashes"][entry["files"][kind]] = fingerprint(content)


def _refresh(
    folder: Path,
    scratch: Path,
    entry: dict[str, Any],
    kinds: Sequence[str],
    classes: Sequence[str],
    correction: Correction | None,
) -> None:
    """Bring the photo of an earlier run up to date, as far as its mask alone allows."""
    own = [kind for kind in kinds if kind in FROM_THE_MASK and (correction or kind not in entry["files"])]
    if own:
        mask = read_result(folder / entry["files"]["masks"], classes)
        entry["files"] |= {kind: PATHS[kind].format(_stem(entry)) for kind in own}
        facts = measure(mask) | ({"doubt": 0.0} if correction else {})
        _store(scratch, entry, render(own, None, Labelled(mask, 0), classes), facts)


def _write_overviews(
    folder: Path, scratch: Path, record: dict[str, Any], classes: Sequence[str], exports: Mapping[str, Any]
) -> None:
    """The files that cover all photos, and last the record."""
    photos = record["photos"]

    def masks() -> Iterator[tuple[str, str, np.ndarray]]:
        for name in progress(sorted(photos), "Exporting"):
            file = photos[name]["files"]["masks"]
            path = (scratch if (scratch / file).exists() else folder) / file
            yield name, _stem(photos[name]), read_result(path, classes)

    write_classes(scratch, classes)
    (scratch / "index.html").write_bytes(page(photos, classes, record["protocol"]))
    (scratch / "photos.csv").write_bytes(table(photos, classes))
    for file, export in exports.items():
        (scratch / file).parent.mkdir(exist_ok=True)
        with (scratch / file).open("w", encoding="utf-8", newline="") as stream:
            stream.writelines(export.text(masks(), classes))
    for name in record["exports"]:
        if lacking := sum(not own["files"].keys() >= set(EXPORTS[name].kinds) for own in photos.values()):
            log.warning("%s/images lacks %d photos of earlier runs; segment those again.", name, lacking)
    record["hashes"] |= {file: file_hash(scratch / file) for file in (*TOP_FILES, *exports)}
    (scratch / RECORD).write_text(json.dumps(record, sort_keys=True), encoding="utf-8")


def _edited_exports(
    folder: Path, old: dict[str, Any], names: Iterable[str], asked: Sequence[str], classes: Sequence[str]
) -> dict[str, str]:
    """The files of these exports that someone has changed and that may stay so, with their first hashes."""
    edited = {}
    for name in names:
        file, text, _ = EXPORTS[name]
        if file_hash(folder / file) == (digest := old["hashes"][file]):
            continue
        if name == "yolo" and fingerprint("".join(text((), classes)).encode()) == digest:
            edited[file] = digest  # It only names the classes, and those have not changed.
        elif name not in asked:
            log.warning("%s was edited, so it is kept and does not follow this run.", folder / file)
            edited[file] = digest
    return edited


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


def _other_photos(folder: Path, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """The earlier photos that stay in the folder. A run that would spoil their masks is refused."""
    photos = new["photos"]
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
    ours = files_of(old.get("photos", {})) | old.get("hashes", {})
    if "hashes" not in old:
        ours |= {file: file_hash(folder / file) for file in format1.unedited(folder, old)}
    for entry in new["photos"].values():
        ours |= entry.get("corrected", {})
    touched = [file for file in sorted({*written, *_outdated(folder, new)}) if (folder / file).exists()]
    refuse(
        f"{folder} holds files that wrbm did not write, or that were edited; move them, or use a new folder",
        [file for file in touched if file_hash(folder / file) != ours.get(file)],
    )


def _waiting(folder: Path, inner: str = READY) -> list[str]:
    """The files of a finished run that are not yet in place."""
    record = read_record(folder / inner)
    files = *files_of(record.get("photos", {})), *record.get("hashes", ())
    return [file for file in files if (folder / inner / file).exists()]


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
