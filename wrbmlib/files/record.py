"""``wrbm.json``: which files of an output folder are ours, and what they were made from."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wrbmlib.errors import InputError
from wrbmlib.files.cache import fingerprint

RECORD = "wrbm.json"
TOP_FILES = ("classes.txt", "index.html", "photos.csv")
READY = ".wrbm-ready"
"""A subfolder with a finished run's files. It exists only while they are being put in place."""
ARRAY = "array"
"""The mark of a photo that was no file."""


def read_record(folder: Path) -> dict[str, Any]:
    """The ``model``, ``protocol``, ``photos``, ``exports`` and top files' ``hashes`` of the runs, if any."""
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        return record | {key: record[key] for key in ("model", "protocol", "photos")}
    except FileNotFoundError:
        return {}
    except ValueError, KeyError, TypeError:
        raise InputError(f"{folder / RECORD} is damaged; write the masks into a new folder.") from None


def files_of(photos: Mapping[str, Any]) -> dict[str, str]:
    """The relative path of every file that was written for these photos, with the hash that it had."""
    return {file: digest for entry in photos.values() for file, digest in entry["hashes"].items()}


def file_hash(path: Path) -> str:
    """What a record holds of a file."""
    return fingerprint(path.read_bytes())


def marks(source: Any) -> list[str]:
    """Hashes of a photo's place and of its content. It is the same photo if it has either."""
    return [fingerprint(str(source.resolve())), file_hash(source)] if isinstance(source, Path) else [ARRAY]


def is_corrected(folder: Path, entry: Mapping[str, Any]) -> bool:
    """Whether someone has edited a photo's mask, since the last run or before it."""
    file = entry["files"]["masks"]
    path = folder / file
    return path.is_file() and ("corrected" in entry or file_hash(path) != entry["hashes"][file])
