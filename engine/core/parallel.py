"""Thread pools for code that releases the GIL, and the progress callback type."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from boldtile.engine.core.config import get_config

Progress = Callable[[str, float | None], None]
"""Called with a message for the user, and the completed fraction or None."""

_thread = threading.local()


def ignore_progress(message: str, fraction: float | None) -> None:
    """A `Progress` callback that does nothing."""


def get_thread_count() -> int:
    """Return the number of threads that the caller may use: 1 inside `map_in_threads`, so that pools do not nest."""
    return getattr(_thread, "limit", None) or get_config().threads or os.process_cpu_count() or 1


@contextmanager
def limit_threads(limit: int | None = 1) -> Iterator[None]:
    """Use at most `limit` threads in this block; None restores the default."""
    previous_limit, _thread.limit = getattr(_thread, "limit", None), limit
    try:
        yield
    finally:
        _thread.limit = previous_limit


def _initialise_thread() -> None:
    _thread.limit = 1
    if "sklearn" in sys.modules and os.environ.get("OMP_NUM_THREADS") != "1":  # called through the Python API
        _find_openmp().limit(limits=1)  # this limit applies to the calling thread only


@cache
def _find_openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T], ahead: int = 2) -> Iterator[R]:
    """`map` on all cores: lazy, in order, and at most `ahead` items per thread ahead, so a caller may stop early."""
    thread_count = get_thread_count()
    if thread_count == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(thread_count, initializer=_initialise_thread)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= ahead * thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def limit_library_threads() -> None:
    """Keep BLAS and OpenMP on one thread. Call it before numpy is imported.

    Their thread pools do not survive a fork, and their sums, hence results, depend on the number of cores.
    """
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"
