"""Independent tasks on Dask: local processes by default, or a cluster by its scheduler's address."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import uuid4

import cloudpickle
import dask
from distributed import Client, WorkerPlugin, get_worker
from pydantic import NonNegativeInt

from wrbmlib.errors import InputError
from wrbmlib.parallel import in_order, one_thread, thread_map
from wrbmlib.settings import Settings, settings


class _Shared(WorkerPlugin):
    """Dask sends a plugin once to each worker, including those that join or restart later."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self.work = work


def _task(plugin: str, item: Any) -> Any:
    with one_thread():
        return get_worker().plugins[plugin].work(item)  # type: ignore[attr-defined]


class _Sealed(tuple[str, Any]):
    """Runs ``_task`` when it is unpickled. The scheduler passes on only bytes, so it needs no wrbmlib."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _task, tuple(self)


@settings
class Cluster(Settings):
    """Where tasks run.

    scheduler: an address such as ``tcp://10.0.0.5:8786``. Its workers need this wrbmlib and one thread each.
    workers: without a scheduler, how many local processes to start; 0 uses threads of this one.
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

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Like the built-in ``map``. ``work`` may be large: a worker receives it once."""
        if not (self.scheduler or self.workers):
            yield from thread_map(work, items)
            return
        name = f"wrbm-{uuid4().hex}"
        with self._connect() as client:

            def submit(item: Any) -> Any:
                return client.submit(pickle.loads, cloudpickle.dumps(_Sealed((name, item))), pure=False)

            client.register_plugin(_Shared(work), name=name)
            try:
                yield from in_order(submit, items, 4 * max(2, sum(client.nthreads().values())))
            finally:
                client.unregister_worker_plugin(name)
