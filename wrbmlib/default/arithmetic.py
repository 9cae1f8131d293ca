"""The network's two kinds of matrix product, in the fastest arithmetic that a machine has."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy import float32 as f32
from numpy import int32
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention

from wrbmlib.kernels import kernel

Linear = Callable[[Tensor], Tensor]


class Arithmetic(NamedTuple):
    """How the network computes. By default it is all in float32.

    steps: if not 0, linear maps work in 8-bit integers, with so many steps in each row of their input.
    bfloat16: for attention.
    """

    steps: int = 0
    bfloat16: bool = False

    @classmethod
    @cache
    def fastest(cls, device: torch.device) -> Self:
        """What pays on that device."""
        has = torch.cpu.get_capabilities()
        if device.type != "cpu" or not (has.get("avx2") and torch.backends.mkldnn.is_available()):
            return cls()
        # Without the VNNI instructions, the sum of two of the largest products overflows.
        rows = torch.arange(128.0).clamp_max(1).repeat(128, 1)
        exact = _in_integers(rows, torch.zeros(128), 255)(rows).min() > 126
        halves = has.get("avx512_bf16") and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return cls(255 if exact else 127, bool(halves))

    def linear(self, weight: Tensor, bias: Tensor) -> Linear:
        """The map from rows x to ``x @ weight.T + bias``."""
        if self.steps:
            return _in_integers(weight, bias, self.steps)
        return partial(linear, weight=weight, bias=bias)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """``softmax(query @ key.mT) @ value`` for (heads, tokens, width)."""
        if not self.bfloat16:
            return scaled_dot_product_attention(query[None], key[None], value[None], scale=1)[0]
        # torch's fused attention is no faster in bfloat16 on most processors that have it.
        parts = query, key - key.mean(1, True), value  # The same weights, from smaller numbers.
        halves = (part.to(torch.bfloat16, memory_format=torch.contiguous_format) for part in parts)
        mixed = query.new_empty(query.transpose(0, 1).shape).transpose(0, 1)
        for q, k, v, out in zip(*halves, mixed, strict=True):
            scores = q @ k.T
            sums = _exponentiate(scores.view(torch.int16).numpy())
            torch.div(scores @ v, torch.from_numpy(sums)[:, None], out=out)
        return mixed


def _in_integers(weight: Tensor, bias: Tensor, count: int) -> Linear:
    """Each row of the input is rounded over its own range, since a few tokens dwarf the rest."""
    scale = weight.abs().amax(1).clamp_min(1e-12) / 127
    steps = (weight / scale[:, None]).round_()
    packed = torch.ops.onednn.qlinear_prepack(steps.to(torch.int8), None)
    sums, zeros = steps.sum(1) * scale, torch.zeros(len(weight), dtype=torch.long)

    def apply(x: Tensor) -> Tensor:
        rounded, low, step = map(torch.from_numpy, _round_rows(x.contiguous().numpy(), f32(count)))
        y = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 0, packed, scale, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(bias, y, step, out=y).addcmul_(low, sums)

    return apply


@kernel(inline="always")
def _in_order(bits: int32) -> int32:
    """Makes a float's bits sort as the float does, and back. Only integers' extremes are vectorised."""
    return int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@kernel(fastmath=True, error_model="numpy")
def _round_rows(x: np.ndarray, count: f32) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bytes up to ``count``, and two columns, so that x is about ``low + step * bytes``."""
    rounded, low, step = np.empty(x.shape, np.uint8), np.empty((len(x), 1), f32), np.empty((len(x), 1), f32)
    for i in range(len(x)):
        row, out, least, most = x[i], rounded[i], int32(2**31 - 1), int32(-(2**31))
        for j in range(len(row)):
            bits = _in_order(f32(row[j]).view(int32))
            least, most = min(least, bits), max(most, bits)
        first, last = int32(_in_order(least)).view(f32), int32(_in_order(most)).view(f32)
        low[i], step[i] = first, (size := max(last - first, f32(1e-6)) / count)
        for j in range(len(row)):
            out[j] = int32((row[j] - first) / size + f32(0.5))
    return rounded, low, step


@kernel(fastmath=True)
def _exponentiate(scores: np.ndarray) -> np.ndarray:
    """Replace the bits of bfloat16 rows by those of exp(row - its highest), and return the rows' sums.

    A float's bits are nearly its logarithm (Schraudolph 1999); a parabola takes the error to 0.3%.
    """
    sums = np.empty(len(scores), f32)
    for i in range(len(scores)):
        row, most, total = scores[i], int32(-(2**31)), f32(0)
        for j in range(len(row)):
            most = max(most, _in_order(int32(row[j] << 16)))
        highest = int32(_in_order(most)).view(f32)
        for j in range(len(row)):
            power = max((int32(row[j] << 16).view(f32) - highest) * f32(1 / np.log(2)), f32(-60))
            part = power - np.floor(power)
            row[j] = bits = int32(
                (power - f32(0.344) * part * (f32(1) - part)) * f32(128) + f32(127 * 128 + 0.5)
            )
            total += int32(bits << 16).view(f32)
        sums[i] = total
    return sums
