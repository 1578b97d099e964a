"""BicPAM: biclusters as closed patterns of symbols that match up to a shift, a factor, a sign or their order."""

from dataclasses import replace
from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.algorithms.patterns.bitsets import Patterns
from boldtile.engine.algorithms.patterns.ranking import order_by_score
from boldtile.engine.algorithms.patterns.rounds import MiningPlan, run_rounds
from boldtile.engine.core.jit import kernel
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.discretisation import MAX_SYMBOLS, discretise, infer_alphabet
from boldtile.engine.preprocessing.scaling import compute_z_scores

P_VALUE = "log10_p_bsig"


class BicPAMParameters(SearchParameters):
    min_rows: int = make_field(2, "Fewest regions", "Smaller biclusters are dropped.", low=2, high=100_000)
    min_columns: int = make_field(2, "Fewest volumes", "Shorter biclusters are dropped.", low=2, high=100_000)
    coherence: Literal["constant", "additive", "multiplicative", "symmetric", "order-preserving"] = make_field(
        "constant",
        "Pattern",
        "The same symbols; or the same up to a shift, a factor or a sign; or only the same order of values.",
        study="additive",
    )
    orientation: Literal["regions", "volumes"] = make_field(
        "regions",
        "Shared by",
        "regions: they share a time course. volumes: they share a map. Each of these is standardised on its own.",
        study="volumes",
    )
    discretisation: Literal["levels", "variation", "none"] = make_field(
        "levels",
        "Symbols from",
        "levels: how high the signal is. variation: whether it rises or falls. none: the values as they are.",
    )
    symbols: int | None = make_field(
        None, "Symbols", "Fewer give larger, looser biclusters. Auto is 3.", low=2, high=MAX_SYMBOLS, study=5
    )
    mining: Literal["greedy", "falling-support"] = make_field(
        "greedy",
        "Mining",
        "greedy grows patterns of every length. falling-support lists the most frequent, which are short.",
        study="falling-support",
        advanced=True,
    )
    min_patterns: int = make_field(
        1_000,
        "Patterns wanted",
        "The support falls until each pivot has this many. Greedy mining starts this many paths.",
        low=1,
        high=10_000_000,
        advanced=True,
    )
    merge: float = make_field(
        1.0,
        "Merge at",
        "Unite two that share this much of the larger. 1 merges none.",
        low=0.5,
        high=1,
        study=0.7,
        advanced=True,
    )
    filter: float = make_field(
        0.5, "Filter at", "Drop one that shares this much with a better. 1 drops none.", low=0.5, high=1, advanced=True
    )
    rounds: int = make_field(
        2, "Rounds", "Later rounds find what the first one hid.", low=1, high=50, study=5, advanced=True
    )
    mask: float = make_field(
        0.4,
        "Mask at",
        "After a round, cells covered this much as often as the most covered one are masked.",
        low=0.01,
        high=1,
        advanced=True,
    )
    max_work: int = make_field(
        2_000, "Most work", "Millions of steps of mining in a round.", low=1, high=10**7, study=20_000, advanced=True
    )


def _build_matrix(search: Search, parameters: BicPAMParameters) -> tuple[NDArray[np.float64], int]:
    """Return the transactions x attributes matrix (NaN in cells excluded from mining) and the number of symbols."""
    transposed, method = parameters.orientation == "volumes", parameters.discretisation
    ordered = parameters.coherence == "order-preserving"
    if method == "variation":
        symbols, n_symbols = discretise(search.values, method, parameters.symbols or 3)
        steps = np.diff(compute_z_scores(search.values)) if ordered else symbols
        steps = np.where(np.diff(search.segments) > 0, np.nan, steps)
        matrix = np.column_stack([steps, np.full(len(steps), np.nan)])  # no step starts at the last volume
        return np.ascontiguousarray(matrix.T if transposed else matrix), n_symbols
    values = np.ascontiguousarray(search.values.T if transposed else search.values)
    if ordered:
        return values, 0
    symbols, n_symbols = discretise(values, method, parameters.symbols or 3)
    return symbols.astype(float), n_symbols


def _expand_steps(patterns: Patterns) -> Patterns:
    """Convert patterns on steps to patterns on the first and last volume of each step."""
    volumes = patterns.attributes | patterns.attributes << np.uint64(1)
    volumes[:, 1:] |= patterns.attributes[:, :-1] >> np.uint64(63)
    return replace(patterns, attributes=volumes)


@kernel
def _compute_signs(
    centred: NDArray, row_offsets: NDArray, rows: NDArray, column_offsets: NDArray, columns: NDArray
) -> NDArray:
    """Return -1 for each row whose centred symbols have a negative dot product with its bicluster's first, else 1."""
    signs = np.ones(len(rows), np.int8)
    for k in range(len(row_offsets) - 1):
        for i in range(row_offsets[k], row_offsets[k + 1]):
            dot_product = 0.0
            for j in range(column_offsets[k], column_offsets[k + 1]):
                dot_product += centred[rows[i], columns[j]] * centred[rows[row_offsets[k]], columns[j]]
            if dot_product < 0:
                signs[i] = -1
    return signs


def _find_biclusters(search: Search, parameters: BicPAMParameters) -> Biclusters:
    matrix, n_symbols = _build_matrix(search, parameters)
    transposed, on_steps = parameters.orientation == "volumes", parameters.discretisation == "variation"
    min_shape = parameters.min_rows, max(2, parameters.min_columns - on_steps)
    values = infer_alphabet(search.values) if n_symbols and parameters.discretisation == "none" else range(n_symbols)
    plan = MiningPlan(
        alphabet=[Fraction(str(value)) for value in values],
        min_shape=min_shape[::-1] if transposed else min_shape,
        greedy=parameters.mining == "greedy",
        max_work=parameters.max_work * 10**6,
        **parameters.model_dump(include={"coherence", "min_patterns", "merge", "filter", "rounds", "mask"}),
    )
    patterns, log_p = run_rounds(search, matrix, plan)
    patterns = patterns.transposed if transposed else patterns
    order = order_by_score(log_p)
    biclusters = patterns.to_biclusters(order, search)
    biclusters = replace(biclusters, fields={P_VALUE: np.minimum(log_p[order[: len(biclusters)]], 0)})
    if parameters.coherence == "symmetric" and not transposed:
        members = biclusters.row_offsets, biclusters.rows, biclusters.column_offsets, biclusters.columns
        biclusters = replace(biclusters, signs=_compute_signs(np.nan_to_num(matrix - (n_symbols - 1) / 2), *members))
    if not on_steps:
        return biclusters
    patterns = _expand_steps(patterns[order[: len(biclusters)]])
    unique = patterns.find_unique()  # different steps may cover the same volumes
    on_volumes = patterns.to_biclusters(unique, search)
    biclusters = biclusters.take(unique[: len(on_volumes)])
    return replace(biclusters, column_offsets=on_volumes.column_offsets, columns=on_volumes.columns)


def describe(parameters: BicPAMParameters) -> str:
    symbols = {
        "levels": f"{parameters.symbols or 3} Gaussian levels",
        "variation": f"the changes between volumes in {parameters.symbols or 3} symbols",
        "none": "the values as symbols",
    }[parameters.discretisation]
    mining = f"with the support lowered until {parameters.min_patterns:,} were found"
    if parameters.coherence == "order-preserving":
        symbols = "the changes between volumes" if parameters.discretisation == "variation" else "the values"
    if parameters.mining == "greedy":
        mining = "grown greedily where they were too many to list"
    postprocessing = {
        f", merged at an overlap of {parameters.merge:g}": parameters.merge < 1,
        f", filtered at an overlap of {parameters.filter:g}": parameters.filter < 1,
        f", in {parameters.rounds} rounds with the most covered cells masked in between": parameters.rounds > 1,
    }
    return (
        f"BicPAM mined closed {parameters.coherence} patterns shared by {parameters.orientation} on {symbols}, "
        f"{mining}. They were ranked by binomial significance{''.join(filter(postprocessing.get, postprocessing))}."
    )


ALGORITHM = Algorithm(
    title="BicPAM",
    help="Regions that follow one pattern of levels in some volumes, wherever in the scan those lie.",
    parameters=BicPAMParameters,
    search=_find_biclusters,
    describe=describe,
    references=(
        "Henriques R, Madeira SC (2014). BicPAM: pattern-based biclustering for biomedical data analysis. "
        "Algorithms for Molecular Biology 9:27.",
        "Henriques R, Madeira SC (2018). BSig: evaluating the statistical significance of biclustering solutions. "
        "Data Mining and Knowledge Discovery 32:124-161.",
    ),
    empty_hint="Use fewer symbols, or lower the fewest regions or volumes.",
    departures=(
        "By default patterns are grown greedily, because the most frequent ones, which a falling support finds, "
        "are only two or three columns long. A small input is still listed in full.",
        "By default nothing is merged, because a merged bicluster takes in cells that do not follow its pattern.",
        "The study's preset reads the scan as time x region, as the study did: each volume is standardised across the "
        "regions, and volumes share a pattern. The default turns that round.",
        "Patterns that repeat, between pivots or between rounds, are given once.",
        "A bicluster is merged into the most significant one that it overlaps, which keeps its p-value.",
        "The p-value counts the observed support in its tail, and is corrected for every pattern of its length.",
        "The study set masking to 0.3, by a rule that it does not give. Here the cells covered at least 0.4 times as "
        "often as the most covered one are masked after each round. That value was fitted to the original's counts.",
        "Merging and filtering take overlaps of a half or more.",
        "A value has one symbol, even near a cut, as in the study.",
        "Multiplicative patterns compare the levels' numbers, from 0 up, or with discretisation=none the values.",
        "Order-preserving patterns rise strictly, in the values themselves.",
        "Symmetric patterns give each region a sign. Shared by volumes, their signs are not reported.",
    ),
    precompile_settings=({"coherence": "symmetric", "symbols": 2, "merge": 0.7}, {"coherence": "order-preserving"}),
)
