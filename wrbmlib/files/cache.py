"""Finished work on disk, found again by the content that it was computed from."""

import hashlib
import inspect
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from wrbmlib.files.atomic import replacing


def cache_folder() -> Path:
    """``WRBM_CACHE``, or the user's cache folder."""
    return Path(os.environ.get("WRBM_CACHE") or user_cache_path("wrbmlib"))


def fingerprint(*parts: Any) -> str:
    """A short hash of arrays, bytes and anything that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.shape}{part.dtype}".encode())
            part = part.tobytes()
        digest.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:32]


def source_fingerprint(*modules: str) -> str:
    """A hash of the named modules' source, for the keys of results that depend on it."""
    return fingerprint([inspect.getsource(sys.modules[name]) for name in modules])


def cached(topic: str, key: str, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays stored under the key; they are computed and stored if missing or damaged."""
    path = cache_folder() / topic / f"{key}.safetensors"
    try:
        return load_file(path)
    except (FileNotFoundError, SafetensorError):
        arrays = {name: np.ascontiguousarray(array) for name, array in compute().items()}
    with replacing(path) as scratch:
        save_file(arrays, scratch)
    return arrays
