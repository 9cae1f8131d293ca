"""Model files: safetensors arrays with one JSON header, a format version and a checksum."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from wrbmlib.errors import InputError
from wrbmlib.files.atomic import replacing
from wrbmlib.files.cache import fingerprint

VERSION = 2


def checksum(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    """A hash of everything that a model file holds."""
    return fingerprint(header, *(part for name in sorted(arrays) for part in (name, arrays[name])))


def write_model(path: Path, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Store arrays and a header; an earlier file stays until the new one is whole."""
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    record = {"version": VERSION, "checksum": checksum(header, arrays), "header": header}
    with replacing(path) as scratch:
        scratch.write_bytes(save(arrays, {"wrbmlib": json.dumps(record)}))


def read_model(path: Path, *kinds: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header, with the format's ``version``, and the arrays of a file of one of the ``kinds``."""
    if not path.is_file():
        raise InputError(f"There is no model file at {path}.")
    damaged = f"{path} is damaged, or is not a wrbmlib model. Copy it again, or train it anew."
    try:
        with safe_open(path, "numpy") as file:
            record = json.loads(file.metadata()["wrbmlib"])
            newer = record["version"] > VERSION
            arrays = {} if newer else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        whole = newer or record["checksum"] == checksum(record["header"], arrays)
    except SafetensorError, KeyError, TypeError, ValueError:
        raise InputError(damaged) from None
    if newer:
        raise InputError(f"{path} has the newer format {record['version']}; upgrade wrbmlib to read it.")
    if not whole:
        raise InputError(damaged)
    if record["header"]["kind"] not in kinds:
        raise InputError(
            f"{path} holds a {record['header']['kind']} model, not a {' or '.join(kinds)} model."
        )
    return record["header"] | {"version": record["version"]}, arrays
