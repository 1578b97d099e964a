"""One scikit-learn estimator per algorithm. A test compares their fields with the algorithms' declarations."""

from dataclasses import dataclass
from typing import Literal

from boldtile._base import BaseBiclustering

__all__ = [
    "FABIA",
    "ISA",
    "ActivationBiclustering",
    "AutoBiclustering",
    "BayesianCoclustering",
    "BicPAM",
    "Bimax",
    "CCCBiclustering",
    "CoactivationPatterns",
    "ConsensusBiclustering",
    "EpisodeBiclustering",
    "HiddenMarkovStates",
    "KMeansBaseline",
    "LEiDA",
    "SlidingWindowStates",
    "SpectralBiclustering",
    "SpectralClusteringBaseline",
    "StateBiclustering",
    "WardBaseline",
    "XMotifs",
]


@dataclass(kw_only=True, eq=False, repr=False)
class AutoBiclustering(BaseBiclustering, algorithm="auto"):
    """States, activations and episodes, with false alarms controlled over all three. The command line's default."""

    min_columns: int = 8
    n_states: int | None = None
    n_components: int | None = None
    min_loading: float = 0.6


@dataclass(kw_only=True, eq=False, repr=False)
class StateBiclustering(BaseBiclustering, algorithm="states"):
    """Recurring connectivity states, with a test for their presence and their number."""

    n_states: int | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class EpisodeBiclustering(BaseBiclustering, algorithm="episodes"):
    """Episodes, in which regions move together beyond their usual coupling, and steady networks."""

    min_rows: int = 3
    min_columns: int = 8


@dataclass(kw_only=True, eq=False, repr=False)
class ActivationBiclustering(BaseBiclustering, algorithm="activations"):
    """Networks, and the volumes in which their signal is high."""

    n_components: int | None = None
    min_loading: float = 0.6


@dataclass(kw_only=True, eq=False, repr=False)
class BicPAM(BaseBiclustering, algorithm="bicpam"):
    """BicPAM: closed patterns of symbols that are equal up to a shift, a factor, a sign or an order."""

    coherence: Literal["constant", "additive", "multiplicative", "symmetric", "order-preserving"] = "constant"
    orientation: Literal["regions", "volumes"] = "regions"
    discretisation: Literal["levels", "variation", "none"] = "levels"
    symbols: int | None = None
    mining: Literal["greedy", "falling-support"] = "greedy"
    min_patterns: int = 1000
    merge: float = 1.0
    filter: float = 0.5
    rounds: int = 2
    mask: float = 0.4
    max_work: int = 2000


@dataclass(kw_only=True, eq=False, repr=False)
class Bimax(BaseBiclustering, algorithm="bimax"):
    """Bimax: maximal sets of regions that are all active in the same volumes."""

    max_results: int = 500_000
    cut: Literal["z-score", "midrange"] = "z-score"
    z: float = 1.0
    threshold: float | None = None
    sought: int = 10_000
    max_work: float = 300.0


@dataclass(kw_only=True, eq=False, repr=False)
class CCCBiclustering(BaseBiclustering, algorithm="ccc"):
    """CCC-Biclustering: regions with the same sequence of symbols on consecutive volumes."""

    discretisation: Literal["levels", "variation", "none"] = "levels"
    symbols: int | None = None
    sign_changes: bool = False
    max_lag: int = 0
    errors: int = 0
    max_p: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class BayesianCoclustering(BaseBiclustering, algorithm="coclustering"):
    """Multiple co-clustering with Gaussian blocks, fitted by variational Bayes."""

    row_clusters: int = 12
    column_clusters: int = 15
    views: int = 1
    restarts: int = 3


@dataclass(kw_only=True, eq=False, repr=False)
class ConsensusBiclustering(BaseBiclustering, algorithm="consensus"):
    """The biclusters on which several algorithms agree."""

    algorithms: str = "ccc,fabia,isa,spectral,xmotifs"
    presets: Literal["default", "study"] = "default"
    best: int = 50
    min_algorithms: int = 2
    votes: Literal["algorithms", "biclusters"] = "algorithms"
    share: float = 0.35
    similarity: Literal["fowlkes-mallows", "jaccard", "overlap", "bray-curtis"] = "jaccard"


@dataclass(kw_only=True, eq=False, repr=False)
class FABIA(BaseBiclustering, algorithm="fabia"):
    """FABIA: sparse factor analysis, in which each factor gives a bicluster."""

    min_rows: int = 3
    min_columns: int = 3
    factors: int | None = 10
    loading_threshold: float | None = None
    factor_threshold: float | None = None
    sides: Literal["both", "larger"] = "both"
    signs: bool = True
    standardise: Literal["regions", "volumes"] = "regions"
    alpha: float = 0.07
    cycles: int = 250
    tolerance: float = 0.0001


@dataclass(kw_only=True, eq=False, repr=False)
class ISA(BaseBiclustering, algorithm="isa"):
    """The Iterative Signature Algorithm."""

    min_rows: int = 3
    min_columns: int = 3
    lowest_threshold: float = 1.0
    highest_threshold: float = 2.0
    threshold_step: float = 0.5
    starts: int = 40
    row_direction: Literal["above", "below", "both"] = "above"
    column_direction: Literal["above", "below", "both"] = "both"
    uniqueness: float = 0.9
    robustness: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class SpectralBiclustering(BaseBiclustering, algorithm="spectral"):
    """Spectral biclustering: a checkerboard from the leading singular vectors."""

    min_columns: int = 3
    normalisation: Literal["z-score", "log", "irrc", "bistochastic"] = "z-score"
    vectors: int = 5
    row_clusters: int | None = 6
    column_clusters: int | None = 6
    within_variation: float | None = None
    starts: int = 10


@dataclass(kw_only=True, eq=False, repr=False)
class XMotifs(BaseBiclustering, algorithm="xmotifs"):
    """XMotifs: regions that each keep one symbol over a set of volumes."""

    min_rows: int = 3
    discretisation: Literal["levels", "variation", "width", "none"] = "levels"
    symbols: int = 3
    set_size: int = 5
    window: int | None = 6
    min_share: float = 0.0
    repeats: int = 5
    seeds: int = 30
    sets: int = 10
    motifs: int = 10_000


@dataclass(kw_only=True, eq=False, repr=False)
class KMeansBaseline(BaseBiclustering, algorithm="kmeans"):
    """k-means on one axis. Each cluster spans the whole of the other axis."""

    axis: Literal["regions", "time"] = "regions"
    clusters: int = 8
    standardise: bool = True
    starts: int = 3


@dataclass(kw_only=True, eq=False, repr=False)
class SpectralClusteringBaseline(BaseBiclustering, algorithm="spectral-clustering"):
    """Spectral clustering on one axis. Each cluster spans the whole of the other axis."""

    axis: Literal["regions", "time"] = "regions"
    clusters: int = 8
    standardise: bool = True
    gamma: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class WardBaseline(BaseBiclustering, algorithm="ward"):
    """Ward's hierarchical clustering on one axis. Each cluster spans the whole of the other axis."""

    axis: Literal["regions", "time"] = "regions"
    clusters: int = 8
    standardise: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class SlidingWindowStates(BaseBiclustering, algorithm="sliding-window"):
    """States from k-means on the correlations in sliding windows."""

    n_states: int = 4
    regress_global: bool = False
    window_seconds: float = 44.0
    taper_seconds: float = 6.0
    step: int | None = None
    distance: Literal["euclidean", "manhattan"] = "euclidean"
    starts: int = 50


@dataclass(kw_only=True, eq=False, repr=False)
class CoactivationPatterns(BaseBiclustering, algorithm="caps"):
    """Co-activation patterns: states from k-means on single volumes."""

    n_states: int = 4
    regress_global: bool = False
    distance: Literal["correlation", "euclidean"] = "correlation"
    starts: int = 5


@dataclass(kw_only=True, eq=False, repr=False)
class LEiDA(BaseBiclustering, algorithm="leida"):
    """Leading eigenvector dynamics analysis: states from k-means on each volume's phase coherence."""

    n_states: int = 4
    regress_global: bool = False
    low_hz: float = 0.0
    high_hz: float = 0.0
    distance: Literal["euclidean", "cosine"] = "euclidean"
    starts: int = 5


@dataclass(kw_only=True, eq=False, repr=False)
class HiddenMarkovStates(BaseBiclustering, algorithm="hmm"):
    """States from a Gaussian hidden Markov model on principal components."""

    n_states: int = 4
    regress_global: bool = False
    n_components: int = 10
    covariance_only: bool = False
    starts: int = 5
