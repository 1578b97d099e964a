"""Local search from a seed: alternate between optimising the window and strength, and the members."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.evaluation.background import Background
from boldtile.engine.evaluation.likelihood import (
    CURRENT,
    INFLATION,
    MEMBER_BONUS,
    SIGNED,
    SIGNED_JOINT,
    STRENGTH_TERMS,
    STRENGTHS,
    TRIAL,
    Group,
    accept_change,
    clear_group,
    compute_length_cost,
    compute_member_cost,
    create_group,
    crop_group,
    fill_evidence,
    get_min_strength_index,
    try_change,
)
from boldtile.engine.evaluation.simd import (
    LANES,
    broadcast,
    get_padded_length,
    leaf_kernel,
    load,
    load_partial,
    multiply_columns,
    store,
    sum_lanes,
)

MAX_ROUNDS = 12
DUPLICATE_OVERLAP = 0.75
"""A seed is abandoned once this fraction of its members belongs to a concurrent episode with a higher score."""
START, STOP, STRENGTH = range(3)
BUCKET_VOLUMES = 16
"""The resolution of the index of episodes by start volume."""


class Episodes(NamedTuple):
    signs: NDArray[np.int8]
    """Episodes x regions: +1 or -1 for a member, else 0."""
    states: NDArray[np.int64]
    """Episodes x (start, stop, index into `STRENGTHS`)."""
    scores: NDArray[np.float64]

    def take(self, indices: NDArray | slice) -> Episodes:
        return Episodes(self.signs[indices], self.states[indices], self.scores[indices])


class Rules(NamedTuple):
    marginal: bool
    """Whether to use the marginal instead of the conditional likelihood."""
    min_rows: int
    min_length: int
    max_length: int
    limits: NDArray[np.int64]
    """For each volume, the start and stop of its contiguous segment."""
    values: NDArray[np.float32]
    residuals: NDArray[np.float32]
    """The background's `values` and `residuals` from `transpose_rows`, in which a window is contiguous."""
    strict: bool = True
    """Whether the minimum strength increases with episode size (see `get_min_strength_index`)."""


@leaf_kernel
def find_best_interval(gains: NDArray, min_length: int, max_length: int) -> tuple[float, int, int]:
    """Return the largest sum of at least `min_length` consecutive `gains`, with its start and stop.

    An interval longer than `max_length` is replaced by its best subinterval of that length.
    """
    best, best_start, best_stop = -1e30, 0, len(gains)
    total, prefix, min_prefix, start = 0.0, 0.0, 0.0, 0
    for stop in range(1, len(gains) + 1):
        total += gains[stop - 1]
        if stop > min_length:
            prefix += gains[stop - min_length - 1]
            if prefix <= min_prefix:
                min_prefix, start = prefix, stop - min_length
        if stop >= min_length and total - min_prefix > best:
            best, best_start, best_stop = total - min_prefix, start, stop
    if best_stop - best_start > max_length:
        first, last, best, total = best_start, best_stop, -1e30, 0.0
        for t in range(first, last):
            total += gains[t] - (gains[t - max_length] if t - max_length >= first else 0)
            if t + 1 - max_length >= first and total > best:
                best, best_start, best_stop = total, t + 1 - max_length, t + 1
    return best, best_start, best_stop


@leaf_kernel
def _reset_group(background: Background, group: Group, marginal: bool, signs: NDArray, start: int, stop: int) -> int:
    """Reset `group` to the members in `signs` over volumes `start:stop`; return the member count."""
    clear_group(group, background.volume_weights[start:stop])
    size = 0
    for j in range(len(signs)):
        if signs[j]:
            x, y, sign = background.values[j, start:stop], background.residuals[j, start:stop], np.int64(signs[j])
            try_change(background, group, marginal, j, x, y, sign, np.int64(1))
            accept_change(background, group, marginal, j, x, sign, np.int64(1))
            size += 1
    return size


@leaf_kernel
def _fit_window(background: Background, group: Group, rules: Rules, signs: NDArray, state: NDArray) -> float:
    """Move `state` and `group` to the best nearby window and strength; return the evidence there."""
    margin = max(12, (state[STOP] - state[START]) // 2)
    first = max(rules.limits[state[START], 0], state[START] - margin)
    n = min(rules.limits[state[START], 1], state[STOP] + margin) - first
    size = _reset_group(background, group, rules.marginal, signs, first, first + n)
    n_cells = size * (state[STOP] - state[START]) * background.volume_weights[state[START]]
    min_level = get_min_strength_index(float(n_cells * rules.strict))
    best, centre = -1e30, max(min_level, state[STRENGTH])
    for direction in (1, -1):
        level = centre if direction == 1 else centre - 1
        while min_level <= level < len(STRENGTHS):
            fill_evidence(group, np.int64(CURRENT), n, size, level)
            evidence, start, stop = find_best_interval(group.evidence[:n], min(rules.min_length, n), rules.max_length)
            if evidence <= best:
                break
            best, state[START], state[STOP], state[STRENGTH] = evidence, first + start, first + stop, level
            level += direction
    crop_group(group, state[START] - first, state[STOP] - state[START])
    return best


@leaf_kernel
def _propose_signs(
    background: Background, group: Group, rules: Rules, state: NDArray, size: int, moves: NDArray
) -> None:
    """Write each region's candidate sign to `moves`: 0 unless it correlates enough with the shared signal.

    `moves` is padded for vector access.
    """
    start, n, inflation = state[START], state[STOP] - state[START], STRENGTH_TERMS[state[STRENGTH], INFLATION]
    signal, powers = group.innovation, broadcast(0)
    for t in range(0, n, LANES):
        shared = load(group.sums, (CURRENT, SIGNED, t)) + inflation * load(group.sums, (CURRENT, SIGNED_JOINT, t))
        store(signal, t, load(group.weights, t) * shared)
        powers += load(signal, t) * shared
    weights, n_regions = background.weights, len(background.weights)
    threshold = np.float32(max(1.0, 2 * math.log(n_regions / size) - 2.5) * (sum_lanes(powers) + 1e-12))
    for j in range(0, n_regions, LANES):
        products = multiply_columns(signal[:n], rules.values[start:], j)
        if not rules.marginal:
            products *= inflation * load_partial(weights, j, n_regions - j)
            products += multiply_columns(signal[:n], rules.residuals[start:], j)
        store(moves, j, products)
    variance = np.float32((1 + inflation) ** 2)
    for j in range(n_regions):
        limit = threshold if rules.marginal else threshold * variance * weights[j]
        moves[j] = np.sign(moves[j]) if moves[j] * moves[j] > limit else 0


@leaf_kernel
def _fit_members(
    background: Background, group: Group, rules: Rules, signs: NDArray, state: NDArray, evidence: float, moves: NDArray
) -> tuple[float, int]:
    """Add or remove each region if that increases the score; return the score and the number of changes."""
    start, stop, size, n_negative = state[START], state[STOP], 0, 0
    for sign in signs:
        size, n_negative = size + (sign != 0), n_negative + (sign < 0)
    score, n_changes = evidence + MEMBER_BONUS * size - compute_member_cost(len(signs), size, n_negative), 0
    _propose_signs(background, group, rules, state, size, moves)
    for j in range(len(signs)):
        if size <= rules.min_rows if signs[j] else not moves[j]:
            continue
        sign, delta = (np.int64(signs[j]), -1) if signs[j] else (np.int64(moves[j]), 1)
        x, y = background.values[j, start:stop], background.residuals[j, start:stop]
        try_change(background, group, rules.marginal, j, x, y, sign, delta)
        new_evidence = fill_evidence(group, np.int64(TRIAL), len(x), size + delta, state[STRENGTH])
        if delta > 0 and new_evidence <= evidence and 2 * size < len(signs):
            continue
        new_score = float(new_evidence) + MEMBER_BONUS * (size + delta)
        new_score -= compute_member_cost(len(signs), size + delta, n_negative + delta * (sign < 0))
        if new_score > score + 1e-3:
            accept_change(background, group, rules.marginal, j, x, sign, delta)
            signs[j] += delta * sign
            size, n_negative, n_changes = size + delta, n_negative + delta * int(sign < 0), n_changes + 1
            score, evidence = new_score, float(new_evidence)
    return score - compute_length_cost(float(group.weights[: stop - start].sum())), n_changes


@leaf_kernel
def _is_duplicate(episodes: Episodes, k: int, heads: NDArray, links: NDArray, max_length: int) -> bool:
    """Return whether episode `k` lies mostly within one indexed episode with a higher score.

    `heads` has the first episode of each bucket of start volumes and `links` each episode's successor, or -1.
    No indexed episode is longer than `max_length`.
    """
    signs, states = episodes.signs, episodes.states
    middle = (states[k, START] + states[k, STOP]) // 2
    for bucket in range(max(middle - max_length, 0) // BUCKET_VOLUMES, middle // BUCKET_VOLUMES + 1):
        other = heads[bucket]
        while other >= 0:
            shared = min(states[k, STOP], states[other, STOP]) - max(states[k, START], states[other, START])
            if episodes.scores[other] > episodes.scores[k] and 2 * shared > states[k, STOP] - states[k, START]:
                size, common = 0, 0
                for j in range(signs.shape[1]):
                    size += signs[k, j] != 0
                    common += (signs[k, j] != 0) & (signs[other, j] != 0)
                if common > DUPLICATE_OVERLAP * size:
                    return True
            other = links[other]
    return False


@kernel
def run_local_search(background: Background, episodes: Episodes, rules: Rules, budget: int) -> None:
    """Optimise `episodes` in place, in order, for at most `budget` rounds in total. Abandoned ones score -inf."""
    group, moves = create_group(background), np.empty(get_padded_length(len(background.values)), np.float32)
    heads, links = np.full(len(rules.limits) // BUCKET_VOLUMES + 1, -1), np.full(len(episodes.scores), -1)
    max_length = int(np.int64(0))  # not a literal, for which numba would compile a specialisation
    for k in range(len(episodes.scores)):
        signs, state = episodes.signs[k], episodes.states[k]
        episodes.scores[k] = -np.inf
        for _ in range(MAX_ROUNDS if budget > 0 else 0):
            if _is_duplicate(episodes, k, heads, links, max_length):
                episodes.scores[k] = -np.inf
                break
            budget -= 1
            previous, evidence = episodes.scores[k], _fit_window(background, group, rules, signs, state)
            episodes.scores[k], n_changes = _fit_members(background, group, rules, signs, state, evidence, moves)
            if not n_changes and episodes.scores[k] < previous + 1:
                break
        if episodes.scores[k] > 0:
            bucket, max_length = state[START] // BUCKET_VOLUMES, max(max_length, state[STOP] - state[START])
            links[k], heads[bucket] = heads[bucket], k
