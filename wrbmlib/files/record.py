"""``wrbm.json``: which files of an output folder are ours, and what they were made from."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wrbmlib.errors import InputError

RECORD = "wrbm.json"
TOP_FILES = ("classes.txt", "index.html")
READY = ".wrbm-ready"
"""A subfolder with a finished run's files. It exists only while they are being put in place."""


def read_record(folder: Path) -> dict[str, Any]:
    """The ``model``, ``protocol``, ``photos`` and top files' ``hashes`` of the runs so far, if any."""
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        return record | {key: record[key] for key in ("model", "protocol", "photos")}
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / RECORD} is damaged; write the masks into a new folder.") from None


def files_of(photos: Mapping[str, Any]) -> dict[str, str]:
    """The relative path of every file that was written for these photos, with the hash that it had."""
    return {file: digest for entry in photos.values() for file, digest in entry["hashes"].items()}
