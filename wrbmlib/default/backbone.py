"""Frozen DINOv2 features of a photo."""

import logging
import threading
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from pydantic import PositiveInt
from safetensors import SafetensorError, deserialize
from torch import Tensor

from wrbmlib.errors import InputError
from wrbmlib.files.cache import cached, fingerprint, source_fingerprint
from wrbmlib.rbm.arrays import State, pick_device
from wrbmlib.settings import Settings, settings

PATCH = 14
NAME = "facebook/dinov2-with-registers-small"
REVISION = "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"
_FILES = ("config.json", "model.safetensors")
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LOADING = threading.Lock()  # Neither importing transformers nor loading with it is safe on several threads.


class Patches(NamedTuple):
    """What the backbone sees in one photo, on a grid of patches that covers it."""

    features: np.ndarray  # (rows, columns, width), float16
    summary: np.ndarray  # (width,): the class token
    attention: np.ndarray  # (rows, columns, heads): where the class token looks; 1 is an even share


@settings
class Backbone(Settings):
    """A DINOv2 network from the model hub, or from a folder.

    name: a hub name, or a folder with ``config.json`` and ``model.safetensors``.
    revision: the hub's commit. ``None`` is the pinned one for the default name, else the newest.
    min_patches, max_patches: a photo keeps its aspect and, between these bounds, its size.
        Time grows a little faster than the number of patches.
    """

    name: str = NAME
    revision: str | None = None
    min_patches: PositiveInt = 400
    max_patches: PositiveInt = 1024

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

    def shrink(self, photo: np.ndarray) -> np.ndarray:
        """The photo at the size that the network sees, a whole number of patches each way."""
        height, width = photo.shape[:2]
        count = min(max(height * width / PATCH**2, self.min_patches), self.max_patches)
        rows = int(np.clip(round((count * height / width) ** 0.5), 1, count))
        columns = max(1, round(count / rows))
        smaller = rows * columns * PATCH**2 < height * width / 2
        method = cv2.INTER_AREA if smaller else cv2.INTER_CUBIC
        return cv2.resize(photo, (columns * PATCH, rows * PATCH), interpolation=method)

    def describe(self, photo: np.ndarray, device: str | None = None) -> Patches:
        """The features of an RGB photo; they are cached on disk."""
        pixels = self.shrink(photo)
        key = fingerprint(_recipe(self.folder(), pick_device(device)), pixels)
        return Patches(**cached(key, lambda: self.run(pixels, device)))

    @torch.inference_mode()
    def run(self, pixels: np.ndarray, device: str | None = None) -> State:
        """One pass of the network over a photo from ``shrink``, without the cache."""
        with _LOADING:
            network = _network(self.folder(), pick_device(device))
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        with torch.autocast("cpu", torch.bfloat16, enabled=_halved(network.device)):
            output = network(standardise(pixels).to(network.device), output_attentions=True)
        tokens = output.last_hidden_state[0]
        attention = output.attentions[-1][0, :, 0, -rows * columns :].T.float()
        arrays = {
            "features": tokens[-rows * columns :].view(rows, columns, -1),
            "summary": tokens[0],
            "attention": (attention / attention.mean(0)).view(rows, columns, -1),
        }
        return {name: array.half().cpu().numpy() for name, array in arrays.items()}


def standardise(pixels: np.ndarray) -> Tensor:
    """RGB bytes as the network's input, a batch of one."""
    return ((torch.tensor(pixels) / 255 - torch.tensor(_MEAN)) / torch.tensor(_STD)).permute(2, 0, 1)[None]


@cache
def has_bfloat16() -> bool:
    """Whether this CPU multiplies bfloat16 in hardware."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _halved(device: torch.device) -> bool:
    return device.type == "cpu" and has_bfloat16()


def _is_folder(name: str) -> bool:
    return all(Path(name, file).is_file() for file in _FILES)


@cache
def _locate(name: str, revision: str | None) -> Path:
    if _is_folder(name):
        return Path(name)
    try:
        return [Path(hf_hub_download(name, file, revision=revision)) for file in _FILES][0].parent
    except Exception as error:  # The hub's client raises network, HTTP, name and disk errors of many types.
        raise _unavailable(name, error) from error


@cache
def _weights(folder: Path) -> dict[str, str]:
    """A hash of each array, by its name."""
    try:
        arrays = deserialize((folder / _FILES[1]).read_bytes())
    except SafetensorError as error:
        raise _unavailable(str(folder), error) from error
    return {name: fingerprint(array["dtype"], array["shape"], bytes(array["data"])) for name, array in arrays}


@cache
def _format_1_stamp(folder: Path) -> str:
    """Model files of format 1 hold a hash of the weights' file."""
    return fingerprint((folder / _FILES[1]).read_bytes())


@cache
def _recipe(folder: Path, device: torch.device) -> str:
    """A hash of all that features depend on, beside the pixels."""
    network = _weights(folder), (folder / _FILES[0]).read_bytes()
    return fingerprint(*network, source_fingerprint(Path(__file__)), version("transformers"), _halved(device))


@cache
def _network(folder: Path, device: torch.device) -> Any:
    import transformers  # Seconds to import, and not needed when the features are cached.

    transformers.logging.set_verbosity(logging.ERROR)
    transformers.logging.disable_progress_bar()
    transformers.AttentionInterface.register("wrbm", _attend)
    try:
        network, report = transformers.AutoModel.from_pretrained(
            folder, attn_implementation="wrbm", output_loading_info=True
        )
    except Exception as error:
        raise _unavailable(str(folder), error) from error
    if not network.config.model_type.startswith("dinov2") or network.config.patch_size != PATCH:
        raise _unavailable(str(folder), ValueError(f"it is not a DINOv2 network with {PATCH}-pixel patches"))
    # transformers fills in what it does not find at random. Only pre-training uses the mask token.
    misfits = {*report["missing_keys"], *(key for key in report["unexpected_keys"] if "embeddings" in key)}
    if misfits := {key for key in misfits if "mask_token" not in key}:
        cause = f"the names of {len(misfits)} weights, such as {min(misfits)}, do not match its {_FILES[0]}"
        raise _unavailable(str(folder), ValueError(cause))
    for module in network.float().modules():
        if isinstance(module, torch.nn.Linear) and _halved(device):
            module.bfloat16()  # Else autocast would convert the weights anew for every photo.
    return network.to(device).eval()


def _attend(module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any) -> tuple[Tensor, ...]:
    """Fused attention that also reports the class token's row of weights, and no other."""
    output = torch.nn.functional.scaled_dot_product_attention(query, key, value)
    weights = torch.softmax(query[:, :, :1] @ key.mT * query.shape[-1] ** -0.5, -1)
    return output.transpose(1, 2), weights


def _unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"The backbone {name!r} cannot be had: {str(error).partition(chr(10))[0]}\n"
        f"Connect to huggingface.co, or give a folder with {' and '.join(_FILES)} as the backbone "
        "(--backbone), or train with the 'paper' preset (--preset paper), which needs no download."
    )
