"""A temporary limit on BLAS threads, which would otherwise compete with our worker threads."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, and restore the thread count on exit, from the same thread.

    The limit is thread-local in MKL and OpenMP builds. In other OpenBLAS builds it is process-wide, and
    threadpoolctl ignores every thread but the one that set it. A thread therefore restores only a count
    that it changed: restoring a count that it read under another thread's limit would make that permanent.
    """
    limit = ExitStack()
    try:
        with _lock:
            if is_blas_multithreaded():
                limit.enter_context(_get_controller().limit(limits=1))
                if is_blas_multithreaded():  # another thread controls the count
                    limit.close()
        yield
    finally:
        with _lock:
            limit.close()


def is_blas_multithreaded() -> bool:
    return any((library.num_threads or 1) > 1 for library in _get_controller().lib_controllers)


@cache
def _get_controller() -> ThreadpoolController:
    """Scan the loaded libraries once, since a scan takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")
