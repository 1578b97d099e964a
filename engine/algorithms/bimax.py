"""Bimax: regions that are all active in the same volumes."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.algorithms.patterns.bitsets import Patterns
from boldtile.engine.algorithms.patterns.largest import find_largest
from boldtile.engine.algorithms.patterns.miner import Items, Miner, MiningResult
from boldtile.engine.algorithms.patterns.ranking import order_by_score
from boldtile.engine.core.bits import pack_bits
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.scaling import compute_z_scores

MAX_ENUMERATED = 500_000
"""Up to this many biclusters are enumerated whatever `max_results` is, so that selecting the largest is exact."""
MIN_POOL_SIZE = 10_000
"""Minimum pool size of the local search. A smaller pool misses some of the largest biclusters."""


class BimaxParameters(SearchParameters):
    cut: Literal["z-score", "midrange"] = make_field(
        "z-score",
        "Active means",
        "z-score: high for that region. midrange: above the midpoint of the whole scan's lowest and highest value.",
        study="midrange",
    )
    z: float = make_field(1.0, "Z-score", "With the z-score cut, a region is active above this.", low=-10, high=10)
    threshold: float | None = make_field(
        None, "Fixed threshold", "In the scan's own units. It replaces the cut: active means above this."
    )
    max_results: int = make_field(
        MAX_ENUMERATED, "Most biclusters", "Beyond this, the largest are kept.", low=1, high=20_000_000, advanced=True
    )
    sought: int = make_field(
        MIN_POOL_SIZE,
        "Largest sought",
        "When there are too many biclusters to list, it looks for this many of the largest.",
        low=MIN_POOL_SIZE,
        high=1_000_000,
        advanced=True,
    )
    max_work: float = make_field(
        300.0,
        "Most work",
        "Millions of steps for listing every bicluster, before the search turns to the largest.",
        low=0.001,
        high=10**7,
        advanced=True,
    )

    @property
    def n_largest(self) -> int:
        return min(self.max_results, self.sought)


def _binarise(values: NDArray[np.float64], parameters: BimaxParameters) -> NDArray[np.bool_]:
    if parameters.threshold is not None:
        return values > parameters.threshold
    low, high = values.min(), values.max()
    if parameters.cut == "midrange" or ((values == low) | (values == high)).all():
        return values > (low + high) / 2
    return compute_z_scores(values) > parameters.z


class _OrientedMiner:
    """A miner and its items. Transactions are regions, or volumes if `transposed`."""

    def __init__(self, search: Search, active: NDArray, parameters: BimaxParameters, transposed: bool) -> None:
        min_shape = parameters.min_rows, parameters.min_columns
        matrix, min_shape = (active.T, min_shape[::-1]) if transposed else (active, min_shape)
        self.transposed = transposed
        self.items = Items(pack_bits(matrix.T), np.arange(matrix.shape[1], dtype=np.int32))
        capacity = max(MAX_ENUMERATED, parameters.max_results + 1)
        self.miner = Miner(search, matrix.shape, min_shape, capacity, int(parameters.max_work * 10**6))

    def restore_orientation(self, result: MiningResult) -> Patterns:
        return result.patterns.transposed if self.transposed else result.patterns


def _run_local_search(search: Search, enumerated: Patterns, active: NDArray, parameters: BimaxParameters) -> Patterns:
    """Run the local search, seeded with `enumerated` and with a greedy path from each region and each volume."""
    pool_size = max(parameters.n_largest, MIN_POOL_SIZE)
    views = [_OrientedMiner(search, active, parameters, transposed) for transposed in (False, True)]
    paths = [view.restore_orientation(view.miner.mine_greedy(view.items, len(view.items.tidsets))) for view in views]
    seeds = Patterns.concatenate([part[order_by_score(-part.areas)[:pool_size]] for part in (enumerated, *paths)])
    tidsets = views[0].items.tidsets, views[1].items.tidsets
    return find_largest(search, seeds, tidsets, (parameters.min_rows, parameters.min_columns), pool_size)


def _find_biclusters(search: Search, parameters: BimaxParameters) -> Biclusters:
    active, max_results = _binarise(search.values, parameters), parameters.max_results
    # Only the minimum support prunes the search, and fewer items make it faster.
    transposed = (parameters.min_columns, active.shape[1]) > (parameters.min_rows, active.shape[0])
    view = _OrientedMiner(search, active, parameters, transposed)
    result = view.miner.mine_all(view.items)
    patterns = view.restore_orientation(result)
    if result.capped and not search.is_timed_out():
        cap = "max_results" if len(patterns) > max_results else "max_work"
        search.mark_incomplete(
            f"there are too many biclusters to list ({cap}), so it looked for the {parameters.n_largest:,} largest. "
            "Raise the cut or the fewest regions to list them all"
        )
        patterns = _run_local_search(search, patterns, active, parameters)
    elif len(patterns) > max_results:
        search.mark_incomplete(
            f"only the largest {max_results:,} of {len(patterns):,} biclusters are kept (max_results)"
        )
    return patterns.to_biclusters(order_by_score(-patterns.areas)[:max_results], search)


def describe(parameters: BimaxParameters) -> str:
    cut = "the midpoint of the scan's range" if parameters.cut == "midrange" else f"a z-score of {parameters.z:g}"
    return (
        f"Regions counted as active above {cut if parameters.threshold is None else f'{parameters.threshold:g}'}, and "
        f"Bimax listed the maximal all-active biclusters of at least {parameters.min_rows} regions and "
        f"{parameters.min_columns} volumes, largest first, up to {parameters.max_results:,}. If they were too many to "
        f"list, a local search sought the {parameters.n_largest:,} largest."
    )


ALGORITHM = Algorithm(
    title="Bimax",
    help="Regions that are all highly active in the same volumes, wherever in the scan those lie.",
    parameters=BimaxParameters,
    search=_find_biclusters,
    describe=describe,
    references=(
        "Prelić A, Bleuler S, Zimmermann P, et al. (2006). A systematic comparison and evaluation of biclustering "
        "methods for gene expression data. Bioinformatics 22(9):1122-1129.",
    ),
    empty_hint="Lower the z-score or the threshold, or the fewest regions or volumes.",
    departures=(
        "A closed-itemset miner replaces the divide-and-conquer search. The biclusters are the same.",
        f"At the cap it keeps the largest biclusters by area, not the first met. Up to {MAX_ENUMERATED:,} that choice "
        "is exact. Beyond, a local search looks for the largest, and may miss a few.",
        "By default each region is cut at its own z-score, so that one spike cannot empty the result. A matrix of "
        "only two values is taken as it is: the higher one is active.",
        "The study tried caps from 10 to 100,000, and saw no gain past 10,000. So 10,000 are kept of a set that is too "
        "large to list, as on real scans with its midrange cut.",
    ),
    precompile_settings=({}, {"max_work": 0.001}),
)
