"""One photo on each core. That is faster than all cores on each photo, where libraries' threads compete."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from typing import Any

import torch
from joblib import Parallel, delayed

from wrbmlib.base import one_thread

_MOST_THREADS = 16  # Each holds up to two decoded photos.


def thread_map(work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Like ``map``, on as many threads as torch would use. Items are read only a little ahead."""
    count = min(torch.get_num_threads(), _MOST_THREADS)
    with one_thread():
        threads = Parallel(count, backend="threading", return_as="generator", pre_dispatch="n_jobs")
        # A result left where its thread made it would pin several times its size of freed memory.
        yield from map(deepcopy, threads(map(delayed(work), items)))
