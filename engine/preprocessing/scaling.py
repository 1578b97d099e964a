"""Scaling of rows or columns."""

import numpy as np
from numpy.typing import NDArray


def compute_z_scores(values: NDArray, axis: int = 1, ddof: int = 0) -> NDArray:
    """Scale to mean 0 and standard deviation 1 along `axis` (1: within each row). A constant series becomes 0."""
    centred = values - values.take([0], axis)  # exact zeros for a constant, which its mean would not give
    centred -= centred.mean(axis, keepdims=True)
    squares = np.expand_dims(np.einsum("ij,ij->" + "ji"[axis], centred, centred), axis)
    centred /= np.sqrt(np.where(squares > 0, squares, 1) / (values.shape[axis] - ddof))
    return centred


def flip_to_majority(signs: NDArray[np.int8]) -> NDArray[np.int8]:
    """Return `signs` with each mostly negative row negated."""
    return np.where(signs.sum(axis=1, keepdims=True) < 0, -signs, signs)


def compute_majority_signs(scores: NDArray) -> NDArray[np.int8] | None:
    """Return the signs of non-zero `scores` in row order, flipping mostly negative rows; None if all are then +1."""
    signs = flip_to_majority(np.sign(scores).astype(np.int8))
    return signs[signs != 0] if (signs < 0).any() else None
