"""Settings that are checked against their annotations."""

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import cache
from typing import Annotated, Any, Self, dataclass_transform

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from sklearn.base import BaseEstimator

from wrbmlib.errors import InputError

Fraction = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)] | None

_adapter: Any = cache(TypeAdapter)


@dataclass_transform(eq_default=False)
def settings[T](cls: type[T]) -> type[T]:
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

    def changed(self, **changes: Any) -> Self:
        """A checked copy after ``set_params``, such as ``changed(model__alpha=0)``. What was fitted stays."""
        other = deepcopy(self).set_params(**changes)
        other.check_settings()
        return other

    def check_settings(self) -> None:
        """Raise ``InputError`` if a setting is impossible. ``fit`` calls it first."""
        self.from_settings(self.to_settings())
