"""The state of one public call: its progress, cached values and resources, all released when it returns."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitstat.utils.blas import is_blas_multithreaded, limit_blas_threads
from logitstat.utils.progress import Progress, start_progress

MIN_THREADED_BLAS_SIZE = 20_000  # matrix elements; BLAS uses one thread for a smaller product


@dataclass
class _CallState:
    progress: Progress
    resources: ExitStack = field(default_factory=ExitStack)
    cache: dict[Hashable, Any] = field(default_factory=dict)


_current_call: ContextVar[_CallState | None] = ContextVar("logitstat_call", default=None)


@contextmanager
def enter_call_context(label: str = "Working", disp: int | None = None) -> Iterator[None]:
    """Wrap a public call: ignore floating-point errors, and show progress. A nested context has no effect."""
    if _current_call.get() is not None:
        yield
        return
    call = _CallState(start_progress(label, disp))
    try:
        with _current_call.set(call), np.errstate(all="ignore"), call.resources:
            yield
    finally:
        call.progress.close_bar()
        call.cache.clear()


def cache_for_call[T](key: Hashable, create: Callable[[], T]) -> T:
    """Return a value that is created once in the current call, and discarded when the call returns."""
    call = _current_call.get()
    if call is None:
        return create()
    if key not in call.cache:
        call.cache[key] = create()
    return call.cache[key]


def acquire_for_call[T](key: Hashable, create: Callable[[], AbstractContextManager[T]]) -> T:
    """Like `cache_for_call`, for a context manager that is exited when the current call returns."""
    call = _current_call.get()
    assert call is not None
    return cache_for_call(key, lambda: call.resources.enter_context(create()))


def get_scratch_matrix(row_count: int, column_count: int) -> NDArray[np.float64]:
    """Return an uninitialized matrix that is valid until this thread requests another.

    Reusing the buffer avoids page faults, which are slow on Dask workers.
    """
    size = row_count * column_count
    buffers = cache_for_call(threading.get_ident(), lambda: [np.empty(0)])
    if buffers[0].size < size:
        buffers[0] = np.empty(size)
    return buffers[0][:size].reshape(row_count, column_count)


def limit_blas_for_call(size: float) -> None:
    """Limit BLAS to one thread for the rest of the call, before a product of `size` matrix elements.

    Idle BLAS threads spin for about 0.1 s after a threaded product, and slow our own threads. The limit is
    checked each time, since it can belong to a call on another thread that has since returned.
    """
    call = _current_call.get()
    if call is not None and size > MIN_THREADED_BLAS_SIZE and is_blas_multithreaded():
        call.resources.enter_context(limit_blas_threads())


def begin_pass(size: float = math.inf) -> None:
    """Record the start of a pass over `size` matrix elements. The default is for data of unknown size."""
    call = _current_call.get()
    if call is None:
        return
    limit_blas_for_call(size)
    call.progress.add_units(1 if call.progress.total is None else 0)


def track_progress[T](items: Sequence[T], unit: str) -> Iterator[T]:
    """Iterate, and count `items` out of their total in place of passes. Only the outermost loop counts."""
    call = _current_call.get()
    if call is None or call.progress.total is not None:
        yield from items
        return
    call.progress.reset_count(unit, len(items))
    try:
        for item in items:
            yield item
            call.progress.add_units(1)
    finally:
        call.progress.reset_count()
