"""ISA's iteration, on sparse score vectors in single precision.

A score vector is mostly zeros, so a product with the matrix is a sum of a few of its rows.
"""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel

DIRECTIONS = {"above": (True, False), "below": (False, True), "both": (True, True)}
"""Whether scores above the mean are kept, and whether those below it are."""

MAX_ITERATIONS = 100
LAG = 3
MIN_CORRELATION = 0.99
"""A run has converged when both vectors correlate above this with those of `LAG` iterations before."""

_FASTMATH = {"reassoc", "contract", "nsz"}


@kernel(fastmath=_FASTMATH)
def _sum_rows(matrix: NDArray, members: NDArray, scores: NDArray, count: int, out: NDArray) -> None:
    """Write to `out` the sum of the first `count` `members` (rows of `matrix`), weighted by `scores`."""
    for j in range(len(out)):
        out[j] = 0
    for k in range(0, count - 3, 4):
        a, b, c, d = members[k], members[k + 1], members[k + 2], members[k + 3]
        wa, wb, wc, wd = scores[a], scores[b], scores[c], scores[d]
        for j in range(len(out)):
            out[j] += wa * matrix[a, j] + wb * matrix[b, j] + wc * matrix[c, j] + wd * matrix[d, j]
    for k in range(count - count % 4, count):
        a = members[k]
        wa = scores[a]
        for j in range(len(out)):
            out[j] += wa * matrix[a, j]


@kernel(fastmath=_FASTMATH)
def _threshold_scores(scores: NDArray, rule: tuple[float, bool, bool], members: NDArray) -> int:
    """Zero the scores within `rule[0]` sample SDs of their mean, scale the rest to unit norm, and fill `members`."""
    threshold, above, below = rule
    size, zero = len(scores), np.float32(0)
    total, squares = zero, zero
    for j in range(size):
        total += scores[j]
    mean = np.float32(total / size)
    for j in range(size):
        squares += (scores[j] - mean) * (scores[j] - mean)
    margin = threshold * np.sqrt(squares / (size - 1))
    high, low = np.float32(mean + margin if above else np.inf), np.float32(mean - margin if below else -np.inf)
    squares = zero
    for j in range(size):
        score = scores[j] if (scores[j] > high) | (scores[j] < low) else zero
        scores[j] = score
        squares += score * score
    if squares == 0:
        return 0
    scale = np.float32(1 / np.sqrt(squares))
    for j in range(size):
        scores[j] *= scale
    count = np.uint64(0)
    for j in range(size):
        members[count] = j
        count += np.uint64(scores[j] != 0)
    return int(count)


@kernel(fastmath=_FASTMATH)
def _compute_dot(a: NDArray, b: NDArray) -> float:
    total = np.float32(0)
    for j in range(len(a)):
        total += a[j] * b[j]
    return float(total)


@kernel(fastmath=_FASTMATH)
def _has_converged(current: NDArray, previous: NDArray) -> bool:
    """Return whether two unit vectors correlate above `MIN_CORRELATION`."""
    dot, a, b = np.float32(0), np.float32(0), np.float32(0)
    for j in range(len(current)):
        dot += current[j] * previous[j]
        a += current[j]
        b += previous[j]
    size = len(current)
    return dot - a * b / size > MIN_CORRELATION * np.sqrt((1 - a * a / size) * (1 - b * b / size))


@kernel
def iterate_signatures(
    by_column: NDArray, by_row: NDArray, starts: NDArray, row_rule: tuple, column_rule: tuple
) -> tuple[NDArray, NDArray, NDArray]:
    """Run ISA from each start, a pair of rows.

    `by_column` is regions x volumes with each volume z-scored; `by_row` is volumes x regions with each region
    z-scored. A rule is a threshold and a direction. Returns row scores (starts x regions), column scores
    (starts x volumes) and robustness, which is NaN where all scores became zero or the run did not converge.
    """
    n, m = by_column.shape
    row_scores, column_scores = np.zeros((len(starts), n), np.float32), np.zeros((len(starts), m), np.float32)
    robustness = np.full(len(starts), np.nan)
    past_rows, past_columns = np.zeros((LAG + 1, n), np.float32), np.zeros((LAG + 1, m), np.float32)
    rows, columns = np.empty(n, np.uint32), np.empty(m, np.uint32)
    for start in range(len(starts)):
        r, n_rows = row_scores[start], 2
        for k in range(2):
            rows[k], r[starts[start, k]] = starts[start, k], 1
        for step in range(MAX_ITERATIONS):
            slot, oldest = step % (LAG + 1), (step + 1) % (LAG + 1)
            c = past_columns[slot]
            _sum_rows(by_column, rows, r, n_rows, c)
            n_columns = _threshold_scores(c, column_rule, columns)
            r = past_rows[slot]
            _sum_rows(by_row, columns, c, n_columns, r)
            n_rows = _threshold_scores(r, row_rule, rows)
            if n_rows == 0:
                break
            if step >= LAG and _has_converged(c, past_columns[oldest]) and _has_converged(r, past_rows[oldest]):
                _sum_rows(by_column, rows, r, n_rows, past_columns[oldest])
                _sum_rows(by_row, columns, c, n_columns, past_rows[oldest])
                column_fit, row_fit = _compute_dot(c, past_columns[oldest]), _compute_dot(r, past_rows[oldest])
                robustness[start] = np.sqrt(max(0.0, column_fit) * max(0.0, row_fit))
                for i in range(n):
                    row_scores[start, i] = r[i]
                for j in range(m):
                    column_scores[start, j] = c[j]
                break
    return row_scores, column_scores, robustness
