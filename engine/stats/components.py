"""Principal components."""

import numpy as np
from numpy.typing import NDArray


def compute_principal_axes(series: NDArray, max_count: int | None = None) -> tuple[NDArray, NDArray[np.float64]]:
    """Return regions x components and their sums of squares, largest first, from the smaller Gram matrix of `series`.

    `series` (regions x volumes) is not centred here. Components at the level of rounding error are left out.
    """
    is_wide = len(series) <= series.shape[1]
    energies, vectors = np.linalg.eigh((series @ series.T if is_wide else series.T @ series).astype(float))
    count = np.count_nonzero(energies > 1e-6 * energies[-1])
    energies, vectors = energies[::-1][:count][:max_count], vectors[:, ::-1][:, :count][:, :max_count]
    axes = vectors if is_wide else series @ (vectors / np.sqrt(energies)).astype(series.dtype)
    return np.ascontiguousarray(axes, series.dtype), energies
