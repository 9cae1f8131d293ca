"""numba's compiler, with a cache that may be missing, read-only, full or damaged."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


class _Cache(FunctionCache):
    def _guard_against_spurious_io_errors(self) -> Any:
        return suppress(Exception)  # Whatever cannot be loaded is compiled again.


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like ``njit(cache=True, nogil=True, **options)``, which fails where no folder can be written."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):
            dispatcher._cache = _Cache(function)
        return dispatcher

    return compiled
