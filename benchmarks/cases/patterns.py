"""CCC, Bimax, BicPAM and the metrics."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from benchmarks.cases import Agreement, Timing, make_search_function
from benchmarks.peers import Peer, make_python_peer, make_r_peer, make_recorded_peer
from boldtile.engine.core.model import Biclusters
from boldtile.engine.evaluation.metrics import compute_metrics

CONSTANT = {"coherence": "constant"}
ALL_CCC = {"min_columns": 1}


def _prepare_scored_ccc(data: NDArray) -> Callable[[], int]:
    search = make_search_function("ccc", data, ALL_CCC)
    return lambda: len(compute_metrics(data, search())["ve"])


def _prepare_metrics(data: NDArray) -> Callable[[], int]:
    """Return a call that scores 10,000 random blocks of 20 x 10."""
    rng = np.random.default_rng(0)
    rows, columns = (
        [np.sort(rng.choice(population, size, replace=False)) for _ in range(10_000)]
        for population, size in zip(data.shape, (20, 10), strict=True)
    )
    blocks = Biclusters.from_lists(rows, columns)
    return lambda: len(compute_metrics(data, blocks)["ve"])


def _make_bimax_case(name: str, capacity: int, min_rows: int = 2, threshold: float | None = None) -> Timing:
    """Return the timing case of a full enumeration, with R and pyfim as peers.

    R's time grows with the `capacity` it preallocates, so that is the study's 10,000 or slightly more than the result
    needs. pyfim receives precomputed transactions, and does not list rows.
    """

    def prepare_pyfim(data: NDArray) -> Callable[[], int]:
        import fim

        cut = (data.min() + data.max()) / 2 if threshold is None else threshold
        transactions = [np.flatnonzero(row > cut).tolist() for row in data]
        return lambda: len(fim.fpgrowth(transactions, target="c", supp=-min_rows, zmin=2))

    active = f"(x > {'(min(x) + max(x)) / 2' if threshold is None else threshold}) + 0"
    # R is much faster with the larger minimum on its columns.
    call = f"{active}, minr = 2, minc = 2" if min_rows == 2 else f"t({active}), minr = 2, minc = {min_rows}"
    peers: tuple[Peer, ...] = (
        make_r_peer("biclust", f"biclust({call}, method = BCBimax(), number = {capacity})@Number", timeout=30),
        make_python_peer("pyfim", "fim", prepare_pyfim),
    )
    values = {"min_rows": min_rows} if threshold is None else {"threshold": threshold}
    return Timing("bimax", name, values, peers)


TIMINGS = [
    *(Timing("ccc", name, {"with": "metrics"}, prepare=_prepare_scored_ccc) for name in ("001", "sub1", "1000x1200")),
    *(Timing("ccc", "sub1", variant) for variant in ({"sign_changes": True}, {"max_lag": 2}, {"errors": 1})),
    Timing("metrics", "sub1", {"blocks": "20x10"}, (make_recorded_peer("the study's code", 17),), _prepare_metrics),
    _make_bimax_case("001", 10_000),
    _make_bimax_case("002", 10_000),
    _make_bimax_case("sub1", 10_000, threshold=1.5),
    _make_bimax_case("sub1", 14_000, threshold=1.25),
    _make_bimax_case("sub1", 10_000, min_rows=150),
    _make_bimax_case("sub1", 34_000, min_rows=80),
    Timing("bicpam", "001", peers=(make_recorded_peer("BicPAMS", 492),)),
    Timing("bicpam", "sub1", peers=(make_recorded_peer("BicPAMS", 210, finished=False),)),
    Timing("bicpam", "001", CONSTANT, (make_recorded_peer("BicPAMS", 18.6),)),
    Timing("bicpam", "sub1", CONSTANT, (make_recorded_peer("BicPAMS", 32),)),
]

AGREEMENTS = [
    Agreement("ccc", "CCC", "levels5", seeds=1),
    Agreement("ccc", "CCC", "variation3", {"discretisation": "variation"}, seeds=1),
    Agreement("bimax", "Bimax", "cut=midrange,min_rows=2,min_cols=2,cap=10000", {"max_results": 10_000}, seeds=1),
    *(
        Agreement("bicpam", "BicPAM", f"{coherence},{layout},5 symbols,1000 before merging,{rounds} rounds", values, 1)
        for coherence, layout, rounds, values in (
            ("additive", "time x region", 1, {"rounds": 1}),
            ("additive", "time x region", 5, {}),
            ("constant", "time x region", 5, CONSTANT),
            ("constant", "region x time", 5, CONSTANT | {"orientation": "regions"}),
        )
    ),
]
