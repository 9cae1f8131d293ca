"""Tables as people and programs save them, and tables for spreadsheets to open."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from wrbmlib.errors import InputError
from wrbmlib.files.atomic import replacing
from wrbmlib.files.cache import fingerprint
from wrbmlib.files.names import plain

MAX_BYTES = 200_000_000
_END = "end of the file"
_FORMULA = re.compile(r"^(\s*[=+\-@]|[\t\r])")


class Table(NamedTuple):
    """Each row is where it stands, and its cells. A row may have more cells than there are titles."""

    source: str
    titles: list[str]
    rows: list[tuple[str, list[Any]]]


def read_text(path: Path) -> str:
    """The content of a UTF-8 file, with any line ending."""
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file at {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text; save it as UTF-8, or 'CSV UTF-8' in a spreadsheet."
        ) from None


def from_frame(frame: pd.DataFrame, source: str = "the table") -> Table:
    """A pandas table. Its index counts as a column if it has a name or holds text."""
    if any(frame.index.names) or frame.index.inferred_type == "string":
        names = [name or "name" for name in frame.index.names]
        frame = pd.concat(
            [frame.reset_index(drop=True), frame.index.to_frame(False).set_axis(names, axis=1)], axis=1
        )
        frame = frame.loc[:, ~frame.columns.duplicated()]
    rows = frame.astype(object).to_numpy().tolist()
    return Table(
        source,
        [re.sub(r"^Unnamed: \d+$", "", str(title)) for title in frame.columns],
        [(f"{source}, row {n}", row) for n, row in enumerate(rows, 1)],
    )


def read_table(path: Path, rank: Callable[[list[str]], Any]) -> Table:
    """A CSV file, or one in ``_FORMATS``. A CSV file's header is its first line of the highest ``rank``."""
    text, records = read_text(path), _FORMATS.get(path.suffix.lower())
    if records is None:
        return _read_csv(path, io.StringIO(text).readlines(), rank)
    try:
        frame = pd.json_normalize(records(text), max_level=1)
    except Exception as error:  # Each format's parser has errors of its own.
        raise InputError(f"{path} does not hold a record for each photo: {error!r}") from None
    return from_frame(frame.rename(columns=lambda title: re.sub(r"^(tag|label)s\.", "", title)), str(path))


def _json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def _json(text: str) -> list[Any]:
    """COCO, a mapping from each photo to its tags, or a list of records such as Label Studio's tasks."""
    data = json.loads(text)
    if isinstance(data, dict):
        return (
            _coco(data) if "images" in data else [{"image": name, "tags": own} for name, own in data.items()]
        )
    return [
        record  # A task that nobody has done says nothing about its photo.
        for record in data
        if "data" not in record or any(not done.get("was_cancelled") for done in record["annotations"])
    ]


def _coco(data: Any) -> list[dict[str, Any]]:
    """A photo's tags are the categories of its annotations."""
    names = {category["id"]: category["name"] for category in data["categories"]}
    photos = {photo["id"]: {"image": photo["file_name"], "tags": []} for photo in data["images"]}
    for annotation in data["annotations"]:
        parts = annotation.get("segments_info", [annotation])
        photos[annotation["image_id"]]["tags"] += [names[part["category_id"]] for part in parts]
    return list(photos.values())


_FORMATS: dict[str, Callable[[str], list[Any]]] = {".json": _json, ".jsonl": _json_lines}
"""By a file's ending: from its text to a record for each photo, such as ``{"image": ..., "tags": [...]}``."""


def _read_csv(path: Path, lines: list[str], rank: Callable[[list[str]], Any]) -> Table:
    csv.field_size_limit(MAX_BYTES)  # Label Studio puts whole drawings into a cell.
    try:
        headers = [
            (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in enumerate(lines[:100], 1)
            for delimiter in ",;\t|"
        ]
        start, delimiter, titles = max(headers, key=lambda header: rank(header[2]), default=(0, ",", []))
        titles = [title.strip() for title in titles]
        return Table(str(path), titles, list(_rows(path, lines, start, delimiter, titles)))
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}); is a quote left open?") from None


def _rows(
    path: Path, lines: list[str], start: int, delimiter: str, titles: list[str]
) -> Iterator[tuple[str, list[str]]]:
    """The rows below the header, without empty ones and repeats of the header."""
    # An open quote swallows this last line, which is otherwise a row of its own.
    reader = csv.reader([*lines[start:], _END], delimiter=delimiter, skipinitialspace=True)
    line, header = start, list(map(plain, titles))
    for cells in reader:
        if reader.line_num > len(lines) - start:
            if cells != [_END]:
                raise InputError(f"{path}, line {line + 1}: a quote is left open.")
            return
        line = start + reader.line_num
        cells = [cell.strip() for cell in cells] + [""] * (len(titles) - len(cells))
        if any(cells) and not all(plain(cell) == title for cell, title in zip(cells, header, strict=False)):
            yield f"{path}, line {line}", cells


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    """A table for spreadsheets. Text that they would run as a formula gets a leading apostrophe."""

    def shown(cell: Any) -> Any:
        if isinstance(cell, str):
            return _FORMULA.sub(r"'\1", cell)
        return f"{cell:.6g}" if isinstance(cell, float) else cell

    csv.writer(text := io.StringIO()).writerows(map(shown, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")


def write_table(path: Path, table: pd.DataFrame) -> Path:
    """Save ``csv_bytes``. A file that someone has changed is kept, and the table gets a numbered name.

    Returns the path used.
    """
    data = csv_bytes([table.columns, *table.itertuples(False, None)])
    for number in count(1):
        target = path.with_stem(f"{path.stem}-{number}") if number > 1 else path
        seal = target.with_name(f".{target.name}.wrbm")  # It holds the hash of what we last wrote.
        if not target.exists() or (
            seal.exists() and seal.read_bytes() == fingerprint(target.read_bytes()).encode()
        ):
            break
    for file, content in ((target, data), (seal, fingerprint(data).encode())):
        with replacing(file) as scratch:
            scratch.write_bytes(content)
    return target
