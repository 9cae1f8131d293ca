"""How models take and give arrays: devices, seeds, checked rows and masks, and named parameters."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_array, check_random_state

from wrbmlib.errors import InputError

State = dict[str, np.ndarray]


@cache
def pick_device(name: str | None) -> torch.device:
    """The named device or, for ``None``, a CUDA GPU when there is one."""
    try:
        probe = torch.zeros(1, device=name or ("cuda" if torch.cuda.is_available() else "cpu"))
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"The device {name!r} cannot be used here; try 'cpu'. ({cause})") from None
    return probe.device


def make_generator(random_state: Any, device: torch.device) -> torch.Generator:
    """A torch generator from anything that scikit-learn takes as ``random_state``."""
    return torch.Generator(device).manual_seed(int(check_random_state(random_state).randint(2**31 - 1)))


def as_rows(X: Any, device: torch.device, width: int | None = None) -> torch.Tensor:
    """Check an array or tensor of shape (rows, width) and return it as float32 on the device."""
    if isinstance(X, torch.Tensor):
        X = X.detach().float().cpu().numpy()
    X = check_array(X, dtype=np.float32, order="C", force_writeable=True)
    if width is not None and X.shape[1] != width:
        raise InputError(f"X has {X.shape[1]} features, but the model was fitted with {width}.")
    return torch.from_numpy(X).to(device)


def nest(**parts: State) -> State:
    """Several parts' arrays under one set of names, ``part.array``."""
    return {f"{part}.{name}": array for part, state in parts.items() for name, array in state.items()}


def unnest(state: State, part: str) -> State:
    """One part's arrays out of ``nest``'s."""
    return {
        name.removeprefix(f"{part}."): array for name, array in state.items() if name.startswith(f"{part}.")
    }


def as_array(values: Any) -> np.ndarray:
    """An array from a tensor on any device, or from anything else that numpy takes."""
    return np.asarray(values.cpu() if isinstance(values, torch.Tensor) else values)


def misfits(photos: Sequence[np.ndarray], masks: Mapping[int, Any]) -> list[str]:
    """A line for each mask that has no photo or not its photo's size, and for masks that teach nothing."""
    problems, seen = [], set()
    for index in masks:
        try:
            if index not in range(len(photos)):
                raise InputError(f"mask {index!r}: no such photo")
            mask = as_array(masks[index])
            if mask.shape != (wanted := photos[index].shape[:2]):
                raise InputError(
                    f"mask {index!r}: its (height, width) is {mask.shape}, but its photo has {wanted}"
                )
            seen |= {bool(mask.any()), bool(mask.all())}
        except InputError as error:
            problems.append(str(error))
    if len(seen) == 1 and not problems:
        problems.append(
            f"every mask is all {'object' if True in seen else 'background'}; draw the object white on black"
        )
    return problems
