"""The Beta distribution's sampler and normaliser, where the masked RBM spends its time.

The CPU kernels use their own ``log`` and ``exp``, good to float32 rounding, because the compiler
vectorises a loop only if it calls no library function. A GPU uses torch's kernels.
"""

import numpy as np
import torch
from numpy import float32 as f32
from numpy import int32, uint64
from torch import Generator, Tensor

from wrbmlib.kernels import kernel

SMALLEST_SHAPE = 0.25
"""Below this, the sampler's odds overflow float32."""

_kernel = kernel(error_model="numpy", fastmath={"contract"})
_LOG2 = f32(np.log(2))
_BLOCK = 4096


@_kernel
def _log(x: f32) -> f32:
    """Split x into 2^k m with m near 1; log m is the series of 2 artanh((m - 1) / (m + 1))."""
    bits = f32(x).view(int32)
    k = int32(int32(bits - 0x3F3504F3) >> 23)
    m = int32(bits - (k << 23)).view(f32)
    z = (m - f32(1)) / (m + f32(1))
    zz = z * z
    return f32(k) * _LOG2 + z * (f32(2) + zz * (f32(2 / 3) + zz * (f32(2 / 5) + zz * f32(2 / 7))))


@_kernel
def _exp(x: f32) -> f32:
    """Split x into k log 2 + r with r small; exp r is its Taylor series."""
    k = np.floor(x / _LOG2 + f32(0.5))
    r = x - k * _LOG2
    tail = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    return (f32(1) + r * (f32(1) + r * (f32(0.5) + r * tail))) * int32((int32(k) + 127) << 23).view(f32)


@_kernel
def _two_uniforms(counter: uint64) -> tuple[f32, f32]:
    """Two numbers strictly between 0 and 1, by SplitMix64."""
    z = counter * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    z ^= z >> uint64(31)
    first, second = int32(z >> uint64(41)), int32(z & uint64(2**23 - 1))
    return (f32(first) + f32(0.5)) * f32(2.0**-23), (f32(second) + f32(0.5)) * f32(2.0**-23)


@_kernel
def _propose(a: np.ndarray, b: np.ndarray, counter: uint64, out: np.ndarray) -> None:
    """One round of Cheng's (1978) rejection sampler; a rejected draw is -1."""
    for i in range(len(a)):
        p, q = a[i], b[i]
        least, total = min(p, q), p + q
        slope = least if least <= f32(1.001) else np.sqrt((f32(2) * p * q - total) / (total - f32(2)))
        u, test = _two_uniforms(counter + uint64(i))
        t = _log(u / (f32(1) - u)) / slope
        odds = p * _exp(t)
        ratio = total * _log(total / (q + odds)) + (p + slope) * t
        out[i] = f32(-1) if ratio < _log(f32(4) * u * u * test) else odds / (q + odds)


@_kernel
def _sample(a: np.ndarray, b: np.ndarray, counter: uint64, out: np.ndarray) -> None:
    """Propose for a block at a time, then again for the rejected ones, packed together."""
    draws = np.empty(_BLOCK, f32)
    for start in range(0, len(a), _BLOCK):
        p, q = a[start : start + _BLOCK].copy(), b[start : start + _BLOCK].copy()
        waiting = len(p)
        places, block = np.arange(waiting).astype(np.uint32), out[start : start + _BLOCK]
        while waiting:
            _propose(p[:waiting], q[:waiting], counter, draws)
            counter += uint64(waiting)
            kept = uint64(0)
            for i in range(waiting):
                block[places[i]] = draws[i]
                p[kept], q[kept], places[kept] = p[i], q[i], places[i]
                kept += uint64(draws[i] < 0)
            waiting = int(np.int64(kept))


@_kernel
def _stirling_tail(x: f32) -> f32:
    r = f32(1) / x
    return r * (f32(1 / 12) - r * r * (f32(1 / 360) - r * r * f32(1 / 1260)))


@_kernel
def _log_beta(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Stirling's series for B(a + 3, b + 3), brought back by Gamma(x + 1) = x Gamma(x)."""
    for i in range(len(a)):
        p, q, total = a[i], b[i], a[i] + b[i]
        back = f32(2 * np.pi) ** f32(0.5)
        for _ in range(3):
            back *= total / p * ((total + f32(1)) / q)
            p, q, total = p + f32(1), q + f32(1), total + f32(2)
        out[i] = (
            (p - f32(0.5)) * _log(p / total)
            + (q - f32(0.5)) * _log(q / total)
            + _log(back / np.sqrt(total))
            + (_stirling_tail(p) + _stirling_tail(q) - _stirling_tail(total))
        )


def _flat(x: Tensor) -> np.ndarray:
    return x.numpy().ravel()


def sample_beta(a: Tensor, b: Tensor, generator: Generator) -> Tensor:
    """Exact draws from Beta(a, b), for float32 shapes of at least ``SMALLEST_SHAPE``."""
    if not a.is_cpu:
        first = torch._standard_gamma(a, generator)
        return first / (first + torch._standard_gamma(b, generator))
    out = a.new_empty(a.shape)
    _sample(_flat(a), _flat(b), uint64(int(torch.randint(2**62, (), generator=generator))), _flat(out))
    return out


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    """log B(a, b)."""
    if not a.is_cpu:
        return a.lgamma() + b.lgamma() - (a + b).lgamma()
    out = a.new_empty(a.shape)
    _log_beta(_flat(a), _flat(b), _flat(out))
    return out
