"""XMotifs: regions that each have a constant symbol over a set of volumes."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.algorithms.motifs.sampling import BitPlanes, Sampling, build_bit_planes, find_motifs
from boldtile.engine.algorithms.patterns.bitsets import Bits
from boldtile.engine.core.bits import unpack_bits
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.discretisation import MAX_SYMBOLS, discretise, discretise_width

DRAWS_PER_BATCH = 10_000
"""Number of sets drawn between two deadline checks."""
MAX_BITS = 400_000_000
"""Memory limit: every motif holds a flag for each region and each volume."""


class XMotifsParameters(SearchParameters):
    min_rows: int = make_field(3, "Fewest regions", "Smaller biclusters are dropped.", low=1, high=100_000, study=2)
    discretisation: Literal["levels", "variation", "width", "none"] = make_field(
        "levels",
        "Symbols from",
        "levels: how high each region's signal is. variation: whether it rises or falls. "
        "width: equal bins over the whole scan. none: the values as they are.",
        study="width",
    )
    symbols: int = make_field(3, "Symbols", "Fewer give larger, looser biclusters.", low=2, high=MAX_SYMBOLS, study=5)
    set_size: int = make_field(
        5, "Volumes a try", "Regions must keep a seed volume's symbol on this many others.", low=1, high=50
    )
    window: int | None = make_field(
        6, "Reach (volumes)", "How far those lie from the seed. Auto: anywhere.", low=1, high=100_000, study=None
    )
    min_share: float = make_field(
        0.0, "Least share of volumes", "A motif must cover this much of the scan.", low=0, high=1, study=0.05
    )
    repeats: int = make_field(
        5, "Repeats", "Searches whose motifs are pooled. In one, no region is used twice.", low=1, high=1000, study=30
    )
    seeds: int = make_field(30, "Seed volumes", "Drawn for each motif.", low=1, high=1000, study=10, advanced=True)
    sets: int = make_field(10, "Tries a seed", "Sets of volumes drawn for each.", low=1, high=1000, advanced=True)
    motifs: int = make_field(
        10_000, "Most motifs a repeat", "A repeat stops here.", low=1, high=100_000, study=100, advanced=True
    )


def _compute_symbols(search: Search, settings: XMotifsParameters) -> tuple[NDArray, int, NDArray | None]:
    """Return the symbols, the alphabet size and, for steps, the volume that each step starts at."""
    if settings.discretisation == "width":
        return discretise_width(search.values, settings.symbols), settings.symbols, None
    symbols, n_symbols = discretise(search.values, settings.discretisation, settings.symbols)
    if settings.discretisation != "variation":
        return symbols, n_symbols, None
    step_starts = np.flatnonzero(np.diff(search.segments) == 0)
    return symbols[:, step_starts], n_symbols, step_starts


def _run_repeat(
    search: Search, planes: BitPlanes, rules: Sampling, remaining: int, rng: np.random.Generator
) -> Iterator[Bits]:
    """Yield the motifs of one repeat, in batches of motifs x (row words, then column words)."""
    unused = planes.all_rows.copy()
    while remaining:
        batch_size = min(remaining, max(1, DRAWS_PER_BATCH // (rules.seeds * rules.sets)))
        rows, columns = (np.empty((batch_size, len(words)), np.uint64) for words in (unused, planes.all_columns))
        count = find_motifs(planes, rules, rng, unused, rows, columns)
        yield np.hstack([rows[:count], columns[:count]])
        if count < batch_size or search.is_timed_out():
            return
        remaining -= count
    if np.bitwise_count(unused).sum() >= rules.min_rows:
        search.mark_incomplete("a repeat reached its number of motifs (motifs)")


def _merge_repeats(search: Search, planes: BitPlanes, rules: Sampling, settings: XMotifsParameters) -> Bits:
    """Return the unique motifs of all repeats."""
    rng = np.random.default_rng(search.seed)
    seen: dict[bytes, None] = {}
    for repeat in range(settings.repeats):
        if repeat and search.is_timed_out():
            break
        if len(seen) * sum(planes.symbols.shape) > MAX_BITS:
            search.mark_incomplete("its results filled the memory set aside for them; use fewer repeats")
            break
        for batch in _run_repeat(search, planes, rules, settings.motifs, rng):
            seen |= dict.fromkeys(batch.view(f"V{8 * batch.shape[1]}").ravel().tolist())
    return np.frombuffer(b"".join(seen), np.uint64).reshape(len(seen), len(planes.all_rows) + len(planes.all_columns))


def _find_biclusters(search: Search, settings: XMotifsParameters) -> Biclusters:
    symbols, n_symbols, step_starts = _compute_symbols(search, settings)
    n, m = symbols.shape
    if m < 2:
        return Biclusters.from_lists()
    set_size = min(settings.set_size, m - 1)
    window, min_rows = max(set_size, settings.window or m), max(2, settings.min_rows)
    min_columns = max(settings.min_columns - (step_starts is not None), math.ceil(settings.min_share * m - 1e-9))
    rules = Sampling(settings.seeds, settings.sets, set_size, window, min_rows, min_columns)
    planes = build_bit_planes(symbols, n_symbols)
    row_words, column_words = np.hsplit(_merge_repeats(search, planes, rules, settings), [len(planes.all_rows)])
    areas = np.bitwise_count(row_words).sum(axis=1, dtype=int) * np.bitwise_count(column_words).sum(axis=1, dtype=int)
    order = np.argsort(-areas, kind="stable")
    rows, columns = unpack_bits(row_words[order], n), unpack_bits(column_words[order], m)
    if step_starts is not None:
        step_mask, columns = columns, np.zeros((len(rows), len(search.volumes)), bool)
        columns[:, step_starts] = step_mask
        columns[:, step_starts + 1] |= step_mask
    return Biclusters.from_masks(rows, columns)


def _describe(settings: XMotifsParameters) -> str:
    symbols = {
        "levels": f"{settings.symbols} Gaussian levels of each region",
        "variation": f"{settings.symbols} symbols for the change between volumes",
        "width": f"{settings.symbols} bins of equal width",
        "none": "the values taken as symbols",
    }[settings.discretisation]
    window = f" within {max(settings.window, settings.set_size)} of the seed" if settings.window else ""
    share = f", and had to cover {100 * settings.min_share:g}% of the scan" if settings.min_share else ""
    return (
        f"Biclusters were found with XMotifs on {symbols}. Each was the best from {settings.seeds} seed volumes with "
        f"{settings.sets} sets of {settings.set_size} volumes{window}{share}. Searches pooled: {settings.repeats}."
    )


ALGORITHM = Algorithm(
    title="XMotifs",
    help="Regions that each hold one level, high, middle or low, over the same volumes.",
    parameters=XMotifsParameters,
    search=_find_biclusters,
    describe=_describe,
    references=(
        "Murali TM, Kasif S (2003). Extracting conserved gene expression motifs from gene expression data. "
        "Pacific Symposium on Biocomputing 8:77-88.",
    ),
    empty_hint="Lower symbols, set_size or min_share.",
    departures=(
        "Repeats use different random numbers, and a motif that several find is listed once. One run of R biclust "
        "is repeats=1.",
        "The default draws each set near its seed volume, because brain states last several volumes, and cuts each "
        "region at its own levels.",
        "A scan with no more volumes than set_size uses all of them.",
        "The default asks for three regions, and for no share of the volumes, which a long scan could not meet.",
        "Motifs are ranked by area.",
    ),
)
