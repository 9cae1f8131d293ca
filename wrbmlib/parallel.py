"""The one parallel map. It runs on threads here, and on Dask workers in ``cluster``."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like the built-in ``map``."""

_MOST_THREADS = 16  # Each holds a few decoded photos.

# Once glibc has freed a block this large, it reuses smaller ones. Otherwise it fetches each large array's
# pages from the system anew, which costs the backbone a third of its time.
np.empty(32_000_000, np.uint8)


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


def in_order(submit: Callable[[Any], Any], items: Iterable[Any], ahead: int) -> Iterator[Any]:
    """The results of the futures that ``submit`` makes. Items are read only ``ahead`` of their turn."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def thread_map(work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """``map`` with one item on each core, which is faster than all cores on each item."""
    count = min(torch.get_num_threads(), _MOST_THREADS)
    with one_thread(), ThreadPoolExecutor(count) as threads:
        yield from in_order(lambda item: threads.submit(work, item), items, count)


def stacked(parts: Iterable[Sequence[np.ndarray]], count: int) -> list[np.ndarray]:
    """An array for each field of ``count`` tuples. A list of threads' results would pin freed memory."""
    arrays: list[np.ndarray] = []
    for row, fields in enumerate(parts):
        arrays = arrays or [np.empty((count, *field.shape), field.dtype) for field in fields]
        for array, field in zip(arrays, fields, strict=True):
            array[row] = field
    return arrays
