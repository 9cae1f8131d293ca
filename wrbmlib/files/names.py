"""Finding pictures in a folder, and matching the names that people type to them."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from wrbmlib.errors import InputError, log
from wrbmlib.files.record import RECORD, TOP_FILES, files_of, read_record

SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".tif", ".tiff", ".heic", ".heif", ".hif"),
    *(".jpe", ".jfif", ".bmp", ".webp", ".gif", ".ppm", ".pgm", ".avif"),
)
MASK_ENDING = "_mask.png"
"""Of a mask that lies beside its photo, as Roboflow exports them."""
_TAG_ENDINGS = (".csv", ".json", ".jsonl")
_STRAY = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")
_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]*$)")  # Label Studio puts one before each name.


def find_files(folder: Path, without: Sequence[Path] = ()) -> list[str]:
    """Sorted relative paths of the files below a folder, without stray files or our own output."""
    if not folder.is_dir():
        raise InputError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}.")
    found, seen = [], set(map(os.path.realpath, without))
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_raise):
        seen.add(real := os.path.realpath(parent))
        record = read_record(Path(parent)) if RECORD in files else {}
        written = [RECORD, *files_of(record["photos"]), *record.get("hashes", TOP_FILES)] if record else []
        skipped = {file.partition("/")[0] for file in written}
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(_STRAY)
            and name not in skipped
            and os.path.realpath(Path(real, name)) not in seen
        )
        files = [name for name in files if not name.startswith(_STRAY) and name not in skipped]
        found += [Path(parent, name).relative_to(folder).as_posix() for name in files]
    return sorted(found)


def find_photos(folder: Path, without: Sequence[Path] = ()) -> list[str]:
    """The photos among ``find_files``. Other files, apart from tables of tags, are counted in the log."""
    files = find_files(folder, without)
    masks = {stem(name) + MASK_ENDING for name in files if is_picture(name)}
    photos = [name for name in files if is_picture(name) and name not in masks]
    others = [name for name in sorted(set(files) - set(photos)) if not name.endswith(_TAG_ENDINGS)]
    kinds = Counter(
        MASK_ENDING if name in masks else Path(name).suffix.lower() or "without an ending" for name in others
    )
    if kinds:
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        log.warning("Passed over %d files in %s that are not photos: %s.", len(others), folder, counts)
    if not photos:
        raise InputError(f"{folder} holds no pictures ({', '.join(SUFFIXES[:5])}, ...).")
    return photos


def _raise(error: OSError) -> None:
    raise error


def is_picture(name: str) -> bool:
    """Whether a file name has a picture's ending."""
    return name.lower().endswith(SUFFIXES)


def plain(text: str) -> str:
    """Text without differences of letter case, spacing or Unicode form."""
    return " ".join(
        unicodedata.normalize("NFC", text.replace("\u200b", "").replace("\ufeff", "")).lower().split()
    )


def stem(name: str) -> str:
    """A path without its picture ending."""
    return name.rpartition(".")[0] if is_picture(name) else name


def mask_names(photos: Sequence[str]) -> list[str]:
    """``a/b.jpg`` gives ``a/b.png``; photos that would share a mask keep their ending: ``a/b.jpg.png``."""
    taken = Counter(key for name in photos for key in {plain(stem(name)), plain(name)})
    return [f"{stem(name) if taken[plain(stem(name))] == 1 else name}.png" for name in photos]


def _tails(path: str) -> list[str]:
    """``a/b/c`` gives itself, ``b/c`` and ``c``."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _number(path: str) -> str:
    """Spreadsheets and pandas turn the name 007 into 7 or 7.0."""
    return re.sub(r"(?<![^/])0*(\d+)(\.0)?$", r"\1", path)


class Finder:
    """Looks up a typed name: as it is, then in any letter case or slash, then without its ending.

    Failing that, a path may have more or fewer leading folders, as on another machine.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.whole: dict[tuple[int, str], list[str]] = defaultdict(list)
        self.tails: dict[tuple[int, str], list[str]] = defaultdict(list)
        self.typed: dict[str, tuple[str, str]] = {}
        for name in names:
            for level, key in enumerate((name, plain(name), plain(stem(name)), _number(plain(stem(name))))):
                self.whole[level, key].append(name)
                for tail in _tails(key)[1:]:
                    self.tails[level, tail].append(name)

    def __call__(self, typed: str) -> str:
        """The one name meant; ``LookupError`` says why there is none."""
        path = posixpath.normpath(typed.strip().replace("\\", "/"))
        matches, origin = next(self._candidates(path), ([], ""))
        if len(matches) != 1:
            raise LookupError(f"could be {' or '.join(matches[:5])}" if matches else "no such photo")
        first_origin, first = self.typed.setdefault(matches[0], (origin, typed))
        if origin != first_origin:  # Such as train/1.jpg and test/1.jpg.
            raise LookupError(f"{first} also leads to {matches[0]}; keep only the one that is this photo")
        return matches[0]

    def _candidates(self, path: str) -> Iterator[tuple[list[str], str]]:
        """The names that fit, best fit first, each with a mark of how the path was changed to fit them."""
        decoded = unquote(path).replace("?d=", "/")  # Label Studio gives addresses.
        for form in dict.fromkeys((path, decoded, _UPLOAD_PREFIX.sub("", decoded))):
            for names, tail in (
                (self.whole, form),
                (self.tails, form),
                *((self.whole, t) for t in _tails(form)[1:]),
            ):
                for key in enumerate((tail, plain(tail), plain(tail), _number(plain(tail)))):
                    if key in names:
                        yield names[key], plain(decoded[: -len(tail)]) if names is self.whole else "..."
