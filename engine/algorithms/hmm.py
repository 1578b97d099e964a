"""A Gaussian hidden Markov model on principal components (after Vidaurre et al. 2017)."""

from boldtile.engine.algorithms.contract import Algorithm, Search
from boldtile.engine.algorithms.segmentation.partition import record_states
from boldtile.engine.algorithms.state_baselines import common, markov
from boldtile.engine.core.model import Biclusters, Note
from boldtile.engine.core.parameters import make_field


class HmmParameters(common.StateBaselineParameters):
    n_states: int = common.make_state_count_field(12)
    n_components: int = make_field(
        10, "Components", "The regions are reduced to this many principal components.", low=1, high=100, study=50
    )
    covariance_only: bool = make_field(
        False, "Covariance only", "Fix each state's mean at 0, so that states differ in connectivity alone."
    )
    starts: int = common.make_starts_field(5)


def find_hidden_states(search: Search, parameters: HmmParameters) -> Biclusters:
    series = common.prepare_series(search, parameters)
    scores = markov.compute_component_scores(series, parameters.n_components)
    if 0 < scores.shape[1] < len(series):
        fraction = ((series @ scores) ** 2).sum() / len(scores) / (series**2).sum(dtype=float)
        text = f"The {len(series):,} regions were reduced to {scores.shape[1]} principal components (n_components)"
        search.notes.append(Note(f"{text}, which hold {fraction:.0%} of the variance."))
    settings = parameters.n_states, parameters.covariance_only, parameters.starts
    fits = markov.iterate_hmm_fits(scores, search.segments, *settings, search.seed, search.is_timed_out)
    labels, *restarts = (fit.labels for fit in common.collect_fits(fits, search.is_timed_out))
    return record_states(search, labels, parameters.n_states, parameters.min_rows, restarts, series=series)


def describe_method(parameters: HmmParameters) -> str:
    moments = "a full covariance matrix and a mean" + " of zero" * parameters.covariance_only
    return (
        f"{common.describe_preparation(parameters)} A hidden Markov model with {parameters.n_states} Gaussian states, "
        f"each with {moments}, was fitted to at most {parameters.n_components} principal components by the Baum-Welch "
        f"algorithm with conjugate priors (random starts: {parameters.starts}), and decoded by the Viterbi algorithm."
    )


ALGORITHM = Algorithm(
    title="Hidden Markov model",
    help="States with their own mean and covariance, from a Gaussian hidden Markov model on principal components.",
    parameters=HmmParameters,
    search=find_hidden_states,
    describe=describe_method,
    references=(
        "Vidaurre D, Smith SM, Woolrich MW (2017). Brain network dynamics are hierarchically organized in time. "
        "Proceedings of the National Academy of Sciences 114:12827-12832.",
    ),
    empty_hint=common.EMPTY_HINT,
    surrogate_tests=common.SURROGATE_TESTS,
    departures=(
        common.SINGLE_SCAN,
        "The signals are principal components of the regions; the paper's are 50 independent components of a group.",
        "The parameters are posterior modes from Baum-Welch; the paper uses stochastic variational inference.",
        "The chain starts from a uniform distribution in each run and after each censored volume.",
    ),
)
