"""Seeds for the local search: small groups of regions that are correlated within a short window."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.evaluation.background import Background
from boldtile.engine.evaluation.normalisation import normalise_rows
from boldtile.engine.evaluation.simd import (
    LANES,
    broadcast,
    count_greater,
    get_padded_length,
    inline_kernel,
    leaf_kernel,
    load,
    load_scalar,
    maximum,
    multiply_columns,
    store,
    sum_lanes,
    transpose_rows,
)

WINDOW_LENGTHS = {False: (18, 28), True: (24, 45, 80)}
"""Window lengths in independent volumes, keyed by `marginal`. The local search then adjusts them."""
OVERLAP = {False: 3, True: 2}
HUBS_PER_WINDOW = 5
MAX_SEED_SIZE, MARGINAL_SEED_SIZE = 24, 10
MAX_ANCHORS = 512
"""The maximum number of regions that one window searches for hubs. Successive windows cycle through the subsets."""
LARGE_SCAN_SUBSETS = 6
"""The minimum number of subsets in a large scan. Any member of an episode can be its hub, so few are missed."""
BATCH_PRODUCTS = 2_000_000_000
"""The number of products between checks of the time limit."""
NEGATIVE_WEIGHT = np.float32(0.78)
"""The weight of a negative correlation: most members have the same sign."""
Z_HUB, Z_MIN, Z_MEMBER, Z_FULL = 1.1, 1.4, 2.1, 2.8
"""Correlation thresholds in standard errors: for a hub, a non-zero weight, membership, and the full weight."""


class Seeds(NamedTuple):
    windows: NDArray[np.int64]
    """Seeds x (start, stop)."""
    members: NDArray[np.int32]
    """Seeds x `MAX_SEED_SIZE`: 1 + the row index, negated for a negative member; padded with 0."""
    scores: NDArray[np.float64]


class Window(NamedTuple):
    """The buffers for one window. The region axes are padded for vector access."""

    cells: NDArray[np.float32]
    """Volumes x regions; unless marginal, with unit columns."""
    powers: NDArray[np.float32]
    """Each region's sum of squares before normalisation."""
    course: NDArray[np.float32]
    correlations: NDArray[np.float32]
    """Of each region with `course`; if marginal, the similarities to the hub."""
    candidates: NDArray[np.int32]
    order: NDArray[np.int32]
    strengths: NDArray[np.float32]
    """`candidates`, `order` and `strengths` are the workspace of `_select_strongest`."""


@kernel
def create_window(length: int, width: int) -> Window:
    rows, cells = np.zeros((3, width + LANES), np.float32), np.zeros((length, width), np.float32)
    indices = np.zeros((2, width), np.int32)
    return Window(cells, rows[0], np.zeros(length, np.float32), rows[1], indices[0], indices[1], rows[2])


@leaf_kernel
def _select_strongest(window: Window, n_regions: int, floor: float, members: NDArray, strengths: NDArray) -> int:
    """Write the regions with the largest correlations above `floor` to `members`, in order; return their count."""
    count, limit = np.uint64(0), np.float32(floor)
    for j in range(0, n_regions, LANES):
        correlations = load(window.correlations, j)
        store(window.strengths, j, maximum(correlations, -NEGATIVE_WEIGHT * correlations))
    for j in range(n_regions):  # without branches, which the processor could not predict
        strength = window.strengths[j]
        window.candidates[count], window.strengths[count] = j, strength
        count += np.uint64(strength > limit)
    n_candidates = int(np.int64(count))
    store(window.strengths, n_candidates, broadcast(0))
    size, order = min(n_candidates, len(members)), window.order
    order[:n_candidates] = -1
    for i in range(n_candidates):
        strength, rank = window.strengths[i], 0
        if strength >= limit:
            for other in range(0, n_candidates, LANES):
                rank += count_greater(load(window.strengths, other), strength)
            if n_candidates > 8 * LANES and rank >= size:  # avoids quadratic time if most regions are candidates
                limit = strength
                continue
            while order[np.uint64(rank)] >= 0:  # ties
                rank += 1
            order[np.uint64(rank)] = i
    for rank in range(size):
        j = window.candidates[order[rank]]
        members[rank] = (j + 1) * (2 * (window.correlations[j] > 0) - 1)
        strengths[rank] = window.strengths[order[rank]]
    members[size:] = 0
    return size


@leaf_kernel
def _correlate(window: Window, n_regions: int, members: NDArray, weights: NDArray) -> np.float32:
    """Correlate each region with the weighted sum of the members other than itself, and return that sum's power."""
    course, correlations, power = window.course, window.correlations, np.float32(0)
    course[:] = 0
    for i in range(len(members)):
        column, weight = np.uint64(abs(members[i]) - 1), weights[i]
        for t in range(len(course)):
            course[t] += weight * window.cells[t, column]
    for total in course:
        power += total * total
    norm = math.sqrt(power + np.float32(1e-6))
    for j in range(0, n_regions, LANES):
        store(correlations, j, multiply_columns(course, window.cells, j) * (1 / norm))
    for i in range(len(members)):
        j, weight = abs(members[i]) - 1, weights[i]
        product = correlations[j] * norm
        power_without = max(power - (weight + weight) * product + weight * weight, np.float32(1e-6))
        correlations[j] = (product - weight) / math.sqrt(power_without)
    return power


@leaf_kernel
def _fit_seed(window: Window, n_regions: int, samples: float, group: NDArray, weights: NDArray) -> float:
    """Iterate from one region's correlations to a `group`, downweighting weak members; return a rough score."""
    error, size, power = min(1 / math.sqrt(samples), 0.3), 0, 0.0
    for iteration in range(4):
        is_last = iteration == 3
        size = _select_strongest(window, n_regions, (Z_MEMBER if is_last else Z_MIN) * error, group, weights)
        if is_last and size < 2:
            return -np.inf
        for i in range(size):
            weight = 1.0 if is_last else min((weights[i] / error - Z_MIN) / (Z_FULL - Z_MIN), 1.0)
            weights[i] = weight if group[i] > 0 else -weight
        power = float(_correlate(window, n_regions, group[:size], weights))
    mean = min(max((power / size - 1) / (size - 1), 0.0), 0.99)
    evidence = -0.5 * samples * ((size - 1) * math.log(1 - mean) + math.log(1 + (size - 1) * mean))
    return evidence - size * (0.4 + math.log(n_regions / size))


class Anchors(NamedTuple):
    """The regions `first:stop` that may be hubs, both multiples of `LANES`, and the measure of their links."""

    first: int
    stop: int
    n_regions: int
    marginal: bool
    scales: NDArray[np.float32]
    """If `marginal`, anchors x regions: 1 / the baseline squared distance per volume."""


@leaf_kernel
def _fill_window(window: Window, series: NDArray, n_regions: int, marginal: bool) -> None:
    """Copy `series` (volumes x regions) to `window`, followed by zeros if it is shorter."""
    for j in range(0, n_regions, LANES):
        power = broadcast(1e-12)
        for t in range(len(series)):
            power += load(series, (t, j)) * load(series, (t, j))
        store(window.powers, j, power)
    for j in range(n_regions):
        window.strengths[j] = 1 if marginal else np.float32(1) / math.sqrt(window.powers[j])
    window.powers[n_regions:] = 1e20  # the padding is distant from every region
    for t in range(len(window.cells)):
        for j in range(0, n_regions, LANES):
            cells = load(series, (t, j)) * load(window.strengths, j) if t < len(series) else broadcast(0)
            store(window.cells, (t, j), cells)


@inline_kernel
def _compute_similarities(window: Window, anchors: Anchors, anchor: int, j: int, products: Any) -> Any:
    """Return 1 minus the squared distances of `anchor` to the regions from `j`, relative to the baseline."""
    distances = load_scalar(window.powers, anchor) + load(window.powers, j) - products - products
    scales = load(anchors.scales, (anchor - anchors.first, j)) * (1 / len(window.cells))
    return maximum(1 - distances * scales, 0)


@inline_kernel
def _add_links(
    window: Window, anchors: Anchors, threshold: np.float32, anchor: int, j: int, products: Any, totals: NDArray
) -> Any:
    """Return the contribution of each region from `j` to the hub score of `anchor`, and add it to `totals`."""
    if anchors.marginal:
        excess = _compute_similarities(window, anchors, anchor, j, products)
        excess *= excess
    else:
        excess = maximum(maximum(products, -NEGATIVE_WEIGHT * products) - threshold, 0)
    links = excess * excess
    store(totals, (anchor - anchors.first, 0), load(totals, (anchor - anchors.first, 0)) + links)
    return links


@leaf_kernel
def _score_anchors(window: Window, anchors: Anchors, threshold: np.float32, totals: NDArray, scores: NDArray) -> None:
    """Sum each anchor's links to all regions into `scores`. `totals` is a workspace of anchors x `LANES`.

    The Gram matrix is never stored, and of two mirrored blocks only one is computed.
    """
    cells, first = window.cells, anchors.first
    for i in range(len(totals)):
        store(totals, (i, 0), broadcast(0))
    for j in range(0, anchors.n_regions, LANES):
        is_anchor, mirrored = first <= j < anchors.stop, broadcast(0)
        for i in range(j if is_anchor else first, min(anchors.stop, anchors.n_regions), 4):
            a = b = c = d = broadcast(0)
            for t in range(len(cells)):
                row = load(cells, (t, j))
                a += load_scalar(cells, (t, i)) * row
                b += load_scalar(cells, (t, i + 1)) * row
                c += load_scalar(cells, (t, i + 2)) * row
                d += load_scalar(cells, (t, i + 3)) * row
            links = _add_links(window, anchors, threshold, i, j, a, totals)
            links += _add_links(window, anchors, threshold, i + 1, j, b, totals)
            links += _add_links(window, anchors, threshold, i + 2, j, c, totals)
            links += _add_links(window, anchors, threshold, i + 3, j, d, totals)
            if i >= j + LANES:
                mirrored += links
        if is_anchor:
            store(scores, j - first, mirrored)
    for i in range(len(totals)):
        scores[i] += sum_lanes(load(totals, (i, 0)))


@kernel(fastmath=True)
def _grow_seeds(series: NDArray, anchors: Anchors, length: int, samples: float, indices: NDArray, seeds: Seeds) -> None:
    """Grow a group from each hub of some windows, and score it roughly. `indices` has each window's first seed.

    Hubs are the anchors with the largest correlations or, if marginal, the smallest distances to other regions.
    """
    n_regions, n_anchors = anchors.n_regions, anchors.stop - anchors.first
    window, threshold = create_window(length, series.shape[1]), np.float32(min(Z_HUB / math.sqrt(samples), 0.5))
    totals, hub_scores = np.empty((n_anchors, LANES), np.float32), np.empty(n_anchors, np.float32)
    weights = np.empty(MAX_SEED_SIZE, np.float32)
    for index in indices:
        _fill_window(window, series[seeds.windows[index, 0] : seeds.windows[index, 1]], n_regions, anchors.marginal)
        _score_anchors(window, anchors, threshold, totals, hub_scores)
        for k in range(index, index + HUBS_PER_WINDOW):
            best, best_score = 0, np.float32(0)
            for i in range(n_anchors):
                if hub_scores[i] > best_score:
                    best, best_score = i, hub_scores[i]
            if best_score <= 0:
                break
            hub = anchors.first + best
            for t in range(length):
                window.course[t] = window.cells[t, hub]
            for j in range(0, n_regions, LANES):
                products = multiply_columns(window.course, window.cells, j)
                if anchors.marginal:
                    products = _compute_similarities(window, anchors, hub, j, products)
                store(window.correlations, j, products)
            if anchors.marginal:
                size = _select_strongest(window, n_regions, 0.25, seeds.members[k, :MARGINAL_SEED_SIZE], weights)
                if size >= 2:
                    seeds.scores[k] = weights[1:size].sum()
                limit = weights[max(size - 1, 0)]
            else:
                seeds.scores[k] = _fit_seed(window, n_regions, samples, seeds.members[k], weights)
                limit = np.float32(2.1) * threshold
            hub_scores[best], correlations = 0, window.correlations[anchors.first :]
            for i in range(n_anchors):
                hub_scores[i] *= abs(correlations[i]) < limit


def _make_windows(segments: NDArray[np.int64], length: int, overlap: int, keep_short: bool) -> NDArray[np.int64]:
    """Cover each segment `overlap` times. A segment under `length` gets one window if `keep_short`, else none."""
    starts, stops = (segments if keep_short else segments[segments[:, 1] - segments[:, 0] >= length]).T
    slack = np.maximum(stops - starts - length, 0)
    n_steps = -(-slack * overlap // length)
    segment = np.arange(len(starts)).repeat(n_steps + 1)
    step = np.arange(len(segment)) - np.searchsorted(segment, segment)
    offsets = np.where(step == n_steps[segment], slack[segment], step * (slack / np.maximum(n_steps, 1))[segment])
    window_starts = starts[segment] + offsets.astype(np.int64)
    return np.column_stack([window_starts, np.minimum(window_starts + length, stops[segment])])


def is_large_scan(n_regions: int, n_volumes: int) -> bool:
    """Return whether to search with less redundancy: above 341 regions at 1,200 volumes or more, or 483 at 600."""
    return n_regions**2 * min(n_volumes, 1200) > 140_000_000


def _create_anchors(loadings: NDArray[np.float32], subset: int, n_subsets: int, marginal: bool) -> Anchors:
    n_regions, n_blocks = len(loadings), -(-len(loadings) // LANES)
    first, stop = (LANES * (n_blocks * index // n_subsets) for index in (subset, subset + 1))
    scales = np.ones(((stop - first) * marginal, get_padded_length(n_regions)), np.float32)
    if marginal:
        distances = 2 - 2 * loadings[first:stop] @ loadings.T
        scales[: len(distances), :n_regions] = 1 / np.maximum(distances, np.float32(0.05))
    return Anchors(first, stop, n_regions, marginal, scales)


def find_seeds(
    background: Background, segments: NDArray[np.int64], marginal: bool, is_timed_out: Callable[[], bool]
) -> Seeds:
    """Find seeds inside `segments` (n x 2 volumes), in descending order of score.

    Conditional seeds have correlated residuals; `marginal` seeds have smaller distances than the background predicts.
    """
    values, weight = background.values, float(background.volume_weights.max())
    n_regions, n_volumes = values.shape
    n_subsets = max(-(-n_regions // MAX_ANCHORS), LARGE_SCAN_SUBSETS if is_large_scan(n_regions, n_volumes) else 1)
    rows = np.argsort(np.arange(n_regions) % n_subsets, kind="stable")  # each subset is spread over the atlas
    if not marginal:
        values = normalise_rows(background.residuals, 1) + normalise_rows(values, 1)
    series, loadings, shortest = transpose_rows(values, rows), background.loadings[rows], WINDOW_LENGTHS[marginal][0]

    parts = []
    for samples in WINDOW_LENGTHS[marginal]:
        if samples <= max(shortest, n_volumes // 4):
            length = max(2, min(round(samples / math.sqrt(weight)), n_volumes // 2))
            windows = _make_windows(segments, length, OVERLAP[marginal], samples == shortest).repeat(HUBS_PER_WINDOW, 0)
            members = np.zeros((len(windows), MAX_SEED_SIZE), np.int32)
            parts.append((samples, length, Seeds(windows, members, np.full(len(windows), -np.inf))))
    for subset in range(n_subsets):
        anchors = _create_anchors(loadings, subset, n_subsets, marginal)
        for _, length, seeds in parts:
            indices = np.arange(subset * HUBS_PER_WINDOW, len(seeds.scores), n_subsets * HUBS_PER_WINDOW)
            batch_size = max(1, BATCH_PRODUCTS // (length * n_regions * (anchors.stop - anchors.first)))
            for first in range(0, len(indices), batch_size):
                if not is_timed_out():
                    _grow_seeds(series, anchors, length, length * weight, indices[first : first + batch_size], seeds)
    for samples, _, (_, _, scores) in parts:
        if marginal and (scores > 0).any():  # makes lengths comparable
            scores[:] = (scores - scores[scores > 0].mean()) * math.sqrt(samples)

    windows, members, scores = map(np.concatenate, zip(*(seeds for *_, seeds in parts), strict=True))
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
    members = members[order]
    if n_subsets > 1:
        members = np.sign(members) * np.r_[0, rows + 1].astype(np.int32)[np.abs(members)]
    return Seeds(windows[order], members, scores[order])
