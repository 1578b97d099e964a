"""The likelihood of an episode against a `Background`, updated incrementally as regions are added and removed.

In an episode of strength rho, member i is `sqrt(rho) sign_i u + sqrt(1 - rho) x_i`, where x is what the background
would have given and u is a standard normal signal that the members share. With the precision matrix K and the signs s,
the log-likelihood ratio of a volume depends on four sums over members: x'(Kx), x'Kx, s'(Kx) and s'Kx.

There are two views. In the conditional view, given the other regions, (Kx) is taken over all regions: this is most
sensitive to a signal that the rest of the brain lacks. In the `marginal` view, K is the inverse of the members' own
covariance: this also detects a network whose coupling to an existing signal increases.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.evaluation.background import Background
from boldtile.engine.evaluation.simd import (
    LANES,
    broadcast,
    get_padded_length,
    inline_kernel,
    leaf_kernel,
    load,
    load_partial,
    load_scalar,
    multiply_columns,
    store,
    sum_lanes,
)
from boldtile.engine.stats.combinatorics import compute_log_factorials

STRENGTHS = (0.1, 0.2, 0.3, 0.38, 0.46, 0.54, 0.62, 0.7, 0.78, 0.86, 0.93, 0.98)
STRENGTH_TERMS = np.array([(rho / (1 - rho), 1 / math.sqrt(1 - rho) - 1, math.log(1 - rho)) for rho in STRENGTHS])
ODDS, INFLATION, LOG_REMAINDER = range(3)
"""The columns of `STRENGTH_TERMS`."""
RESIDUAL, JOINT, SIGNED, SIGNED_JOINT = range(4)
CURRENT, TRIAL = range(2)
MEMBER_BONUS = 0.6
"""Nats per episode member: the larger a group, the more other member sets fit nearly as well."""
LOG_FACTORIALS = compute_log_factorials(1023)

Int = int | np.integer
"""Callers pass constants as `np.int64`, or numba would compile a specialisation for each value."""


class Group(NamedTuple):
    """The running sums of a member set over n volumes.

    Each last axis is padded for vector access. `weights` and `factors` are 0 from n to the next multiple of `LANES`.
    """

    sums: NDArray[np.float32]
    """(CURRENT, TRIAL) x the four sums x volumes."""
    precision: NDArray[np.float64]
    """s'Ks for CURRENT and TRIAL; then the weights of the trial's innovation and of its sign."""
    weights: NDArray[np.float32]
    evidence: NDArray[np.float32]
    factors: NDArray[np.float32]
    """Factors x volumes: the members' values projected on the basis or, if marginal, the factors that they imply."""
    signed: NDArray[np.float32]
    """The same for the members' signs."""
    covariance: NDArray[np.float32]
    """If marginal, the covariance of the factors given the members."""
    gain: NDArray[np.float32]
    innovation: NDArray[np.float32]
    """`gain` and `innovation` are written by `try_change` and read by `accept_change`."""


@kernel
def create_group(background: Background) -> Group:
    """Allocate a group without initialising it, in time independent of the scan's length. Call `clear_group` next."""
    k, n = background.basis.shape[1], get_padded_length(background.values.shape[1])
    rows, vectors = np.empty((3, n), np.float32), np.empty((2, get_padded_length(k)), np.float32)
    factors, covariance = np.empty((k, n), np.float32), np.empty((k, vectors.shape[1]), np.float32)
    sums = np.empty((2, 4, n), np.float32)
    return Group(sums, np.empty(4), rows[0], rows[1], factors, vectors[0], covariance, vectors[1], rows[2])


@leaf_kernel
def clear_group(group: Group, weights: NDArray) -> None:
    """Remove all members, and set the volumes' `weights`."""
    n, k, zero = len(weights), len(group.factors), broadcast(0)
    group.precision[CURRENT] = 0
    for t in range(0, n, LANES):
        store(group.weights, t, load_partial(weights, t, n - t))
        for i in range(4):
            store(group.sums, (CURRENT, i, t), zero)
        for f in range(k):
            store(group.factors, (f, t), zero)
    for g in range(0, k, LANES):
        store(group.signed, g, zero)
        for f in range(k):
            store(group.covariance, (f, g), zero)
    for f in range(k):
        group.covariance[f, f] = 1


@inline_kernel
def crop_group(group: Group, offset: int, n: int) -> None:
    """Restrict `group` to the `n` volumes from `offset`."""
    for t in range(0, n, LANES):
        store(group.weights, t, load_partial(group.weights, offset + t, n - t))
        for i in range(4):
            store(group.sums, (CURRENT, i, t), load_partial(group.sums, (CURRENT, i, offset + t), n - t))
        for f in range(len(group.factors)):
            store(group.factors, (f, t), load_partial(group.factors, (f, offset + t), n - t))


@inline_kernel
def _add_outer(scale: float, left: NDArray, right: NDArray, n: int, matrix: NDArray) -> None:
    """Add `scale * outer(left, right[:n])` to `matrix`."""
    for t in range(0, n, LANES):
        scaled = scale * load_partial(right, t, n - t)
        for f in range(len(matrix)):
            store(matrix, (f, t), load(matrix, (f, t)) + load_scalar(left, f) * scaled)


@inline_kernel
def _compute_dot(left: NDArray, right: NDArray) -> np.float32:
    n, total = len(left), broadcast(0)
    for i in range(0, n, LANES):
        total += load_partial(left, i, n - i) * load_partial(right, i, n - i)
    return sum_lanes(total)


@inline_kernel
def _try_conditional(
    background: Background, group: Group, j: Int, x: NDArray, y: NDArray, sign: Int, delta: Int
) -> None:
    basis, sums, n = background.basis[j], group.sums, len(x)
    self_weight = background.weights[j] if delta < 0 else np.float32(0)
    direction, step = np.float32(delta), np.float32(delta * sign)
    from_signs = np.float32(sign) * self_weight - _compute_dot(basis, group.signed)
    diagonal = background.weights[j] - _compute_dot(basis, basis)
    cross = direction * (from_signs + step * diagonal)
    for t in range(0, n, LANES):
        values, residuals = load_partial(x, t, n - t), load_partial(y, t, n - t)
        from_members = self_weight * values - multiply_columns(basis, group.factors, t)
        joint = values * ((direction + direction) * from_members + diagonal * values)
        signed_joint = step * from_members + cross * values
        store(sums, (TRIAL, RESIDUAL, t), load(sums, (CURRENT, RESIDUAL, t)) + direction * values * residuals)
        store(sums, (TRIAL, JOINT, t), load(sums, (CURRENT, JOINT, t)) + joint)
        store(sums, (TRIAL, SIGNED, t), load(sums, (CURRENT, SIGNED, t)) + step * residuals)
        store(sums, (TRIAL, SIGNED_JOINT, t), load(sums, (CURRENT, SIGNED_JOINT, t)) + signed_joint)
    group.precision[TRIAL] = group.precision[CURRENT] + 2 * step * from_signs + diagonal


@inline_kernel
def _try_marginal(background: Background, group: Group, j: Int, x: NDArray, sign: Int, delta: Int) -> None:
    """Run one step of a Kalman filter whose state is the factors and whose observations are the members."""
    loadings, sums, n = background.loadings[j], group.sums, len(x)
    for f in range(0, len(loadings), LANES):
        store(group.gain, f, multiply_columns(loadings, group.covariance, f))
    weight = np.float32(delta / max(1 / background.weights[j] + delta * _compute_dot(loadings, group.gain), 1e-4))
    sign_error = np.float32(sign) - _compute_dot(loadings, group.signed)
    for t in range(0, n, LANES):
        innovation = load_partial(x, t, n - t) - multiply_columns(loadings, group.factors, t)
        joint = load(sums, (CURRENT, JOINT, t)) + weight * innovation * innovation
        signed = load(sums, (CURRENT, SIGNED, t)) + weight * sign_error * innovation
        store(group.innovation, t, innovation)
        store(sums, (TRIAL, RESIDUAL, t), joint)
        store(sums, (TRIAL, JOINT, t), joint)
        store(sums, (TRIAL, SIGNED, t), signed)
        store(sums, (TRIAL, SIGNED_JOINT, t), signed)
    group.precision[TRIAL] = group.precision[CURRENT] + weight * sign_error**2
    group.precision[2], group.precision[3] = weight, weight * sign_error


@inline_kernel
def try_change(
    background: Background, group: Group, marginal: bool, j: Int, x: NDArray, y: NDArray, sign: Int, delta: Int
) -> None:
    """Compute the TRIAL sums for adding (`delta` 1) or removing (-1) region `j`, with values `x`, residuals `y`."""
    if marginal:
        _try_marginal(background, group, j, x, sign, delta)
    else:
        _try_conditional(background, group, j, x, y, sign, delta)


@inline_kernel
def accept_change(
    background: Background, group: Group, marginal: bool, j: Int, x: NDArray, sign: Int, delta: Int
) -> None:
    """Make the last TRIAL state the CURRENT one."""
    n, k = len(x), len(group.factors)
    group.precision[CURRENT] = group.precision[TRIAL]
    for t in range(0, n, LANES):
        for i in range(4):
            store(group.sums, (CURRENT, i, t), load(group.sums, (TRIAL, i, t)))
    if marginal:
        direction, course, scale, sign_scale = group.gain, group.innovation, group.precision[2], group.precision[3]
        _add_outer(-scale, direction, direction, k, group.covariance)
    else:
        direction, course, scale, sign_scale = background.basis[j], x, float(delta), float(delta * sign)
    _add_outer(scale, direction, course, n, group.factors)
    for f in range(0, k, LANES):
        store(group.signed, f, load(group.signed, f) + sign_scale * load_partial(direction, f, k - f))


@inline_kernel
def fill_evidence(group: Group, slot: Int, n: int, n_members: Int, level: Int) -> np.float32:
    """Write each volume's log-likelihood ratio for `slot` (CURRENT or TRIAL) to `group.evidence`; return the sum.

    `level` is an index into `STRENGTHS`.
    """
    odds, inflation = STRENGTH_TERMS[level, ODDS], STRENGTH_TERMS[level, INFLATION]
    variance = 1 + odds * max(group.precision[slot], 0.0)
    constant = -0.5 * (n_members * STRENGTH_TERMS[level, LOG_REMAINDER] + math.log(variance))
    sums, gain, total = group.sums, odds / (2 * variance), broadcast(0)
    for t in range(0, n, LANES):
        shared = load(sums, (slot, SIGNED, t)) + inflation * load(sums, (slot, SIGNED_JOINT, t))
        loss = inflation * load(sums, (slot, RESIDUAL, t)) + inflation**2 / 2 * load(sums, (slot, JOINT, t))
        evidence = load(group.weights, t) * (constant - loss + gain * shared * shared)
        store(group.evidence, t, evidence)
        total += evidence
    return sum_lanes(total)


@leaf_kernel
def compute_drop_evidence(group: Group, n: int, n_members: int) -> float:
    """Compute the log-likelihood ratio of the likeliest amplitude drop in the CURRENT members, with no new signal."""
    n_cells, residual, joint = 0.0, 0.0, 1e-9
    for t in range(n):
        n_cells += group.weights[t] * n_members
        residual += group.weights[t] * group.sums[CURRENT, RESIDUAL, t]
        joint += group.weights[t] * group.sums[CURRENT, JOINT, t]
    joint, cross = max(joint, 1e-9), residual - joint
    inflation = max((math.sqrt(cross**2 + 4 * joint * n_cells) - cross) / (2 * joint) - 1, 0.0)
    return n_cells * math.log(1 + inflation) - inflation * residual - inflation**2 / 2 * joint


@leaf_kernel
def get_min_strength_index(n_cells: float) -> int:
    """Return the index of the lowest of `STRENGTHS` allowed for an episode with `n_cells` independent cells.

    No model fits a real scan exactly. Without a minimum that increases with size, a slight misfit over half of the
    scan would accumulate more evidence than any strong episode.
    """
    return 3 + (n_cells > 600) + (n_cells > 750) + (n_cells > 900) + (n_cells > 1050)


@leaf_kernel
def compute_length_cost(n_samples: float) -> float:
    """Return the penalty in nats for independent volumes beyond 40, which likewise offsets accumulated misfit."""
    return 0.6 * max(n_samples - 40, 0)


@leaf_kernel
def _get_log_factorial(n: Int) -> float:
    return LOG_FACTORIALS[n] if 0 <= n < len(LOG_FACTORIALS) else math.lgamma(n + 1.0)


@leaf_kernel
def compute_log_binomial(n: Int, k: Int) -> float:
    return _get_log_factorial(n) - _get_log_factorial(k) - _get_log_factorial(n - k)


@leaf_kernel
def compute_member_cost(n_regions: int, n_members: Int, n_negative: Int) -> float:
    """Return the nats that encode the members and their signs, plus a penalty for the tiny groups found in noise."""
    n_minority = min(n_negative, n_members - n_negative)
    sign_cost = compute_log_binomial(n_members, n_minority) + math.log(1.0 + n_minority) + 3 if n_minority else 0.0
    return compute_log_binomial(n_regions, n_members) + sign_cost + 24 / max(n_members, 1)
