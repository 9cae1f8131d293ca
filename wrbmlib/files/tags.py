"""Each photo's tags, from a file, a folder's layout or a Python object."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from wrbmlib.errors import InputError, log
from wrbmlib.files.cells import as_text, read_cell, refuse_ambiguous
from wrbmlib.files.layouts import Row, header_rank, photo_columns, table_rows
from wrbmlib.files.names import Finder, plain
from wrbmlib.files.sources import content
from wrbmlib.files.tables import from_frame, read_table

TAG_FILES = ("metadata.csv", "metadata.jsonl", "tags.csv", "_classes.csv", "_annotations.coco.json")
_SPLIT = re.compile(
    r"(?<![a-z])(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval)(set)?(?![a-z])", re.IGNORECASE
)
_NO_CLASSES = {"images", "photos", "masks", "labels", "annotations", "jpegimages"}


class NoTags(InputError):
    """No tags were given, and none lie among the photos."""


def _file_rows(path: Path) -> list[Row]:
    return table_rows(read_table(path, header_rank))


def _class_folders(folder: Path, photos: Sequence[str]) -> dict[str, str]:
    """Each photo's top folder, below any level that splits them into training and test photos."""
    paths = {name: name.split("/")[:-1] for name in photos}
    while any(len(path) > 1 and _SPLIT.search(path[0]) for path in paths.values()):
        paths = {name: path[1:] for name, path in paths.items()}
    inner: defaultdict[str, set[str]] = defaultdict(set)
    for path in filter(None, paths.values()):
        inner[plain(path[0])].update(part for part in path[1:2] if not _SPLIT.search(part))
    # With a/cat, a/dog, b/cat and b/dog, either level may hold the classes.
    unclear = len(inner) < 2 or len(set.intersection(*inner.values())) > 1
    if unclear or inner.keys() & _NO_CLASSES or all(map(_SPLIT.search, inner)):
        raise NoTags(
            f"{folder} holds no {' or '.join(TAG_FILES[:3])}, and its subfolders are not clearly one for "
            f"each class (found: {', '.join(sorted(inner)[:10]) or 'none'}). Name a file with --tags."
        )
    return {name: path[0] for name, path in paths.items() if path}


def _folder_rows(folder: Path, photos: Sequence[str]) -> Iterator[Row]:
    """From the tag files among the photos or, if there are none, from one subfolder for each class."""
    parents = sorted({parent for name in photos for parent in Path(name).parents})
    files = [next((p / name for name in TAG_FILES if (folder / p / name).is_file()), None) for p in parents]
    for file in filter(None, files):
        log.info("Reading tags from %s", folder / file)
        for where, name, cell in _file_rows(folder / file):
            yield where, (file.parent / as_text(name)).as_posix(), cell
    if any(files):
        return
    classes = _class_folders(folder, photos)
    log.info("Each subfolder of %s names its photos' tag.", folder)
    copies = defaultdict(list)  # A photo with several tags has a copy in each of their folders.
    for name in classes:
        copies[content(folder / name)].append(name)
    for names in copies.values():
        tags = {classes[name] for name in names}
        yield from ((str(folder), name, tags) for name in names)


def numerals(count: int) -> list[str]:
    """Names for classes that have only a number, which sort in its order."""
    return [f"class {k:0{len(str(count - 1))}}" for k in range(count)]


def _named_flags(tags: Any, folder: Path | None) -> Any:
    """A table of 0 and 1 with a row for each photo, as a list of each one's tags. Anything else stays."""
    if isinstance(tags, pd.DataFrame) and photo_columns(from_frame(tags.head(1)).titles):
        return tags
    if not (hasattr(tags, "shape") or isinstance(tags, list | tuple)):
        return tags
    try:
        table = tags.toarray() if issparse(tags) else np.asarray(tags)
    except ValueError:  # The rows differ in length.
        return tags
    if table.ndim != 2 or not table.size or not all(value in (0, 1) for value in table.flat):
        return tags
    if folder and isinstance(tags, pd.DataFrame):
        raise InputError("This table does not say which photo each row is for; give it a column 'image'.")
    titles = getattr(tags, "columns", [0])
    names = list(titles) if all(isinstance(title, str) for title in titles) else numerals(table.shape[1])
    return [{name for name, flag in zip(names, row, strict=True) if flag} for row in table]


def _rows(tags: Any, photos: Sequence[str], folder: Path | None) -> tuple[list[Row], bool]:
    """The rows, and whether they go by position and not by name."""
    if tags is None and folder:
        return list(_folder_rows(folder, photos)), False
    if tags is None:
        raise NoTags("Give the photos' tags, or masks of some of them.")
    if isinstance(tags, str | Path):
        return _file_rows(Path(tags)), False
    tags = _named_flags(tags, folder)
    if isinstance(tags, pd.DataFrame):
        return table_rows(from_frame(tags)), False
    if not np.iterable(tags):
        raise InputError("Tags are a file, a pandas table, a mapping or a sequence.")
    by_name = isinstance(tags, Mapping)
    if isinstance(tags, pd.Series):
        by_name = tags.index.dtype.kind not in "iu" or bool(photo_columns([str(tags.index.name)]))
        if folder and not by_name:
            raise InputError("This column does not say which photo each row is for; pass its whole table.")
    if not by_name and len(tags := list(tags)) != len(photos):
        raise InputError(f"There are {len(photos)} photos, but tags for {len(tags)}.")
    rows = [
        (f"the tags of {name}", name, own)
        for name, own in (tags.items() if by_name else zip(photos, tags, strict=True))
    ]
    for _, _, own in rows:
        words = [] if isinstance(own, str) or pd.isna(own) is True else own
        if not np.iterable(words) or not all(isinstance(word, str) for word in words):
            raise InputError(f"A photo's tags are names, such as ['sky', 'sea'] or 'sky;sea', not {own!r}.")
    return rows, not by_name


def read_tags(
    tags: Any,
    photos: Sequence[str],
    folder: Path | None = None,
    separator: str | None = None,
    known: Sequence[str] = (),
) -> tuple[list[set[str] | None], list[str]]:
    """Each photo's tags (``None`` if it is not listed), and a line for each row that names no photo.

    tags: a file, a pandas table, a mapping from the photos' names, or a sequence in their order.
        With ``None``, they are looked for in ``folder``, which holds the photos.
    separator: what stands between tags, beside ``;``.
    known: names that are never taken for several tags.
    """
    (given, in_order), rows, read_text = _rows(tags, photos, folder), [], cache(read_cell)
    for where, name, cell in given:
        try:
            rows.append(
                (where, as_text(name), (read_text if isinstance(cell, str) else read_cell)(cell, separator))
            )
        except ValueError as error:
            raise InputError(f"{where}: {error}.") from None
    if not separator:
        refuse_ambiguous(rows, known, "".join(cell for _, _, cell in given if isinstance(cell, str)))
    if in_order:
        return [set().union(*cell) for _, _, cell in rows], []
    find, found, missing = Finder(photos), defaultdict[str, set[str]](set), []
    for where, name, cell in rows:
        try:
            found[find(name)].update(*cell)
        except LookupError as error:
            missing.append(f"{name or '(no name)'}: {error} ({where})")
    if max(map(len, found.values()), default=0) > 1 and set().union(*found.values()) <= {
        "0",
        "1",
        "0.",
        "1.",
    }:
        raise InputError(
            "The tags are lists of 0 and 1. Write their names, or give each tag a column of its own."
        )
    return [found.get(name) for name in photos], list(dict.fromkeys(missing))
