"""The sentences of a group analysis' methods paragraph."""

from boldtile.engine import algorithms
from boldtile.engine.analyses.common.pipeline import STUDY
from boldtile.engine.analyses.group import classify, conditions
from boldtile.engine.analyses.group.formatting import Document
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.core.formatting import format_list
from boldtile.engine.core.model import Step
from boldtile.engine.core.references import PERMUTATION
from boldtile.engine.evaluation.significance import REFERENCES
from boldtile.engine.evaluation.task.design import DELAY
from boldtile.engine.stats import roc
from boldtile.engine.stats.permutation_tests import N_PERMUTATIONS

TWIGS = (
    "Amar D, Yekutieli D, Maron-Katz A, Hendler T, Shamir R (2015). A hierarchical Bayesian model for flexible module "
    "discovery in three-way time-series data. Bioinformatics 31:i17-i26."
)
SCIKIT_LEARN = (
    "Pedregosa F et al. (2011). Scikit-learn: machine learning in Python. Journal of Machine Learning Research "
    "12:2825-2830."
)


def _describe_search(settings: GroupSettings) -> list[Step]:
    algorithm, params = algorithms.get_algorithm(settings.algorithm), settings.resolve_parameters()
    steps = [
        Step(algorithm.describe(settings.to_run_settings().resolve_parameters()), algorithm.references),
        Step(
            f"Up to {params.per_scan} biclusters of each scan were pooled, weighted by their evidence against steady "
            "connectivity, and grouped into meta-biclusters by average linkage on the Jaccard distance of their "
            f"regions. A bicluster was an occurrence of a core if it held at least {params.core_share:.0%} of it and "
            f"the overlap was hypergeometrically improbable. Up to {params.max_modules} modules of at least "
            f"{params.min_core} regions and {params.min_scans} scans were taken in turn.",
            (STUDY,),
        ),
    ]
    refining = "Each was refined into a tricluster by choosing its scans and its core alternately, each scan keeping"
    return steps + [Step(f"{refining} its own extra regions and times.", (TWIGS,))] * (params.method == "triclusters")


def describe_methods(result: Document, settings: GroupSettings) -> list[Step]:
    """Return the methods sentences from the search onwards, with the parameter values used."""
    sentences, design, null = _describe_search(settings), result["design"], result["null"]
    if null["overlap"]:
        steady = f", and in {len(null['steady'])} groups of shared-phase surrogates, each searched anew"
        text = (
            f"Each module's score was compared with the best score in {len(null['overlap'])} groups with each scan's "
            f"region labels permuted{steady * bool(null['steady'])}."
        )
        sentences.append(Step(text, REFERENCES))
    if any(module["task"] for module in result["modules"]):
        text = (
            f"The share of each module's time in each condition, delayed by {DELAY:g} s, was compared with "
            f"{conditions.SHIFT_COUNT:,} circular shifts of every scan, corrected over conditions and modules."
        )
        sentences.append(Step(text))
    site = design["hold_out"] and design["hold_out"]["column"]
    if result["statistics"]:
        covariates = format_list([variable["column"] for variable in design["covariates"]] + [site] * bool(site))
        text = (
            "Each module's rate and share of the scan, averaged over a subject's scans, were correlated with "
            f"{format_list(dict.fromkeys(statistic['variable'] for statistic in result['statistics']))}"
            f"{f', given {covariates}' * bool(covariates)}; {N_PERMUTATIONS:,} permutations"
            f"{f' within {site}' * bool(site)} corrected each variable's p-values over modules and measures."
        )
        sentences.append(Step(text, (PERMUTATION,)))
    if metrics := result["classification"]:
        n_folds = metrics["n_folds"]
        scheme = f"leaving out one {site} at a time" if site else f"in {n_folds} stratified folds of subjects"
        text = (
            f"A ridge classifier of {design['predict']['column']} was cross-validated {scheme}, with modules and the "
            f"penalty learned from each fold's training scans. The AUC was tested by {classify.PERMUTATION_COUNT} "
            f"permutations within folds, given a score interval, and compared over {roc.N_RESAMPLES:,} resamples of "
            f"subjects with two baselines: all pairwise correlations, and motion ({metrics['motion_source']})."
        )
        sentences.append(Step(text, (SCIKIT_LEARN,)))
    return sentences
