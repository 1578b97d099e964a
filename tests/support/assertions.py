"""Assertions on nested JSON-like values."""

import math
from typing import Any


def assert_equivalent(actual: Any, expected: Any, path: str = "") -> None:
    """Require equality, except that floats may differ by the rounding of the single-precision kernels.

    That depends on the processor, and on whether a kernel was compiled in this process or loaded from the cache.
    """
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), path
        for key in expected:
            assert_equivalent(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), path
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_equivalent(pair[0], pair[1], f"{path}[{index}]")
    elif isinstance(expected, float) and isinstance(actual, float):
        both_nan = math.isnan(actual) and math.isnan(expected)
        assert both_nan or math.isclose(actual, expected, rel_tol=1e-6, abs_tol=2e-4), (path, actual, expected)
    else:
        assert actual == expected, (path, actual, expected)
