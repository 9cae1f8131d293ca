"""``tags.csv``, as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from wrbmlib.errors import InputError
from wrbmlib.files.atomic import replacing
from wrbmlib.files.names import Finder, is_picture, plain

_SEPARATOR = re.compile(r"[;|,\n\r\t，、；]")
_PLACEHOLDERS = {"", "-", "n/a", "#n/a", "nan"}
_END = "end of the file"
MAX_BYTES = 200_000_000


def split_tags(cell: str) -> set[str]:
    """The tags in one cell, in lower case."""
    quotes = '"“” '
    if re.fullmatch(r"""\s*[\[{]\s*(['"].*['"])?\s*[\]}]\s*""", cell):  # A list, as pandas writes one.
        cell, quotes = cell.strip()[1:-1], quotes + "'"
    return {plain(tag).strip(quotes) for tag in _SEPARATOR.split(cell)} - _PLACEHOLDERS


def read_tags(path: Path, photos: Sequence[str]) -> tuple[dict[str, set[str]], list[str]]:
    """The tags of each listed photo, and a line for each row that names none of ``photos``."""
    rows = list(_rows(path))
    if not rows:
        raise InputError(f"{path} lists no photos.")
    _refuse_spaces(path, rows)
    return match_tags([(f"{path.name}, line {line}", name, cell) for line, name, cell in rows], photos)


def match_tags(
    rows: Sequence[tuple[str, str, str]], photos: Sequence[str]
) -> tuple[dict[str, set[str]], list[str]]:
    """``read_tags`` for rows of (where it stands, photo, tags)."""
    find, missing = Finder(photos), []
    tags: dict[str, set[str]] = {}
    for where, name, cell in rows:
        try:
            tags.setdefault(find(name), set()).update(split_tags(cell))
        except LookupError as error:
            missing.append(f"{name or '(no name)'}: {error} ({where})")
    return tags, missing


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """The line number, photo and tags cell of each row below the header."""
    if not path.exists():
        raise InputError(f"There is no tags file at {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
        start, delimiter, header = _header(path, lines)
        image, tags = header.index("image"), header.index("tags")
        last = max(i for i, title in enumerate(header) if title)
        # An open quote swallows this last line, which is otherwise a row of its own.
        reader = csv.reader([*lines[start:], _END], delimiter=delimiter, skipinitialspace=True)
        line = start
        for cells in reader:
            if reader.line_num > len(lines) - start:
                if cells != [_END]:
                    raise InputError(f"{path}, line {line + 1}: a quote is left open.")
                return
            line = start + reader.line_num
            cells = [cell.strip() for cell in cells] + [""] * (last + 1 - len(cells))
            if not any(cells) or [plain(cell) for cell in cells] == header:
                continue
            if tags != last and any(cells[last + 1 :]):
                raise InputError(f"{path}, line {line}: more cells than the header; put the tags in quotes.")
            # Unquoted tags spill into the cells to the right.
            cell = ";".join(filter(None, cells[tags:])) if tags == last else cells[tags]
            if any(map(is_picture, split_tags(cell))):
                raise InputError(
                    f"{path}, line {line}: a photo's name is among the tags; is a quote left open?"
                )
            yield line, cells[image], cell
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}); is a quote left open?") from None


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter that it shows, and its titles."""
    for number, line in enumerate(lines[:100], 1):
        for delimiter in ",;\t|":
            titles = [
                plain(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            ]
            if titles.count("image") == titles.count("tags") == 1:
                return number, delimiter, titles
    raise InputError(f"{path} needs a header row with one column 'image' and one column 'tags', in UTF-8.")


def _refuse_spaces(path: Path, rows: list[tuple[int, str, str]]) -> None:
    """Stop if no row shows how tags are separated, and some tag looks like several."""
    cells = {plain(cell): line for line, _, cell in reversed(rows)}
    filled = {(name, plain(cell)) for _, name, cell in rows if cell}
    one_row_each = len(filled) == len(dict(filled))
    if not one_row_each or any(_SEPARATOR.search(cell) for _, _, cell in rows):
        return
    uses = Counter(word for cell in cells for word in set(cell.split()))
    for cell, line in sorted(cells.items(), key=lambda item: item[1]):
        words = cell.split()
        if len(words) > 1 and (any(w in cells for w in words) or all(uses[w] > 1 for w in words)):
            raise InputError(
                f"{path}, line {line}: {cell!r} may be one tag or several separated by spaces. Separate "
                f"tags with ';'. If it is one tag, write it once as \"{cell};\", with the quotes."
            )


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Save a table for spreadsheets. Text that they would run as a formula gets a leading apostrophe."""
    text = (
        table.select_dtypes(exclude="number").astype(str).replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)
    )
    with replacing(path) as scratch:
        table.assign(**text).to_csv(
            scratch, index=False, encoding="utf-8-sig", errors="replace", float_format="%.6g"
        )
