"""Settings inside ``options``, as scikit-learn's searches name them: ``options__model__rare_boost``."""

from collections.abc import Mapping, Sequence
from typing import Any

PREFIX = "options__"


def with_option(options: Mapping[str, Any] | None, path: Sequence[str], value: Any) -> dict[str, Any]:
    """A copy of nested options, with one value set."""
    options = options or {}
    return {**options, path[0]: with_option(options.get(path[0]), path[1:], value) if path[1:] else value}
