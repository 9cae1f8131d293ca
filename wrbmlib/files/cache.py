"""Finished work on disk, found again by the content and the code that it was computed from.

A cache that is damaged, full or read-only costs time and nothing else.
"""

import hashlib
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path
from safetensors.numpy import load, save

from wrbmlib.errors import InputError
from wrbmlib.files.atomic import replacing

Arrays = dict[str, np.ndarray]

DEFAULT_GB = 10
_SPARE_BYTES = 500e6  # Of the disk, left for models and masks.
_SLACK = 0.1  # The share of the limit that a trim frees, so that the folder is seldom listed.
_HASH_LENGTH = 32
_room = defaultdict[tuple[Path, float], float](float)  # Bytes that may be added before the next trim.


def fingerprint(*parts: Any) -> str:
    """A short hash of arrays, bytes and anything that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.shape}{part.dtype}".encode())
            part = part.tobytes()
        digest.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:_HASH_LENGTH]


def source_fingerprint(*paths: Path) -> str:
    """A hash of Python files and folders, for the keys of results that depend on them."""
    files = (file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path]))
    return fingerprint(*(file.read_bytes() for file in files))


def _entry(key: str) -> Path:
    return Path(os.environ.get("WRBM_CACHE") or user_cache_path("wrbmlib"), "entries", f"{key}.wrbm")


def _limit() -> float:
    text = os.environ.get("WRBM_CACHE_GB") or str(DEFAULT_GB)
    if not text.replace(".", "", 1).isdecimal():
        raise InputError(f"WRBM_CACHE_GB is a number of gigabytes, such as 2.5, not {text!r}.")
    return float(text) * 1e9


def fetch(key: str) -> Arrays | None:
    """The arrays that ``keep`` stored under a fingerprint, if they are still there and whole."""
    with suppress(OSError, RuntimeError):  # RuntimeError: there is no home folder.
        data = _entry(key).read_bytes()
        checksum, content = data[:_HASH_LENGTH], data[_HASH_LENGTH:]
        if checksum == fingerprint(key, content).encode():
            with suppress(OSError):
                os.utime(_entry(key))
            return load(content)
    return None


def keep(key: str, arrays: Arrays) -> None:
    """Store arrays under a fingerprint, if there is room."""
    content, limit = save({name: np.asarray(array, order="C") for name, array in arrays.items()}), _limit()
    size = _HASH_LENGTH + len(content)
    if size > limit:
        return
    with suppress(OSError, RuntimeError):
        folder = _entry(key).parent
        folder.mkdir(parents=True, exist_ok=True)
        if _room[folder, limit] < size:
            _room[folder, limit] = min(
                limit - _trim(folder, (1 - _SLACK) * limit - size), _SLACK * limit + size
            )
        if size + _SPARE_BYTES < shutil.disk_usage(folder).free:
            _room[folder, limit] -= size
            with replacing(_entry(key)) as scratch:
                scratch.write_bytes(fingerprint(key, content).encode() + content)


def _trim(folder: Path, most: float) -> int:
    """Delete the entries that were used longest ago, down to ``most`` bytes. Returns the bytes left."""
    entries = sorted(
        (stat.st_mtime_ns, stat.st_size, path) for path in folder.glob("*.wrbm") for stat in [path.stat()]
    )
    total = sum(size for _, size, _ in entries)
    for _, size, path in entries:
        if total > most:
            path.unlink(missing_ok=True)
            total -= size
    return total


def cached(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """The arrays stored under a fingerprint; if there are none, they are computed and stored."""
    arrays = fetch(key)
    if arrays is None:
        keep(key, arrays := {name: np.ascontiguousarray(array) for name, array in compute().items()})
    return arrays
