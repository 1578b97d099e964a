"""Commands that measure speed and error rates: `python -m benchmarks.NAME`."""

from boldtile.engine.core.parallel import limit_library_threads

limit_library_threads()
