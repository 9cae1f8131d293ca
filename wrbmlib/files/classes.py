"""Class lists: which name each value of a mask has. A format is one entry of ``_FORMATS``."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wrbmlib.errors import InputError
from wrbmlib.files.atomic import replacing
from wrbmlib.files.names import plain
from wrbmlib.files.tables import read_text

UNLABELLED = 255
BACKGROUND = "background"


class Classes(NamedTuple):
    """Names by a mask's values and, for masks in colour, the values by (red, green, blue)."""

    names: dict[int, str]
    colours: dict[tuple[int, ...], int]


def _a_name_a_line(lines: list[str]) -> Classes:
    return Classes(dict(enumerate(lines)), {})


def _labelmap(lines: list[str]) -> Classes:
    rows = [line.rsplit(":", 3) for line in lines if line.strip() and not line.startswith("#")]
    colours = {tuple(map(int, row[1].split(","))): index for index, row in enumerate(rows)}
    if len(colours) < len(rows) or any(len(colour) != 3 for colour in colours):
        raise ValueError
    return Classes({index: row[0] for index, row in enumerate(rows)}, colours)


def _value_and_name(lines: list[str]) -> Classes:
    rows = filter(any, csv.reader(lines[1:], skipinitialspace=True))
    return Classes({int(value): name for value, name in rows}, {})


_FORMATS = {
    "labelmap.txt": (
        _labelmap,
        "a line such as 'cat:200,40,90::' for each class, each with its own colour",
    ),  # CVAT
    "classes.txt": (_a_name_a_line, "one name a line, and no empty line between them"),
    "class_names.txt": (_a_name_a_line, "one name a line, and no empty line between them"),  # labelme
    "_classes.csv": (_value_and_name, "a header, then a line such as '1, cat' for each class"),  # Roboflow
}
CLASS_FILES = tuple(_FORMATS)


def read_classes(folder: Path) -> Classes | None:
    """The folder's class list, in lower case, if it has one."""
    for file, (parse, form) in _FORMATS.items():
        if (folder / file).exists():
            lines = read_text(folder / file).rstrip().splitlines()
            try:
                names, colours = parse(lines)
                names = {value: plain(name) for value, name in names.items()}
                if not names or "" in names.values() or not 0 <= min(names) <= max(names) < UNLABELLED:
                    raise ValueError
            except ValueError, IndexError:
                raise InputError(f"{folder / file} needs 1 to {UNLABELLED} classes: {form}.") from None
            return Classes(
                {k: BACKGROUND if n.strip("_") == BACKGROUND else n for k, n in names.items()}, colours
            )
    return None


def no_class_list(masks: str) -> InputError:
    """The error for masks, so described, that need a class list and have none."""
    return InputError(
        f"{masks} have no class list ({', '.join(CLASS_FILES)}). Add a classes.txt whose line k, "
        "from 0, names index k."
    )


def black_then_white(names: Iterable[str]) -> dict[int, str]:
    """Two classes as black and white masks number them: any background is 0."""
    return dict(enumerate(sorted(names, key=lambda name: name != BACKGROUND)))


def renumbering(own: Mapping[int, str], shared: list[str], other: int, unlabelled: int) -> np.ndarray:
    """From a mask's values to indices into ``shared``. Every other name and value becomes ``other``."""
    lookup = np.full(256, other, np.uint8)
    for value, name in own.items():
        lookup[value] = shared.index(name) if name in shared else other
    lookup[UNLABELLED] = unlabelled
    return lookup


def write_classes(folder: Path, classes: Sequence[str]) -> None:
    """Write ``classes.txt``: line k names index k."""
    with replacing(folder / "classes.txt") as scratch:
        scratch.write_text("".join(f"{name}\n" for name in classes), encoding="utf-8")
