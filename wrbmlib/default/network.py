"""Loading and running DINOv2. Another family of networks needs changes only here."""

import json
import logging
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from wrbmlib.errors import InputError
from wrbmlib.rbm.arrays import State

FILES = ("config.json", "model.safetensors")
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LOADING = threading.Lock()  # Neither importing transformers nor loading with it is safe on several threads.


@cache
def patch_size(folder: Path) -> int:
    """The side of a patch, in pixels."""
    try:
        return int(json.loads((folder / FILES[0]).read_bytes())["patch_size"])
    except (ValueError, KeyError, TypeError):
        raise unavailable(str(folder), ValueError(f"its {FILES[0]} gives no patch size")) from None


@torch.inference_mode()
def run(folder: Path, pixels: np.ndarray, depths: Sequence[float], device: torch.device) -> State:
    """The arrays of ``Patches``, for a photo of a whole number of patches each way."""
    with _LOADING:
        network = _load(folder, device)
    rows, columns = (side // patch_size(folder) for side in pixels.shape[:2])
    with torch.autocast("cpu", torch.bfloat16, enabled=halved(device)):
        output = network(standardise(pixels).to(device), output_attentions=True, output_hidden_states=True)
    last, layers = output.last_hidden_state[0], output.hidden_states[1:]
    early = (layers[max(1, round(depth * len(layers))) - 1][0].float() for depth in depths)
    tokens = torch.stack([*(layer_norm(layer, layer.shape[1:]) for layer in early), last], 1)
    attention = output.attentions[-1][0, :, 0, -rows * columns :].T.float()
    arrays = {
        "features": tokens[-rows * columns :].unflatten(0, (rows, columns)),
        "summary": last[0],
        "attention": (attention / attention.mean(0)).mean(1).view(rows, columns),
    }
    return {name: array.half().cpu().numpy() for name, array in arrays.items()}


def standardise(pixels: np.ndarray) -> Tensor:
    """RGB bytes as the network's input, a batch of one."""
    return ((torch.tensor(pixels) / 255 - torch.tensor(_MEAN)) / torch.tensor(_STD)).permute(2, 0, 1)[None]


@cache
def has_bfloat16() -> bool:
    """Whether this CPU multiplies bfloat16 in hardware."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def halved(device: torch.device) -> bool:
    """Whether the network runs in bfloat16 there."""
    return device.type == "cpu" and has_bfloat16()


@cache
def _load(folder: Path, device: torch.device) -> Any:
    import transformers  # Seconds to import, and not needed when the features are cached.

    transformers.logging.set_verbosity(logging.ERROR)
    transformers.logging.disable_progress_bar()
    transformers.AttentionInterface.register("wrbm", _attend)
    try:
        network, report = transformers.AutoModel.from_pretrained(
            folder, attn_implementation="wrbm", output_loading_info=True
        )
    except Exception as error:
        raise unavailable(str(folder), error) from error
    if not network.config.model_type.startswith("dinov2"):
        raise unavailable(str(folder), ValueError("it is not a DINOv2 network"))
    # transformers fills in what it does not find at random. Only pre-training uses the mask token.
    misfits = {*report["missing_keys"], *(key for key in report["unexpected_keys"] if "embeddings" in key)}
    if misfits := {key for key in misfits if "mask_token" not in key}:
        cause = f"the names of {len(misfits)} weights, such as {min(misfits)}, do not match its {FILES[0]}"
        raise unavailable(str(folder), ValueError(cause))
    for module in network.float().modules():
        if isinstance(module, torch.nn.Linear) and halved(device):
            module.bfloat16()  # Else autocast would convert the weights anew for every photo.
    return network.to(device).eval()


def _attend(module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any) -> tuple[Tensor, ...]:
    """Fused attention that also reports the class token's row of weights, and no other."""
    output = torch.nn.functional.scaled_dot_product_attention(query, key, value)
    weights = torch.softmax(query[:, :, :1] @ key.mT * query.shape[-1] ** -0.5, -1)
    return output.transpose(1, 2), weights


def unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"The backbone {name!r} cannot be had: {str(error).partition(chr(10))[0]}\n"
        f"Connect to huggingface.co, or give a folder with {' and '.join(FILES)} as the backbone "
        "(--backbone), or train with the 'paper' preset (--preset paper), which needs no download."
    )
