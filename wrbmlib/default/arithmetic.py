"""The network's two kinds of matrix product, in the fastest arithmetic that a machine has."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention

Linear = Callable[[Tensor], Tensor]

_SCORES_AT_ONCE = 2**19  # They then stay in the processor's cache.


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
        heads = (part.bfloat16().split(max(1, _SCORES_AT_ONCE // key.shape[1] ** 2)) for part in parts)
        return torch.cat([(q @ k.mT).softmax(2) @ v for q, k, v in zip(*heads, strict=True)]).float()


def _in_integers(weight: Tensor, bias: Tensor, count: int) -> Linear:
    """Each row of the input is rounded over its own range, since a few tokens dwarf the rest."""
    scale = weight.abs().amax(1).clamp_min(1e-12) / 127
    steps = (weight / scale[:, None]).round_()
    packed = torch.ops.onednn.qlinear_prepack(steps.to(torch.int8), None)
    sums, zeros = steps.sum(1) * scale, torch.zeros(len(weight), dtype=torch.long)

    def apply(x: Tensor) -> Tensor:
        low = x.amin(1, True)
        step = (x.amax(1, True) - low).clamp_min_(1e-6) / count
        rounded = torch.from_numpy((x * (1 / step)).add_(0.5 - low / step).numpy().astype(np.uint8))
        y = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 0, packed, scale, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(bias, y, step, out=y).addcmul_(low, sums)

    return apply
