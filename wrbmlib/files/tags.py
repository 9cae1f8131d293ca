"""Each photo's tags, from wherever people keep them. A layout of a table is one entry of ``_LAYOUTS``."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wrbmlib.errors import InputError, log
from wrbmlib.files.cells import as_text, read_cell, refuse_ambiguous
from wrbmlib.files.names import Finder, plain
from wrbmlib.files.sources import content
from wrbmlib.files.tables import Table, from_frame, read_table

Row = tuple[str, str, Any]
"""Where a row stands, the photo as it is named there, and a cell that holds its tags."""

TAG_FILES = ("metadata.csv", "metadata.jsonl", "tags.csv", "_classes.csv", "_annotations.coco.json")
# Titles, without case, spaces or punctuation. Of the photo's, the first pattern that fits a column wins.
_PHOTO_TITLES = (
    "image",
    "(data|image|img|photo|picture)?(file|filename|filepath|path|image)",
    "(image|img|photo|picture)(name|url)?|fname|url",
    "(image|img|photo|picture|file)id",
    "name",
    "id",
)
_TAG_TITLES = (
    r"tags|tag(?=\d)",
    "(tag|label|class|choice|keyword|annotation)(e?s|names?)?|category(name)?|categories|objectscategor(y|ies)",
)
_UNTITLED = r"(unnamed\d+)?"
_BOOKKEEPING = "index|split|set|fold|width|height|date|notes?|comments?"
_FLAGS = dict.fromkeys(["1", "1.0", "true", "yes", "y", "x"], True) | dict.fromkeys(
    ["0", "0.0", "false", "no", "n", "", "na"], False
)
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_NO_CLASSES = {"images", "photos", "masks", "labels", "annotations", "jpegimages"}


def _columns(titles: Sequence[str], pattern: str) -> list[int]:
    return [i for i, title in enumerate(titles) if re.fullmatch(pattern, re.sub(r"[\W_]", "", plain(title)))]


def _photo_columns(titles: Sequence[str]) -> list[int]:
    return [i for pattern in _PHOTO_TITLES for i in _columns(titles, pattern)]


def _tags_in_cells(table: Table, photo: int) -> list[Row] | None:
    """One column of tags, or several that are numbered: tag1, tag2, ..."""
    columns = next(filter(None, (_columns(table.titles, rf"({titles})\d*") for titles in _TAG_TITLES)), [])
    if len({re.sub(r"[\W\d_s]", "", plain(table.titles[i])) for i in columns}) != 1:
        return None
    last, rows = max(i for i, title in enumerate(table.titles) if title), []
    for where, cells in table.rows:
        spilt = list(filter(None, cells[last + 1 :]))  # Unquoted tags run on into the cells to the right.
        if spilt and last not in columns:
            raise InputError(f"{where}: more cells than the header; put the tags in quotes.")
        for i in columns:
            rows.append(
                (where, cells[photo], ";".join([cells[i], *spilt]) if spilt and i == last else cells[i])
            )
    return rows


def _flags(table: Table) -> dict[int, list[bool | None]]:
    """The titled columns that hold only yes and no, with their values."""
    columns = {
        i: [_FLAGS.get(as_text(cells[i]).strip().lower()) for _, cells in table.rows]
        for i in range(len(table.titles))
        if not _columns([table.titles[i]], _UNTITLED)
    }
    return {i: values for i, values in columns.items() if None not in values}


def _column_per_tag(table: Table, photo: int) -> list[Row] | None:
    """A column for each tag, which says whether the photo has it."""
    if _columns(table.titles, "|".join(_TAG_TITLES)) or any(
        any(row[len(table.titles) :]) for _, row in table.rows
    ):
        return None
    flags = _flags(table)
    known = {*flags, *_photo_columns(table.titles), *_columns(table.titles, f"{_UNTITLED}|{_BOOKKEEPING}")}
    if len(known) < len(table.titles) or not flags.keys() - {photo}:
        return None
    return [
        (where, cells[photo], [table.titles[i] for i in flags if flags[i][row] and i != photo])
        for row, (where, cells) in enumerate(table.rows)
    ]


_LAYOUTS = (_column_per_tag, _tags_in_cells)


def _table_rows(table: Table) -> list[Row]:
    for photo in _photo_columns(table.titles)[:1]:
        if not table.rows:
            raise InputError(f"{table.source} lists no photos.")
        for layout in _LAYOUTS:
            if rows := layout(table, photo):
                return rows
    flags = _flags(table)
    found = [repr(title[:40]) + " (0 and 1)" * (i in flags) for i, title in enumerate(table.titles) if title]
    raise InputError(
        f"No layout of tags fits {table.source}. The columns found in its header are: "
        f"{', '.join(found[:100]) or 'none'}. Name the photos' column 'image'. Then name the tags' column "
        "'tags', or have only columns of 0 and 1, one for each tag. Text is read as UTF-8."
    )


def _file_rows(path: Path) -> list[Row]:
    return _table_rows(read_table(path, lambda titles: len(titles) > 1 and bool(_photo_columns(titles))))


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
    classes = {
        name: [part for part in name.split("/")[:-1] if plain(part) not in _SPLITS][:1] for name in photos
    }
    found = {plain(part) for parts in classes.values() for part in parts}
    if len(found) < 2 or found & _NO_CLASSES:
        raise InputError(
            f"{folder} holds no {' or '.join(TAG_FILES[:3])}, and not one subfolder for each class "
            f"(found: {', '.join(sorted(found)[:10]) or 'none'}). Name a file of tags with --tags."
        )
    log.info("Each subfolder of %s names its photos' tag.", folder)
    copies = defaultdict(list)  # A photo with several tags has a copy in each of their folders.
    for name in filter(classes.get, photos):
        copies[content(folder / name)].append(name)
    for names in copies.values():
        tags = {part for name in names for part in classes[name]}
        yield from ((str(folder), name, tags) for name in names)


def _rows(tags: Any, photos: Sequence[str], folder: Path | None) -> tuple[list[Row], bool]:
    """The rows, and whether they go by position and not by name."""
    if tags is None and folder:
        return list(_folder_rows(folder, photos)), False
    if isinstance(tags, str | Path):
        return _file_rows(Path(tags)), False
    if isinstance(tags, pd.DataFrame):
        return _table_rows(from_frame(tags)), False
    if not np.iterable(tags):
        raise InputError("Tags are a file, a pandas table, a mapping or a sequence.")
    by_name = isinstance(tags, Mapping)
    if isinstance(tags, pd.Series):
        by_name = tags.index.dtype.kind not in "iu" or bool(_photo_columns([str(tags.index.name)]))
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
        refuse_ambiguous(rows, known)
    if in_order:
        return [set().union(*cell) for _, _, cell in rows], []
    find, found, missing = Finder(photos), defaultdict[str, set[str]](set), []
    for where, name, cell in rows:
        try:
            found[find(name)].update(*cell)
        except LookupError as error:
            missing.append(f"{name or '(no name)'}: {error} ({where})")
    if {"0", "1"} in found.values() and all(own <= {"0", "1"} for own in found.values()):
        raise InputError(
            "The tags are lists of 0 and 1. Write their names, or give each tag a column of its own."
        )
    return [found.get(name) for name in photos], list(dict.fromkeys(missing))
