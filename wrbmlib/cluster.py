"""Independent tasks on Dask: local processes by default, or a cluster by its scheduler's address."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any
from uuid import uuid4

import cloudpickle
import dask
from distributed import Client, WorkerPlugin, as_completed, get_worker
from pydantic import NonNegativeInt

from wrbmlib.base import Settings, one_thread, settings
from wrbmlib.errors import InputError


class _Shared(WorkerPlugin):
    """Dask sends a plugin once to each worker, including those that join or restart later."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self.work = work


def _on_one_thread(work: Callable[[Any], Any], item: Any) -> Any:
    with one_thread():
        return work(item)


def _task(plugin: str, index: int, item: Any) -> tuple[int, Any]:
    return index, _on_one_thread(get_worker().plugins[plugin].work, item)  # type: ignore[attr-defined]


class _Sealed(tuple[str, int, Any]):
    """Runs ``_task`` when it is unpickled. The scheduler passes on only bytes, so it needs no wrbmlib."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _task, tuple(self)


@settings
class Cluster(Settings):
    """Where tasks run.

    scheduler: an address such as ``tcp://10.0.0.5:8786``. Its workers need this wrbmlib and one thread each.
    workers: without a scheduler, how many local processes to start; 0 runs tasks in this one.
    """

    scheduler: str | None = None
    workers: NonNegativeInt = 2

    @contextmanager
    def _connect(self) -> Iterator[Client]:
        local = {
            "n_workers": self.workers,
            "threads_per_worker": 1,
            "memory_limit": 0,
            "dashboard_address": None,
        }
        # By default Dask has workers return freed memory at once, so that every tensor costs page faults.
        keep_memory = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
        with dask.config.set(keep_memory), ExitStack() as stack:
            try:
                options = {"timeout": 20} if self.scheduler else local | {"silence_logs": logging.CRITICAL}
                client = stack.enter_context(Client(self.scheduler, set_as_default=False, **options))
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {self.scheduler}: {error}") from None
            yield client

    def completed(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """(index, ``work(item)``) as each finishes. ``work`` may be large: a worker receives it once."""
        if not items or not (self.scheduler or self.workers):
            yield from enumerate(_on_one_thread(work, item) for item in items)
            return
        with self._connect() as client:
            name = f"wrbm-{uuid4().hex}"
            client.register_plugin(_Shared(work), name=name)
            try:
                # Items are read and sent only a little ahead of the workers.
                sealed = (cloudpickle.dumps(_Sealed((name, *pair))) for pair in enumerate(items))
                futures = (client.submit(pickle.loads, task, pure=False) for task in sealed)
                ahead = 4 * max(2, sum(client.nthreads().values()))
                running = as_completed(list(islice(futures, ahead)), loop=client.loop)
                for future in running:
                    running.update(list(islice(futures, 1)))
                    yield future.result()
            finally:
                client.unregister_worker_plugin(name)

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Like the built-in ``map``."""
        waiting, turn = {}, 0
        for index, result in self.completed(work, items):
            waiting[index] = result
            while turn in waiting:
                yield waiting.pop(turn)
                turn += 1
