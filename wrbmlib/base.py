"""What every estimator shares: checked settings, a device and a seeded generator."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from typing import Annotated, Any, Self, TypeVar, dataclass_transform

import numpy as np
import torch
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from threadpoolctl import threadpool_limits

from wrbmlib.errors import InputError

Fraction = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)] | None
State = dict[str, np.ndarray]
T = TypeVar("T")

_adapter: Any = cache(TypeAdapter)


@dataclass_transform(eq_default=False)
def settings(cls: type[T]) -> type[T]:
    """Turn a class's annotated attributes into its constructor's arguments."""
    return dataclass(eq=False, repr=False)(cls)


def _plain(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        return None
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


class Settings(BaseEstimator):
    """Base of ``@settings`` classes.

    An attribute's annotation is the one statement of what it may be. It is enforced for
    Python callers, for ``params.yaml`` and for model files alike.
    """

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)

    @classmethod
    def from_settings(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """Build from nested plain values, naming every unknown key and impossible value."""
        try:
            return _adapter(cls).validate_json(json.dumps(values, default=_plain), strict=True)
        except ValidationError as error:
            problems = [
                ".".join(map(str, (where or cls.__name__, *item["loc"])))
                + (
                    ": no such setting"
                    if item["type"] == "unexpected_keyword_argument"
                    else f": {item['msg']}, not {item['input']!r}"
                )
                for item in error.errors()
            ]
            raise InputError("\n".join(problems)) from None

    def to_settings(self) -> dict[str, Any]:
        """The settings as nested values that JSON can hold."""
        return json.loads(json.dumps(asdict(self), default=_plain))  # type: ignore[call-overload]

    def check_settings(self) -> None:
        """Raise ``InputError`` if a setting is impossible. ``fit`` calls it first."""
        self.from_settings(self.to_settings())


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


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums depend on how they are split among threads, so a fixed count gives the same numbers anywhere."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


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
