"""Refinement of an episode's members and edges by Gibbs sampling from its exact likelihood.

Whitening mixes each volume with the previous one, so an episode's first whitened volume is partly background, and the
one after its last is partly episode. The local search ignores this, and returns the best of many near-ties. Under an
AR(1) filter with coefficient `phi` the exact likelihood is cheap enough to sample, and the samples are averaged.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.evaluation.background import Background
from boldtile.engine.evaluation.likelihood import compute_member_cost
from boldtile.engine.evaluation.simd import leaf_kernel

MAX_SHIFT = 7
"""The maximum shift of an edge, in volumes."""
MAX_CANDIDATES = 30
"""The maximum number of non-members that are candidates."""
NEGATIVE_WEIGHT = 0.8
"""The weight of a negative correlation in the choice of candidates."""
SWEEPS = 30
BURN_IN = 16
"""The number of earlier volumes from which the filter's initial state is computed."""
MIN_FLIP_PROBABILITY = 0.005
"""A region with a lower probability of being added or removed is sampled only in every fourth sweep."""
UNIFORMS = np.random.default_rng(0).random((SWEEPS, 128))
QUANTILES = (0.43, 0.57)
"""Of the sampled start and stop: a volume is included if its probability of being inside is at least 0.43."""
FIRST, INSIDE, AFTER = range(3)
"""The positions of a volume relative to the episode."""
LOSS, SHARED = range(2)
MEMBERS, STARTS, STOPS, FLIP, SCRATCH = range(5)
"""The rows of `totals`."""


class Block(NamedTuple):
    """An episode's candidate regions, over the volumes that its edges can reach."""

    changes: NDArray[np.float64]
    """Candidates x positions x volumes: the change in a member's whitened value if the episode's scaling is undone."""
    residuals: NDArray[np.float64]
    precision: NDArray[np.float64]
    signs: NDArray[np.float64]
    strength: float
    phi: float


class MemberSums(NamedTuple):
    """Sums over the current members."""

    terms: NDArray[np.float64]
    """(LOSS, SHARED) x positions x volumes."""
    k_changes: NDArray[np.float64]
    """The precision times the members' changes, for each candidate."""
    k_signs: NDArray[np.float64]
    """The precision times the members' signs, for each candidate."""


@leaf_kernel
def compute_exact_evidence(block: Block, terms: NDArray, norm: float, size: int, start: int, stop: int) -> float:
    """Compute the log-likelihood ratio, integrating out the shared signal (tridiagonal precision) by elimination."""
    odds, phi, has_next = block.strength / (1 - block.strength), block.phi, stop < terms.shape[2]
    total, weight = -terms[LOSS, AFTER, stop] if has_next else 0.0, odds * norm
    off_diagonal, eliminated, inverse = -phi * (1 + weight), 0.0, 0.0
    minor, previous = 1 / (1 - phi**2), 0.0  # pivots are ratios of leading minors, so no step waits for a division
    for t in range(start, stop):
        position, last = FIRST if t == start else INSIDE, t == stop - 1
        diagonal, rhs = 1 + weight + phi**2 * ((not last) - (t == start)), terms[SHARED, position, t]
        if has_next or not last:
            diagonal += weight * phi**2
            rhs -= phi * terms[SHARED, AFTER if last else INSIDE, t + 1]
        minor, previous = diagonal * minor - off_diagonal**2 * previous, minor
        eliminated, inverse = rhs - off_diagonal * inverse * eliminated, previous / minor
        total += 0.5 * odds * eliminated**2 * inverse - terms[LOSS, position, t]
        if minor > 1e200:
            total, minor, previous = total - 0.5 * math.log(minor), 1.0, inverse
    return total - 0.5 * (math.log(minor) + size * (stop - start) * math.log(1 - block.strength))


@leaf_kernel
def try_member(block: Block, sums: MemberSums, j: int, delta: float, trial: NDArray) -> float:
    """Write to `trial` the terms after adding (`delta` 1) or removing (-1) candidate `j`; return the change in s'Ks."""
    diagonal, sign = block.precision[j, j], block.signs[j]
    for position in range(3):
        for t in range(trial.shape[2]):
            change = block.changes[j, position, t]
            residual = delta * (block.residuals[j, t] + sums.k_changes[j, position, t])
            trial[LOSS, position, t] = sums.terms[LOSS, position, t] + change * (residual + 0.5 * diagonal * change)
            cross = (delta * sums.k_signs[j] + sign * diagonal) * change
            trial[SHARED, position, t] = sums.terms[SHARED, position, t] + sign * residual + cross
    return 2 * delta * sign * sums.k_signs[j] + diagonal


@leaf_kernel
def accept_member(block: Block, sums: MemberSums, j: int, delta: float, trial: NDArray) -> None:
    for position in range(3):
        for t in range(trial.shape[2]):
            sums.terms[LOSS, position, t] = trial[LOSS, position, t]
            sums.terms[SHARED, position, t] = trial[SHARED, position, t]
    for other in range(len(block.signs)):
        weight = delta * block.precision[other, j]
        sums.k_signs[other] += weight * block.signs[j]
        for position in range(3 * (weight != 0)):
            for t in range(trial.shape[2]):
                sums.k_changes[other, position, t] += weight * block.changes[j, position, t]


@leaf_kernel
def _sample_index(weights: NDArray, uniform: float, totals: NDArray) -> int:
    """Sample an index from the softmax of `weights`, and add the probabilities to `totals`."""
    max_weight, total, index = -1e300, 0.0, 0
    for weight in weights:
        max_weight = max(max_weight, weight)
    for weight in weights:
        total += math.exp(weight - max_weight)
    for i in range(len(weights)):
        probability = math.exp(weights[i] - max_weight) / total
        totals[i] += probability
        index, uniform = i if uniform >= 0 else index, uniform - probability
    return index


@leaf_kernel
def _run_gibbs(
    block: Block, sums: MemberSums, trial: NDArray, member: NDArray, edges: NDArray, n_regions: int, totals: NDArray
) -> None:
    """Run Gibbs sweeps. `edges` is (start, stop) x (min, max, current); `n_regions` 0 keeps the members fixed.

    The block begins at the minimum start.
    """
    norm, size, negative, first = 0.0, 0, 0, edges[0, 0]
    for j in range(len(member)):
        if member[j]:
            norm += try_member(block, sums, j, 1.0, trial)
            accept_member(block, sums, j, 1.0, trial)
            size, negative = size + 1, negative + (block.signs[j] < 0)
    for sweep in range(SWEEPS):
        for side in range(2):
            lowest, weights = edges[side, 0], totals[SCRATCH, : edges[side, 1] + 1 - edges[side, 0]]
            for i in range(len(weights)):
                edges[side, 2] = lowest + i
                start, stop = edges[0, 2] - first, edges[1, 2] - first
                weights[i] = compute_exact_evidence(block, sums.terms, norm, size, start, stop)
            edges[side, 2] = lowest + _sample_index(weights, UNIFORMS[sweep, side], totals[STARTS + side])
        start, stop = edges[0, 2] - first, edges[1, 2] - first
        evidence = compute_exact_evidence(block, sums.terms, norm, size, start, stop)
        for j in range(len(member) * (n_regions > 0)):
            delta = 1 - 2 * member[j]
            if sweep % 4 and totals[FLIP, j] < MIN_FLIP_PROBABILITY:
                totals[MEMBERS, j] += member[j]
                continue
            new_norm = norm + try_member(block, sums, j, 1.0 * delta, trial)
            new_negative = negative + delta * (block.signs[j] < 0)
            proposed = compute_exact_evidence(block, trial, new_norm, size + delta, start, stop)
            new_cost = compute_member_cost(n_regions, size + delta, new_negative)
            extra_cost = new_cost - compute_member_cost(n_regions, size, negative)
            p_flip = 1 / (1 + math.exp(min(evidence - proposed + extra_cost, 30))) if size + delta >= 3 else 0.0
            totals[MEMBERS, j] += 1 - p_flip if member[j] else p_flip
            totals[FLIP, j] = p_flip
            if UNIFORMS[sweep, (2 + j) % UNIFORMS.shape[1]] < p_flip:
                accept_member(block, sums, j, 1.0 * delta, trial)
                member[j], size, negative = 1 - member[j], size + delta, new_negative
                norm, evidence = new_norm, proposed


@leaf_kernel
def _fill_changes(block: Block, values: NDArray, rows: NDArray, first: int) -> None:
    """Fill `block.changes` from the whitened `values` of `rows`, starting at volume `first`."""
    changes, phi, inflation = block.changes, block.phi, 1 / math.sqrt(1 - block.strength) - 1
    for i in range(len(rows)):
        series = 0.0
        for t in range(-min(first, BURN_IN), changes.shape[2]):
            previous, value = series, values[rows[i], first + t]
            series = value + phi * previous
            if t >= 0:
                changes[i, FIRST, t], changes[i, INSIDE, t] = inflation * series, inflation * value
                changes[i, AFTER, t] = -inflation * phi * previous


@leaf_kernel
def _fill_precision(precision: NDArray, background: Background, rows: NDArray, marginal: bool, work: NDArray) -> None:
    """Fill the zero matrix `precision` by one rank-one update per factor. `work` is a workspace of 2 x `rows`."""
    factors, factor, update = background.loadings if marginal else background.basis, work[0], work[1]
    for i in range(len(rows)):
        precision[i, i] = background.weights[rows[i]]
    for f in range(factors.shape[1]):
        for i in range(len(rows)):
            factor[i] = update[i] = factors[rows[i], f]
        denominator = 1.0
        for i in range(len(rows) * marginal):  # the Sherman-Morrison formula
            total = 0.0
            for j in range(len(rows)):
                total += precision[i, j] * factor[j]
            update[i], denominator = total, denominator + total * factor[i]
        for i in range(len(rows)):
            weight = update[i] / denominator
            for j in range(len(rows)):
                precision[i, j] -= weight * update[j]


@kernel(fastmath=True)
def build_block(
    background: Background, rows: NDArray, signs: NDArray, volumes: tuple, marginal: bool, strength: float, phi: float
) -> tuple[Block, MemberSums]:
    """Build the `Block` for `rows` and `volumes` (start, stop), and the `MemberSums` of an empty member set.

    `signs` has an entry for each region.
    """
    first, m = volumes[0], len(rows)
    n = min(volumes[1], background.values.shape[1]) - first
    vectors = np.zeros((4, m))
    block = Block(np.zeros((m, 3, n)), np.zeros((m, n)), np.zeros((m, m)), vectors[2], strength, phi)
    _fill_changes(block, background.values, rows, first)
    _fill_precision(block.precision, background, rows, marginal, vectors)
    for i in range(m):
        block.signs[i] = signs[rows[i]]
        for j in range(m if marginal else 1):
            source = background.values[rows[j], first:] if marginal else background.residuals[rows[i], first:]
            weight = block.precision[i, j] if marginal else 1.0
            for t in range(n):
                block.residuals[i, t] += weight * source[t]
    return block, MemberSums(np.zeros((2, 3, n)), np.zeros((m, 3, n)), vectors[3])


@leaf_kernel
def find_likeliest_threshold(probabilities: NDArray) -> float:
    """Return the lowest of the membership `probabilities` in the set with the best expected intersection over union."""
    best_ratio, best_threshold = -1.0, 0.0
    for threshold in probabilities:
        intersection, union = 0.0, 0.0
        for probability in probabilities:
            intersection += probability if probability >= threshold else 0.0
            union += 1.0 if probability >= threshold else probability
        if intersection / union > best_ratio:
            best_ratio, best_threshold = intersection / union, threshold
    return best_threshold


@leaf_kernel
def _add_candidates(background: Background, signs: NDArray, start: int, stop: int, work: NDArray) -> None:
    """Add to `signs` the non-members whose residuals correlate best with the members' sum. `work` starts at 0."""
    course, products = work[: stop - start], work[stop - start :]
    for j in range(len(signs)):
        residuals = background.residuals[j, start:stop]
        for t in range(len(course) * (signs[j] != 0)):
            course[t] += signs[j] * residuals[t]
    for j in range(len(signs)):
        residuals, total = background.residuals[j, start:stop], 0.0
        for t in range(len(course) * (signs[j] == 0)):
            total += course[t] * residuals[t]
        products[j] = total / math.sqrt(background.weights[j]) * (1 if total > 0 else NEGATIVE_WEIGHT)
    for _ in range(MAX_CANDIDATES):
        best, best_product = -1, 0.0
        for j in range(len(signs)):
            if abs(products[j]) > best_product:
                best, best_product = j, abs(products[j])
        if best >= 0:
            signs[best], products[best] = 1 if products[best] > 0 else -1, 0


@kernel
def refine_episode(
    background: Background, signs: NDArray, edges: NDArray, marginal: bool, strength: float, phi: float
) -> None:
    """Re-estimate `signs` and the current `edges` (see `_run_gibbs`) in place. If `marginal`, only the edges change."""
    n_regions, first = len(signs), edges[0, 0]
    member, rows, m = np.zeros(n_regions, np.int64), np.zeros(n_regions, np.int64), 0
    for j in range(n_regions):
        member[j] = signs[j] != 0
    if not marginal:
        _add_candidates(background, signs, edges[0, 2], edges[1, 2], np.zeros(edges[1, 2] - edges[0, 2] + n_regions))
    for j in range(n_regions):
        if signs[j]:
            rows[m], member[m], m = j, member[j], m + 1
    block, sums = build_block(background, rows[:m], signs, (first, edges[1, 1] + 1), marginal, strength, phi)
    totals = np.zeros((SCRATCH + 1, max(m, 2 * MAX_SHIFT + 1)))
    _run_gibbs(block, sums, np.zeros(sums.terms.shape), member[:m], edges, 0 if marginal else n_regions, totals)
    if not marginal:
        for i in range(m):
            totals[MEMBERS, i] /= SWEEPS
        threshold = find_likeliest_threshold(totals[MEMBERS, :m])
        for i in range(m):
            signs[rows[i]] *= totals[MEMBERS, i] >= threshold
    for side in range(2):
        edges[side, 2], cumulative = edges[side, 0], totals[STARTS + side, 0]
        while cumulative < SWEEPS * QUANTILES[side] and edges[side, 2] < edges[side, 1]:
            edges[side, 2] += 1
            cumulative += totals[STARTS + side, edges[side, 2] - edges[side, 0]]
