"""Deterministic map-reduce on a thread pool."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import Any

import numpy as np

from logitstat.utils.blas import limit_blas_threads
from logitstat.utils.call_context import acquire_for_call, enter_call_context

MAX_WORKER_COUNT = 16  # memory bandwidth limits a pass beyond this
WORKER_COUNT = min(os.process_cpu_count() or 1, MAX_WORKER_COUNT)
MIN_PARALLEL_SIZE = 400_000  # matrix elements; below this, threads cost more than they save

_is_worker = ContextVar("logitstat_is_worker", default=False)


class Maximum(float):
    """A partial result that `merge_results` combines by taking the larger value."""

    def __add__(self, other: float) -> Maximum:
        return Maximum(max(self, other))


def merge_results(first: Any, second: Any) -> Any:
    """Add two partial results: tuples by field, dicts by key, and others with `+`. None is the identity."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple):
        fields = map(merge_results, first, second, strict=False)
        return type(first)(*fields) if hasattr(first, "_fields") else tuple(fields)
    if isinstance(first, dict):
        return first | {key: merge_results(first.get(key), value) for key, value in second.items()}
    return first + second


def map_reduce[T](function: Callable[[T], Any], items: Sequence[T], use_threads: bool) -> Any:
    """Apply `function` to each item, and merge the results in item order, independently of scheduling."""
    worker_count = min(WORKER_COUNT, len(items)) if use_threads and not _is_worker.get() else 1
    if worker_count <= 1:
        return _reduce_items(function, items)
    cancellation = threading.Event()

    def run_worker(worker_index: int) -> Any:
        start, stop = (len(items) * index // worker_count for index in (worker_index, worker_index + 1))
        with limit_blas_threads():  # on each thread, since some BLAS libraries have thread-local limits
            return _reduce_items(function, items[start:stop], cancellation)

    with limit_blas_threads(), enter_call_context(disp=0):
        # One pool serves the whole call: starting threads on each pass costs a fifth of a mid-sized fit.
        pool = acquire_for_call("thread pool", lambda: ThreadPoolExecutor(WORKER_COUNT - 1))
        futures: list[Future[Any]] = []
        try:
            futures.extend(pool.submit(run_worker, index) for index in range(1, worker_count))
            return reduce(merge_results, (future.result() for future in futures), run_worker(0))
        finally:
            cancellation.set()  # after an exception, the other workers stop at their next item
            wait(futures)


@contextmanager
def enter_worker_context() -> Iterator[None]:
    """Run a task of an external scheduler, such as Dask's: on one thread, with no progress bar."""
    with _is_worker.set(True), enter_call_context(disp=0), limit_blas_threads():
        yield


def _reduce_items[T](
    function: Callable[[T], Any], items: Sequence[T], cancellation: threading.Event | None = None
) -> Any:
    result = None
    with np.errstate(all="ignore"):
        for item in items:
            if cancellation is not None and cancellation.is_set():
                break
            result = merge_results(result, function(item))
    return result
