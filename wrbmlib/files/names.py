"""Finding pictures in a folder, and matching the names that people type to them."""

import os
import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from wrbmlib.errors import InputError
from wrbmlib.files.record import RECORD, files_of, read_record

# Pillow cannot decode HEIC, but such files are photos: they are reported, not passed over.
SUFFIXES = tuple(".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .webp .gif .ppm .pgm .avif .heic .heif".split())  # noqa: SIM905
_STRAY = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def find_pictures(folder: Path, without: Sequence[Path] = ()) -> list[str]:
    """Sorted relative paths of the pictures below a folder, without stray files or our own output."""
    if not folder.is_dir():
        raise InputError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}.")
    found, seen = [], set(map(os.path.realpath, without))
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_raise):
        seen.add(real := os.path.realpath(parent))
        written = files_of(read_record(Path(parent)).get("photos", {})) if RECORD in files else ()
        skipped = {file.partition("/")[0] for file in written}
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(_STRAY)
            and name not in skipped
            and os.path.realpath(Path(real, name)) not in seen
        )
        pictures = [name for name in files if is_picture(name) and not name.startswith(_STRAY)]
        found += [Path(parent, name).relative_to(folder).as_posix() for name in pictures]
    if not found:
        raise InputError(f"{folder} holds no pictures ({', '.join(SUFFIXES[:5])}, ...).")
    return sorted(found)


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


class Finder:
    """Looks up a typed name: as it is, then in any letter case or slash, then without its ending."""

    def __init__(self, names: Iterable[str]) -> None:
        self.levels: list[dict[str, list[str]]] = [defaultdict(list) for _ in range(3)]
        for name in names:
            for level, key in zip(self.levels, (name, plain(name), plain(stem(name))), strict=True):
                level[key].append(name)

    def __call__(self, typed: str) -> str:
        """The one name meant; ``LookupError`` says why there is none."""
        path = posixpath.normpath(typed.strip().replace("\\", "/"))
        for level, key in zip(self.levels, (path, plain(path), plain(path)), strict=True):
            if len(matches := level.get(key, [])) > 1:
                raise LookupError(f"could be {' or '.join(matches)}")
            if matches:
                return matches[0]
        raise LookupError("no such photo")
