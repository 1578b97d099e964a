"""XMotifs, ISA, FABIA, Spectral, the baselines and the consensus."""

from collections.abc import Callable

from numpy.typing import NDArray

from benchmarks.cases import Agreement, Timing
from benchmarks.peers import Peer, make_python_peer, make_r_peer, make_recorded_peer

LARGE = "1000x1200"
UNLIMITED = {"within_variation": 1000}
"""With the study's limit of 1, neither R nor boldtile returns any bicluster on real scans."""
ISA = "isa(t(scale(t(x))))"
BASELINES = ("kmeans", "ward", "spectral-clustering")


def _format_xmotifs_call(symbols: int = 5, alpha: float = 0.05) -> str:
    settings = f"ns = 10, nd = 10, sd = 5, alpha = {alpha}, number = 100"
    return f"biclust(discretize(x, nof = {symbols}), method = BCXmotifs(), {settings})"


def _format_spectral_call(normalisation: str, limit: int) -> str:
    settings = f"normalization = '{normalisation}', numberOfEigenvalues = 3, withinVar = {limit}"
    return f"biclust(x, method = BCSpectral(), {settings})"


def _make_biclust_peer(call: str) -> Peer:
    return make_r_peer("biclust", f"{call}@Number")


def _build_membership_call(call: str) -> tuple[str, str]:
    subscript = "[, seq_len(b@Number), drop = FALSE]"
    return "biclust", f"b <- {call}; list(b@RowxNumber{subscript}, t(b@NumberxCol){subscript})"


def _prepare_sklearn_spectral(data: NDArray) -> Callable[[], int]:
    from sklearn.cluster import SpectralBiclustering

    return lambda: len(SpectralBiclustering(5, method="log", random_state=0).fit(data).rows_)


R_ISA = make_r_peer("isa2", f"ncol({ISA}$rows)")
R_XMOTIFS = _make_biclust_peer(_format_xmotifs_call())
R_XMOTIFS_LARGE = _make_biclust_peer(_format_xmotifs_call(alpha=0.005))
SPECTRAL_PEERS = (
    _make_biclust_peer(_format_spectral_call("log", 1000)),
    make_python_peer("scikit-learn", "sklearn", _prepare_sklearn_spectral),
)

TIMINGS = [
    *(Timing("isa", name, peers=(R_ISA,)) for name in ("001", "sub1", LARGE)),
    *(Timing("xmotifs", name, {"repeats": 1}, (R_XMOTIFS,)) for name in ("001", "sub1")),
    Timing("xmotifs", LARGE, {"repeats": 1, "min_share": 0.005}, (R_XMOTIFS_LARGE,)),
    Timing("xmotifs", "sub1"),
    *(Timing("spectral", name, UNLIMITED, SPECTRAL_PEERS) for name in ("001", "sub1", LARGE)),
    Timing("fabia", "001", peers=(make_recorded_peer("R fabia", 2.9),)),
    Timing("fabia", "sub1", peers=(make_recorded_peer("R fabia", 78),)),
    Timing("fabia", "sub1", {"factors": 5}, (make_recorded_peer("R fabia", 1.23),)),
    Timing("fabia", LARGE, {"factors": 5}, (make_recorded_peer("R fabia", 22),)),
    *(Timing(name, "sub1", {"axis": axis}) for name in BASELINES for axis in ("regions", "time")),
    Timing("consensus", "sub1"),
]

AGREEMENTS = [
    Agreement(
        "isa",
        "ISA",
        "thresholds 1..3 by 0.5 on both axes,100 seeds,updown",
        r_call=("isa2", f"m <- {ISA}; list(m$rows != 0, m$columns != 0)"),
    ),
    *(
        Agreement("fabia", "FABIA", f"factors={factors},500 cycles,thresZ=0.5", {"factors": factors}, seeds)
        for factors, seeds in ((5, 20), (26, 20), (94, 3))
    ),
    *(
        Agreement(
            "xmotifs",
            "XMotifs",
            f"symbols={n},ns=10,nd=10,sd=5,alpha=0.05,cap=100",
            {"symbols": n, "repeats": 1},
            r_call=_build_membership_call(_format_xmotifs_call(n)),
        )
        for n in (5, 2)
    ),
    *(
        Agreement(
            "spectral",
            "Spectral",
            f"norm={r_name},eigenvectors=3,withinVar={limit}",
            values,
            r_call=_build_membership_call(_format_spectral_call(r_name, limit)),
        )
        for r_name, limit, values in (
            ("log", 1, {}),
            ("log", 1000, UNLIMITED),
            ("irrc", 1, {"normalisation": "irrc"}),
            ("bistochastization", 1, {"normalisation": "bistochastic"}),
        )
    ),
]
