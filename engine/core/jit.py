"""Compile and cache numba kernels, and measure time without their compilation."""

import hashlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, overload

import numba
from numba.core import caching, event
from numba.core.dispatcher import Dispatcher

from boldtile.engine.core.config import CACHE

COMPILING = "Compiling the fast code; this happens once after installing"


@cache
def _hash_module(module: str) -> str:
    """Hash a module's name, source and numeric constants, and every module whose kernels it imports by name.

    numba's own check looks at one file, so it would keep a kernel whose callee or constant has changed elsewhere.
    """
    namespace = vars(sys.modules[module])
    callees = {value.py_func.__module__ for value in namespace.values() if isinstance(value, Dispatcher)}
    digest = hashlib.sha256(module.encode() + Path(namespace["__file__"]).read_bytes())
    digest.update(repr([value for value in namespace.values() if isinstance(value, int | float)]).encode())
    for callee in sorted(callees - {module}):
        digest.update(_hash_module(callee).encode())
    return digest.hexdigest()[:16]


class ContentCacheLocator(caching.InTreeCacheLocator):
    """Caches a kernel under its fingerprint, so that a reinstallation or an upgrade compiles only what has changed."""

    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function, source)
        self._cache_path = str(CACHE / "kernels" / _hash_module(function.__module__))


@overload
def kernel[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit` that releases the GIL and caches on disk. Kernels are serial; see `map_in_threads`."""
    if function is None:
        return lambda f: kernel(f, **options)
    previous_locators, numba.config.CACHE_LOCATOR_CLASSES = (
        numba.config.CACHE_LOCATOR_CLASSES,
        f"{__name__}.ContentCacheLocator",
    )
    try:
        return numba.njit(function, **{"cache": True, "nogil": True, "error_model": "numpy", **options})
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = previous_locators


@contextmanager
def monitor_compilation(start: Callable[[], None], end: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Call `start` and `end` around each compilation. A kernel that is loaded from the disk cache does not count."""

    class Listener(event.Listener):
        depth = 0  # a kernel's callees are compiled inside its own compilation

        def on_start(self, _: Any) -> None:
            if self.depth == 0:
                start()
            self.depth += 1

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            if self.depth == 0:
                end()

    with event.install_listener("numba:compile", Listener()):
        yield


_loading = threading.local()


class _LoadingClock(event.Listener):
    """Accumulates, for each thread, the time spent loading or compiling kernels: numba holds one lock for both."""

    def on_start(self, _: Any) -> None:
        _loading.depth = getattr(_loading, "depth", 0) + 1
        if _loading.depth == 1:
            _loading.since = time.perf_counter(), time.thread_time()

    def on_end(self, _: Any) -> None:
        _loading.depth -= 1
        if _loading.depth == 0:
            wall, cpu = getattr(_loading, "spent", (0.0, 0.0))
            _loading.spent = (
                wall + time.perf_counter() - _loading.since[0],
                cpu + time.thread_time() - _loading.since[1],
            )


event.register("numba:compiler_lock", _LoadingClock())


def get_wall_time() -> float:
    """Return wall-clock seconds, excluding this thread's time in loading or compiling kernels."""
    return time.perf_counter() - getattr(_loading, "spent", (0.0, 0.0))[0]


def get_cpu_time() -> float:
    """Return this thread's CPU seconds, excluding its time in loading or compiling kernels."""
    return time.thread_time() - getattr(_loading, "spent", (0.0, 0.0))[1]


class Stopwatch:
    """Records named durations of `get_wall_time`."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def measure(self, name: str) -> Iterator[None]:
        start = get_wall_time()
        yield
        self.seconds[name] = get_wall_time() - start
