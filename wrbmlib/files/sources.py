"""The ways in which a caller names photos: a folder, one photo, or a sequence."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from wrbmlib.errors import InputError
from wrbmlib.files.cache import fingerprint
from wrbmlib.files.names import find_photos
from wrbmlib.files.photos import as_photo


class Lazy(Sequence[Any]):
    """``read(source)`` for each source, computed when asked for and never kept."""

    def __init__(self, read: Callable[[Any], Any], sources: Sequence[Any]) -> None:
        self.read, self.sources = read, sources

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Lazy(self.read, self.sources[index])
        return self.read(self.sources[index])

    def __iter__(self) -> Iterator[Any]:
        return map(self.read, self.sources)


class Keyed(Mapping[int, Any]):
    """Like ``Lazy``, for sources by key."""

    def __init__(self, read: Callable[[Any], Any], sources: Mapping[int, Any]) -> None:
        self.read, self.sources = read, sources

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, key: int) -> Any:
        return self.read(self.sources[key])

    def __contains__(self, key: object) -> bool:
        return key in self.sources

    def __iter__(self) -> Iterator[int]:
        return iter(self.sources)


def is_one_photo(photos: Any) -> bool:
    """Whether this is a single photo, and not a folder or a sequence of them."""
    if isinstance(photos, str | Path):
        return Path(photos).is_file()
    shape = tuple(getattr(photos, "shape", ()))
    return isinstance(photos, Image.Image) or len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))


def folder_of(photos: Any) -> Path | None:
    """The folder, if the photos are given as one."""
    return Path(photos) if isinstance(photos, str | Path) and Path(photos).is_dir() else None


def gather(photos: Any, without: Sequence[Any] = ()) -> tuple[list[str], Sequence[Any]]:
    """Names and sources of a folder, one photo, or a sequence of anything that ``as_photo`` takes.

    Files are named by their path from the folder that holds them all, and arrays by their position.
    Subfolders that are in ``without`` are passed over.
    """
    if is_one_photo(photos):
        photos = [photos]
    elif getattr(photos, "ndim", 0) == 3 and len(photos) in (1, 3, 4):
        raise InputError(
            f"An array of shape {tuple(photos.shape)} is ambiguous. Put a photo's channels last, "
            "or pass grey photos as a list."
        )
    if isinstance(photos, str | Path):
        names = find_photos(Path(photos), [Path(path) for path in without if isinstance(path, str | Path)])
        return names, [Path(photos, name) for name in names]
    sources = photos if isinstance(photos, Sequence) else list(photos)
    if not sources:
        raise InputError("There are no photos.")
    if not all(isinstance(source, str | Path) for source in sources):
        return [str(index) for index in range(len(sources))], sources
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100
    top = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(top).as_posix() for path in paths], paths


def content(source: Any) -> str:
    """A hash that copies of a photo share."""
    return fingerprint(Path(source).read_bytes() if isinstance(source, str | Path) else as_photo(source))
