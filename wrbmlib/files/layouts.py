"""How a table holds tags. A layout is a function in ``_LAYOUTS`` that gives the rows, or ``None``."""

import re
from collections.abc import Sequence
from typing import Any

from wrbmlib.errors import InputError
from wrbmlib.files.cells import as_text
from wrbmlib.files.names import plain
from wrbmlib.files.tables import Table

Row = tuple[str, str, Any]
"""Where a row stands, the photo as it is named there, and a cell that holds its tags."""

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
    r"(tag|label|class|choice|keyword|annotation)(e?s|names?)?\d*|(objects)?categor(y|ies)(name)?\d*"
)
_NEVER_TAGS = "|index|split|kfold|isvalid|istrain|istest"
_BOOKKEEPING = "set|fold|width|height|date|notes?|comments?"  # Tags only if they hold yes and no.
_PRESENCE = "confidence|present|presence"  # Beside a tag, no means that the photo lacks it.
_YES, _NO = ("1", "1.0", "true", "yes", "y", "x"), ("0", "0.0", "false", "no", "n", "", "na")


def _bare(title: str) -> str:
    return re.sub(r"[\W_]", "", plain(title))


def _columns(titles: Sequence[str], pattern: str) -> list[int]:
    return [i for i, title in enumerate(titles) if re.fullmatch(pattern, _bare(title))]


def photo_columns(titles: Sequence[str]) -> list[int]:
    """The columns that may name the photo, the likeliest first."""
    return [i for pattern in _PHOTO_TITLES for i in _columns(titles, pattern)]


def _flags(table: Table) -> dict[int, list[bool]]:
    """The columns that hold only yes and no, with their values."""
    columns = set(range(len(table.titles))) - set(_columns(table.titles, _NEVER_TAGS))
    words = {i: [as_text(cells[i]).strip().lower() for _, cells in table.rows] for i in sorted(columns)}
    return {i: [word in _YES for word in own] for i, own in words.items() if set(own) <= {*_YES, *_NO}}


def _column_per_tag(table: Table, photo: int) -> list[Row] | None:
    """A column for each tag, which says whether the photo has it."""
    flags = {i: values for i, values in _flags(table).items() if i != photo}
    known = {*flags, *photo_columns(table.titles), *_columns(table.titles, f"{_NEVER_TAGS}|{_BOOKKEEPING}")}
    least = 2 if _columns(table.titles, _TAG_TITLES) else 1  # A lone column "label" holds two classes.
    spills = any(any(cells[len(table.titles) :]) for _, cells in table.rows)
    if spills or len(known) < len(table.titles) or sum(map(any, flags.values())) < least:
        return None
    return [
        (where, cells[photo], [table.titles[i] for i in flags if flags[i][row]])
        for row, (where, cells) in enumerate(table.rows)
    ]


def _tags_in_cells(table: Table, photo: int) -> list[Row] | None:
    """One column of tags, or several that are numbered: tag, tag2, ... One named "tags" wins over others."""
    titles, rows = table.titles, []
    columns = _columns(titles, _TAG_TITLES)
    if _columns(titles, "tags"):
        columns = _columns(titles, r"tags|tags?\d+")
    elif len({_bare(titles[i]).rstrip("0123456789") for i in columns}) != 1:
        return None
    last = max(i for i, title in enumerate(titles) if title)
    presence, annotation = _columns(titles, _PRESENCE), _columns(titles, "annotationid")
    for where, cells in table.rows:
        spilt = list(filter(None, map(as_text, cells[last + 1 :])))  # Unquoted tags run on to the right.
        if spilt and last not in columns:
            raise InputError(f"{where}: more cells than the header; put the tags in quotes.")
        own = [cells[i] for i in columns]
        if spilt:
            own[-1] = ";".join([as_text(own[-1]), *spilt])
        if any(as_text(cells[i]).lower() in set(_NO) - {""} for i in presence):
            own = [""]
        if all(as_text(cells[i]) for i in annotation):  # Label Studio also lists tasks that nobody has done.
            rows += [(where, cells[photo], cell) for cell in own]
    return rows


_LAYOUTS = (_column_per_tag, _tags_in_cells)


def header_rank(titles: list[str]) -> tuple[bool, ...]:
    """How much a line looks like the header, and not like a title above it."""
    photos = photo_columns(titles) if len(titles) > 1 else []
    named = bool(photos) and _bare(titles[photos[0]]) not in ("name", "id")
    return bool(photos and _columns(titles, _TAG_TITLES)), named, bool(photos), len(titles) > 1


def table_rows(table: Table) -> list[Row]:
    """The rows by the first layout that fits."""
    for photo in photo_columns(table.titles)[:1]:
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
