"""The two matrix products with the scan in each FABIA cycle, in single precision.

With few factors, BLAS spends longer repacking the scan than multiplying it, so these loops are unrolled over four
regions instead.
"""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel

MAX_LOOP_FACTORS = 16

_FASTMATH = {"reassoc", "contract", "nsz"}


@kernel
def _copy(source: NDArray, target: NDArray) -> NDArray:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]
    return target


@kernel(fastmath=_FASTMATH)
def multiply_scan(weights: NDArray, x: NDArray) -> NDArray:
    """Return `weights @ x`: (factors x regions) @ (regions x volumes)."""
    p, (n, m) = len(weights), x.shape
    w = _copy(weights, np.empty((p, n), np.float32))
    if p > MAX_LOOP_FACTORS:
        return _copy(np.dot(w, x), np.empty((p, m)))
    product = np.zeros((p, m), np.float32)
    for i in range(0, n - 3, 4):
        for k in range(p):
            a, b, c, d = w[k, i], w[k, i + 1], w[k, i + 2], w[k, i + 3]
            for j in range(m):
                product[k, j] += a * x[i, j] + b * x[i + 1, j] + c * x[i + 2, j] + d * x[i + 3, j]
    for i in range(n - n % 4, n):
        for k in range(p):
            for j in range(m):
                product[k, j] += w[k, i] * x[i, j]
    return _copy(product, np.empty((p, m)))


@kernel(fastmath=_FASTMATH)
def multiply_scan_transposed(factors: NDArray, x: NDArray) -> NDArray:
    """Return `factors @ x.T`: (factors x volumes) @ (volumes x regions)."""
    p, (n, m) = len(factors), x.shape
    z, product = _copy(factors, np.empty((p, m), np.float32)), np.zeros((p, n))
    if p > MAX_LOOP_FACTORS:
        return _copy(np.dot(z, x.T), product)
    for i in range(0, n - 3, 4):
        for k in range(p):
            a = b = c = d = np.float32(0)
            for j in range(m):
                a += z[k, j] * x[i, j]
                b += z[k, j] * x[i + 1, j]
                c += z[k, j] * x[i + 2, j]
                d += z[k, j] * x[i + 3, j]
            product[k, i], product[k, i + 1], product[k, i + 2], product[k, i + 3] = a, b, c, d
    for i in range(n - n % 4, n):
        for k in range(p):
            for j in range(m):
                product[k, i] += z[k, j] * x[i, j]
    return product
