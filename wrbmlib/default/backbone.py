"""Frozen DINOv2 features of a photo."""

from dataclasses import field
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from huggingface_hub import hf_hub_download
from pydantic import Field, PositiveInt
from safetensors import SafetensorError, deserialize

from wrbmlib.default import arithmetic, network
from wrbmlib.default.arithmetic import Arithmetic
from wrbmlib.default.network import FILES, unavailable
from wrbmlib.errors import InputError
from wrbmlib.files.cache import cached, fingerprint, source_fingerprint
from wrbmlib.rbm.arrays import pick_device
from wrbmlib.settings import Settings, settings

NAME = "facebook/dinov2-with-registers-small"
REVISION = "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"


class Patches(NamedTuple):
    """What the backbone sees in one photo, on a grid of patches that covers it."""

    features: np.ndarray  # (rows, columns, layers, width), float16; the network's last layer is last
    summary: np.ndarray  # (width,): the class token
    attention: np.ndarray  # (rows, columns): where the class token looks; 1 is an even share


@settings
class Backbone(Settings):
    """A DINOv2 network from the model hub, or from a folder.

    name: a hub name, or a folder with ``config.json`` and ``model.safetensors``.
    revision: the hub's commit. ``None`` is the pinned one for the default name, else the newest.
    min_patches, max_patches: a photo keeps its aspect and, between these bounds, its size.
        Time grows a little faster than the number of patches.
    side: if given, every photo is seen with about the pixels of a square of this side instead.
    early_layers: those that are read beside the last, as shares of the network's depth. The last layer
        knows what a thing is, but describes the whole photo in every patch; these know textures.
    rounded: compute in 8-bit integers and bfloat16 where the processor is faster at them, not in float32.
    """

    name: str = NAME
    revision: str | None = None
    min_patches: PositiveInt = 600
    max_patches: PositiveInt = 1024
    side: PositiveInt | None = None
    early_layers: list[Annotated[float, Field(gt=0, lt=1)]] = field(default_factory=lambda: [0.33, 0.5])
    rounded: bool = True

    def folder(self) -> Path:
        """Where the network's files are, after downloading them if need be."""
        return _locate(self.name, self.revision or (REVISION if self.name == NAME else None))

    def commit(self) -> str | None:
        """The hub commit that ``revision`` stands for today; ``None`` for a folder."""
        return None if _is_folder(self.name) else self.folder().name

    def stamp(self) -> np.ndarray:
        """A hash of the network's weights that a model can keep. It is the same wherever they came from."""
        return np.frombuffer(bytes.fromhex(fingerprint(sorted(_weights(self.folder()).values()))), np.uint8)

    def verify(self, stamp: np.ndarray) -> None:
        """Refuse to serve a model that was trained on another network's features."""
        if not np.array_equal(stamp, self.stamp()) and stamp.tobytes().hex() != _format_1_stamp(
            self.folder()
        ):
            raise InputError(f"The backbone {self.name!r} is not the one that this model was trained with.")

    def patch_size(self) -> int:
        """The side of a patch, in pixels."""
        return network.patch_size(self.folder())

    def shrink(self, photo: np.ndarray) -> np.ndarray:
        """The photo at the size that the network sees, a whole number of patches each way."""
        (height, width), patch = photo.shape[:2], self.patch_size()
        count = min(max(height * width / patch**2, self.min_patches), self.max_patches)
        count = max(2, round(self.side / patch)) ** 2 if self.side else count
        rows = int(np.clip(round((count * height / width) ** 0.5), 1, count))
        columns = max(1, round(count / rows))
        smaller = rows * columns * patch**2 < height * width / 2
        method = cv2.INTER_AREA if smaller else cv2.INTER_CUBIC
        return cv2.resize(photo, (columns * patch, rows * patch), interpolation=method)

    def describe(self, photo: np.ndarray, device: str | None = None) -> Patches:
        """The features of an RGB photo; they are cached on disk."""
        pixels, folder, place = self.shrink(photo), self.folder(), pick_device(device)
        numbers = Arithmetic.fastest(place) if self.rounded else Arithmetic()
        key = fingerprint(_recipe(folder), numbers, self.early_layers, pixels)
        return Patches(
            **cached(key, lambda: network.load(folder, place, numbers).run(pixels, self.early_layers))
        )


def _is_folder(name: str) -> bool:
    return all(Path(name, file).is_file() for file in FILES)


@cache
def _locate(name: str, revision: str | None) -> Path:
    if _is_folder(name):
        return Path(name)
    try:
        return [Path(hf_hub_download(name, file, revision=revision)) for file in FILES][0].parent
    except Exception as error:  # The hub's client raises network, HTTP, name and disk errors of many types.
        raise unavailable(name, error) from error


@cache
def _weights(folder: Path) -> dict[str, str]:
    """A hash of each array, by its name."""
    try:
        arrays = deserialize((folder / FILES[1]).read_bytes())
    except SafetensorError as error:
        raise unavailable(str(folder), error) from error
    return {name: fingerprint(array["dtype"], array["shape"], bytes(array["data"])) for name, array in arrays}


@cache
def _format_1_stamp(folder: Path) -> str:
    """Model files of format 1 hold a hash of the weights' file."""
    return fingerprint((folder / FILES[1]).read_bytes())


@cache
def _recipe(folder: Path) -> str:
    """A hash of the network and of the code that runs it."""
    code = source_fingerprint(Path(network.__file__), Path(arithmetic.__file__))
    return fingerprint(_weights(folder), (folder / FILES[0]).read_bytes(), code)
