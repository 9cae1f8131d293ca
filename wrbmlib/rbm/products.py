"""Matrix products. torch gives them to MKL, which on AMD's AVX-512 has half the speed of oneDNN."""

import torch
from torch import Tensor
from torch.nn.functional import linear as _linear

_CPU = torch.cpu.get_capabilities()
_ONEDNN = torch.backends.mkldnn.is_available() and _CPU.get("avx512_f") and "AMD" in _CPU.get("cpu_name", "")
_LEAST_ROWS, _LEAST_SIZE = 48, 2**14  # Of the first factor, and of the second. Smaller products gain nothing.


def _pays(rows: int, other: Tensor) -> bool:
    return bool(_ONEDNN) and rows >= _LEAST_ROWS and other.numel() >= _LEAST_SIZE and _is_plain(other)


def _is_plain(tensor: Tensor) -> bool:
    return tensor.dtype == torch.float32 and tensor.is_cpu and not (tensor.is_sparse or tensor.requires_grad)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``x @ weight.T + bias``."""
    if _pays(x.shape[0], weight) and _is_plain(x):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return _linear(x, weight, bias)


def add_outer(total: Tensor, left: Tensor, right: Tensor, scale: float) -> None:
    """``total += scale * left.T @ right``."""
    if _pays(left.shape[0], total):
        total.add_(linear(left.T, right.T), alpha=scale)
    else:
        total.addmm_(left.T, right, alpha=scale)
