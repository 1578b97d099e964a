"""Batched enumeration of contiguous patterns within the resource limits, and their ranking by p-value."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contiguous import markov
from boldtile.engine.algorithms.contiguous.exact import find_exact_patterns
from boldtile.engine.algorithms.contiguous.layout import RowVariants, SymbolLayout
from boldtile.engine.algorithms.contiguous.tolerant import find_tolerant_patterns
from boldtile.engine.algorithms.contract import MAX_MEMBERS, Search
from boldtile.engine.algorithms.patterns.ranking import compute_log_tails, order_by_score
from boldtile.engine.core.biclusters import Biclusters, compute_offsets
from boldtile.engine.core.jit import kernel
from boldtile.engine.stats.combinatorics import compute_log_factorials

P_VALUE = "log10_p_markov"
BATCH_SIZE = 2**19
"""Maximum number of patterns between two deadline checks."""


@dataclass(frozen=True)
class CCCConstraints:
    """Constraints on a pattern. Lengths are in positions of the `SymbolLayout`."""

    min_rows: int = 2
    min_length: int = 1
    mirrored: bool = False
    max_lag: int = 0
    tolerant: bool = False


@kernel
def _concatenate_ranges(starts: NDArray, offsets: NDArray) -> NDArray:
    """Concatenate the ranges that start at `starts` and have the lengths `np.diff(offsets)`."""
    ranges = np.empty(offsets[-1], np.int32)
    for k in range(len(starts)):
        for j in range(offsets[k + 1] - offsets[k]):
            ranges[offsets[k] + j] = starts[k] + j
    return ranges


def _iterate_batches(
    layout: SymbolLayout, variants: RowVariants, rules: CCCConstraints
) -> Iterator[tuple[Biclusters, bool]]:
    """Yield batches of patterns in order of start position, each with whether more batches follow.

    Rows index `variants`. Columns stay empty until the patterns are ranked: the fields `first` and `length` hold them.
    """
    chain = markov.fit_chain(layout)
    n_positions, n_rows = layout.symbols.shape
    factorials = compute_log_factorials(n_rows - 1)
    start, capacity = 1, min(BATCH_SIZE, variants.symbols.size)
    while start < n_positions:
        nodes, log_probs = np.empty((capacity, 3), np.int32), np.empty(capacity)
        members = np.empty(16 * capacity, np.int32)
        limits = rules.min_rows, rules.min_length, start
        if rules.tolerant:
            stop = min(n_positions, start + 1 + 4_000 // n_rows)
            next_start, count = find_tolerant_patterns(layout.symbols, chain, limits, stop, nodes, members, log_probs)
        else:
            next_start, count = find_exact_patterns(variants, layout.n_symbols, rules.mirrored, limits, nodes, members)
        if next_start == start:
            capacity *= 2
            continue
        start, nodes, log_probs = next_start, nodes[:count], log_probs[:count]
        offsets = compute_offsets(nodes[:, 2])
        if not rules.tolerant:
            strings = variants.symbols, nodes, members[offsets[:-1]]
            log_probs = markov.compute_log_probs(strings, chain, layout.segments, rules.max_lag, rules.mirrored)
        log_p = compute_log_tails(np.diff(offsets) - 1, log_probs, factorials) / math.log(10)
        fields = {P_VALUE: log_p, "first": nodes[:, 0], "length": nodes[:, 1]}
        no_columns = np.zeros(count + 1, np.int64), np.empty(0, np.int32)
        yield Biclusters(offsets, members[: offsets[-1]], *no_columns, fields=fields), start < n_positions


def _select_best(parts: list[Biclusters], search: Search, max_results: int) -> Biclusters:
    """Return the patterns with the lowest p-values that fit `max_results` and the memory limit, in ascending order."""
    patterns = parts[0] if len(parts) == 1 else Biclusters.concatenate(parts)
    order = order_by_score(patterns.fields[P_VALUE])
    capacity = max_results
    if len(patterns.rows) + patterns.fields["length"].sum() > MAX_MEMBERS // 2:
        members = np.cumsum((patterns.n_rows + patterns.fields["length"])[order])
        capacity = min(capacity, int(np.searchsorted(members, MAX_MEMBERS // 2)))
    if len(order) > capacity:
        cap = "max_results" if capacity == max_results else "memory"
        search.mark_incomplete(f"only the biclusters with the lowest p-values are kept ({cap})")
    return patterns.take(order[:capacity])


def rank_patterns(
    search: Search, layout: SymbolLayout, rules: CCCConstraints, max_results: int, on_steps: bool
) -> tuple[Biclusters, int]:
    """Return the maximal patterns by ascending Markov p-value, and their number before truncation.

    With `on_steps`, a pattern covers one more column.
    """
    variants = layout.make_variants(rules.max_lag, rules.mirrored)
    parts: list[Biclusters] = []
    n_tested = 0
    for batch, has_more in _iterate_batches(layout, variants, rules):
        parts.append(batch)
        n_tested += len(batch)
        if not has_more or search.is_timed_out():
            break
        if sum(map(len, parts)) > 2 * max_results or sum(len(part.rows) for part in parts) > 0.75 * MAX_MEMBERS:
            parts = [_select_best(parts, search, max_results)]
    best = _select_best(parts, search, max_results)

    offsets = compute_offsets(best.fields["length"] + on_steps)
    columns = _concatenate_ranges(layout.columns[best.fields["first"]], offsets)
    patterns = replace(best, column_offsets=offsets, columns=columns, fields={P_VALUE: best.fields[P_VALUE]})
    if rules.mirrored:
        signs = variants.signs.astype(np.int8)[best.rows]
        patterns = replace(patterns, signs=signs * np.repeat(signs[best.row_offsets[:-1]], best.n_rows))
    if rules.max_lag:
        patterns = replace(patterns, lags=variants.lags[best.rows])
    if rules.mirrored or rules.max_lag:
        patterns = replace(patterns, rows=variants.rows[best.rows])
    return patterns, n_tested
