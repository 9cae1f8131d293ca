"""Loading and running DINOv2. Another family of networks needs changes only here."""

import json
import math
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import interpolate, silu

from wrbmlib.default.arithmetic import Arithmetic, Linear
from wrbmlib.errors import InputError
from wrbmlib.rbm.arrays import State
from wrbmlib.rbm.products import linear

FILES = ("config.json", "model.safetensors")
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_STANDARD = ((np.arange(256)[None, :, None] / 255 - _MEAN) / _STD).astype(np.float32)
_FAMILIES = ("dinov2", "dinov2_with_registers")
_gelu_ = torch.ops.aten.gelu_
_LOADING = threading.Lock()  # The threads that describe photos share one copy.


class Block(NamedTuple):
    """One layer's linear maps, with its normalisations' and residuals' scales folded in."""

    into_attention: Linear
    out_of_attention: Linear
    into_hidden: Linear
    out_of_hidden: Linear


@cache
def patch_size(folder: Path) -> int:
    """The side of a patch, in pixels."""
    try:
        return int(json.loads((folder / FILES[0]).read_bytes())["patch_size"])
    except ValueError, KeyError, TypeError:
        raise unavailable(str(folder), ValueError(f"its {FILES[0]} gives no patch size")) from None


def standardise(pixels: np.ndarray) -> Tensor:
    """RGB bytes as the network's input, of the same shape."""
    return torch.from_numpy(cv2.LUT(pixels, _STANDARD))


class Network:
    """DINOv2, from the files that transformers saves.

    Tokens are kept centred and turned by a random rotation. That changes no result, but it spreads a few very
    large channels over all of them, so that 8 bits suffice (Ashkboos et al. 2024).
    """

    def __init__(self, config: dict, weights: dict[str, Tensor], arithmetic: Arithmetic) -> None:
        if config["model_type"] not in _FAMILIES:
            raise ValueError("it is not a DINOv2 network")
        self.arithmetic, self.patch = arithmetic, config["patch_size"]
        self.heads = config["num_attention_heads"]
        self.gated, self.epsilon = config.get("use_swiglu_ffn"), config.get("layer_norm_eps", 1e-6)
        self.scale, self.shift = weights["layernorm.weight"], weights["layernorm.bias"]
        width, random = len(self.scale), torch.Generator().manual_seed(0)
        turn = torch.linalg.qr(torch.randn(width, width, generator=random))[0].to(self.scale.device)
        self.turn = turn - turn.mean(0)
        self.blocks = [self._block(weights, f"encoder.layer.{k}") for k in range(config["num_hidden_layers"])]
        name, places = "embeddings.patch_embeddings.projection", weights["embeddings.position_embeddings"][0]
        self.embedding = self.turn.T @ weights[f"{name}.weight"].permute(0, 2, 3, 1).flatten(1)
        self.places = (places[1:] + weights[f"{name}.bias"]) @ self.turn
        self.has_registers = config["model_type"] == _FAMILIES[1]
        registers = [weights["embeddings.register_tokens"][0]] if self.has_registers else []
        self.leading = torch.cat([weights["embeddings.cls_token"][0] + places[:1], *registers]) @ self.turn
        self.places_on = lru_cache(16)(self._places_on)

    def _block(self, weights: dict[str, Tensor], layer: str) -> Block:
        def read(name: str) -> tuple[Tensor, Tensor]:
            weight = weights[f"{layer}.{name}.weight"]
            return weight, weights.get(f"{layer}.{name}.bias", weight.new_zeros(len(weight)))

        def into(weight: Tensor, bias: Tensor, norm: str) -> Linear:
            scale, shift = read(norm)
            return self.arithmetic.linear(linear(weight, self.turn.T * scale), bias + weight @ shift)

        def out_of(weight: Tensor, bias: Tensor, residual: str) -> Linear:
            turn = weights[f"{layer}.{residual}.lambda1"][:, None] * self.turn
            return self.arithmetic.linear(linear(turn.T, weight.T), bias @ turn)

        query, key, value = (read(f"attention.attention.{name}") for name in ("query", "key", "value"))
        factor = (len(self.scale) / self.heads) ** -0.5
        weight, bias = (torch.cat([q * factor, k, v]) for q, k, v in zip(query, key, value, strict=True))
        first, second = ("mlp.weights_in", "mlp.weights_out") if self.gated else ("mlp.fc1", "mlp.fc2")
        return Block(
            into(weight, bias, "norm1"),
            out_of(*read("attention.output.dense"), "layer_scale1"),
            into(*read(first), "norm2"),
            out_of(*read(second), "layer_scale2"),
        )

    def _places_on(self, rows: int, columns: int) -> Tensor:
        side = math.isqrt(len(self.places))
        grid = self.places.view(1, side, side, -1).permute(0, 3, 1, 2)
        grid = interpolate(grid, (rows, columns), mode="bicubic", antialias=self.has_registers)
        return grid[0].flatten(1).T

    def _normed(self, tokens: Tensor) -> Tensor:
        square = torch.linalg.vector_norm(tokens, dim=1, keepdim=True).square_() / tokens.shape[1]
        return tokens * square.add_(self.epsilon).rsqrt_()

    def _step(self, block: Block, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Pass the tokens through a layer, in place. Returns its queries and keys."""
        parts = block.into_attention(self._normed(tokens)).view(len(tokens), 3, self.heads, -1)
        query, key, value = parts.permute(1, 2, 0, 3)
        tokens += block.out_of_attention(self.arithmetic.attend(query, key, value).transpose(0, 1).flatten(1))
        hidden = block.into_hidden(self._normed(tokens))
        hidden = silu(hidden.chunk(2, 1)[0]) * hidden.chunk(2, 1)[1] if self.gated else _gelu_(hidden)
        tokens += block.out_of_hidden(hidden)
        return query, key

    @torch.inference_mode()
    def run(self, pixels: np.ndarray, depths: Sequence[float]) -> State:
        """The arrays of ``Patches``, for a photo of a whole number of patches each way."""
        rows, columns = (side // self.patch for side in pixels.shape[:2])
        patches = standardise(pixels).to(self.turn.device).view(rows, self.patch, columns, -1).transpose(1, 2)
        embedded = self.places_on(rows, columns) + linear(patches.reshape(rows * columns, -1), self.embedding)
        tokens, lead, layers = torch.cat([self.leading, embedded]), len(self.leading), {}
        wanted = [max(1, round(depth * len(self.blocks))) for depth in (*depths, 1)]
        for number, block in enumerate(self.blocks, 1):
            query, key = self._step(block, tokens)
            if number in wanted:
                layers[number] = linear(self._normed(tokens), self.turn)
        features = torch.stack([layers[number] for number in wanted], 1)
        features[:, -1].mul_(self.scale).add_(self.shift)
        attention = (key[:, lead:] @ query[:, 0, :, None])[..., 0].softmax(1)
        arrays = {
            "features": features[lead:].unflatten(0, (rows, columns)),
            "summary": features[0, -1],
            "attention": (attention.mean(0) * rows * columns).view(rows, columns),
        }
        return {name: array.half().cpu().numpy() for name, array in arrays.items()}


def load(folder: Path, device: torch.device, arithmetic: Arithmetic) -> Network:
    """The folder's network. It is read once."""
    with _LOADING:
        return _load(folder, device, arithmetic)


@cache
def _load(folder: Path, device: torch.device, arithmetic: Arithmetic) -> Network:
    try:
        config = json.loads((folder / FILES[0]).read_bytes())
        weights = {  # A classifier's file has the family before each name.
            name.removeprefix(f"{config['model_type']}."): array.to(device, torch.float32)
            for name, array in load_file(folder / FILES[1]).items()
        }
        network = Network(config, weights, arithmetic)
        if "embeddings.register_tokens" in weights and not network.has_registers:
            raise KeyError("embeddings.register_tokens")
    except KeyError as error:
        cause = f"the names of its weights and its {FILES[0]} do not match, as with {error}"
        raise unavailable(str(folder), ValueError(cause)) from None
    except (ValueError, RuntimeError, SafetensorError) as error:
        raise unavailable(str(folder), error) from error
    return network


def unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"The backbone {name!r} cannot be had: {str(error).partition(chr(10))[0]}\n"
        f"Connect to huggingface.co, or give a folder with {' and '.join(FILES)} as the backbone "
        "(--backbone), or train with the 'paper' preset (--preset paper), which needs no download."
    )
