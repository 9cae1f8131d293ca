"""Segmentation masks without anyone drawing masks, with Restricted Boltzmann Machines."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `wrbm --help` does not wait for torch.
_EXPORTS = {
    "BernoulliRBM": "rbm.estimators",
    "GaussianRBM": "rbm.estimators",
    "BetaRBM": "masked.units",
    "WRBM": "wrbm.model",
    "MaskedRBM": "masked.model",
    "ShapeModel": "masked.shape",
    "Segmenter": "segmenters.tags",
    "ForegroundSegmenter": "segmenters.foreground",
    "InputError": "errors",
    "DivergenceError": "errors",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'wrbmlib' has no attribute {name!r}")
    return getattr(import_module(f"wrbmlib.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
