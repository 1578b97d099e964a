"""The methods text of a cohort analysis."""

from boldtile.engine.analyses.cohort.gaps import N_DIPS, N_MERGES
from boldtile.engine.analyses.cohort.preparation import PreparedCohort
from boldtile.engine.analyses.cohort.settings import CohortParameters
from boldtile.engine.analyses.cohort.variables import SCORE
from boldtile.engine.core import references
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Step
from boldtile.engine.stats.clustering import MAX_SUBTYPES, N_COMPONENTS, SUBSAMPLE
from boldtile.engine.stats.permutation_tests import N_PERMUTATIONS


def _describe_gap_test(prepared: PreparedCohort, parameters: CohortParameters) -> Step:
    adjustments = "" if prepared.tested_as_clustered else f" (with {prepared.level_name} regressed out)"
    adjustments += ", after whitening along the controls' leading components" * (prepared.reference == "controls")
    return Step(
        f"The presence of subtypes was tested in the first {N_COMPONENTS} principal components{adjustments}, by the "
        f"mean of the {N_DIPS} deepest dips in density across the last {N_MERGES} merges of Ward's tree, against "
        f"{parameters.draws:,} Gaussian cohorts with the same sample covariance.",
        (references.WARD,),
    )


def _describe_model(prepared: PreparedCohort, parameters: CohortParameters, seed: int) -> Step:
    clusters = f"up to {parameters.feature_clusters} {prepared.cohort.noun} clusters"
    model = {
        "co-clustering": f"co-clustering model with {clusters}",
        "multiple": f"multiple clustering model with up to {parameters.views} views",
        "multiple-co-clustering": f"multiple co-clustering model with up to {parameters.views} views of {clusters}",
    }[parameters.model]
    search = "k-means starts with merge and split moves" if parameters.search == "moves" else "random starts"
    return Step(
        f"A Bayesian {model} and Gaussian blocks was fitted by variational inference from {search}, keeping the best "
        f"bound of {format_count(parameters.restarts, 'restart')} (seed {seed}).",
        (references.TOKUDA,),
    )


def _describe_group_count(parameters: CohortParameters) -> Step:
    if parameters.n_groups:
        return Step(f"The number of subject clusters was set to {parameters.n_groups}.")
    if parameters.subject_clusters == "free":
        return Step("The number of subject clusters was chosen by the bound.")
    return Step(
        f"The number of subject clusters, from 2 to {MAX_SUBTYPES}, was that with the best silhouette, near ties "
        "going to the better Calinski-Harabasz ratio; clusters were reported as subtypes only if the test was "
        "significant at 0.05.",
        (references.SILHOUETTE,),
    )


def _describe_score_test(prepared: PreparedCohort) -> Step:
    has_sites = "site" in prepared.variables
    names = list(dict.fromkeys([*prepared.regressed, *["site"] * has_sites]))
    permutations = f"{N_PERMUTATIONS:,} permutations{' within sites' * has_sites}"
    return Step(
        f"Each subject's mean over each {prepared.cohort.noun} cluster was correlated with "
        f"{prepared.variables[SCORE].column}{f', given {format_list(names)}' if names else ''}; p-values were "
        f"corrected by the largest correlation in each of {permutations}.",
        (references.PERMUTATION,),
    )


def describe_methods(prepared: PreparedCohort, parameters: CohortParameters, seed: int, is_tested: bool) -> list[Step]:
    checks = Step(
        f"Stability was the mean adjusted Rand index with k-means partitions of {SUBSAMPLE:.0%} subsamples, and the "
        "clusters were compared with each confound by permutation."
    )
    model_steps = [_describe_model(prepared, parameters, seed), _describe_group_count(parameters), checks]
    gap_steps = [_describe_gap_test(prepared, parameters)] if is_tested else []
    score_steps = [_describe_score_test(prepared)] if SCORE in prepared.variables else []
    return gap_steps + model_steps + score_steps
