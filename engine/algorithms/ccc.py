"""CCC-Biclustering: regions with the same string of symbols on consecutive volumes."""

import math
from typing import Literal

from boldtile.engine.algorithms.contiguous.enumeration import P_VALUE, CCCConstraints, rank_patterns
from boldtile.engine.algorithms.contiguous.layout import SymbolLayout
from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.discretisation import MAX_SYMBOLS, discretise


class CCCParameters(SearchParameters):
    min_rows: int = make_field(2, "Fewest regions", "Smaller biclusters are dropped.", low=2, high=100_000)
    discretisation: Literal["levels", "variation", "none"] = make_field(
        "levels",
        "Symbols from",
        "levels: how high each region's signal is. variation: whether it rises or falls. none: the values as they are.",
    )
    symbols: int | None = make_field(
        None,
        "Symbols",
        "Fewer give larger, looser biclusters. Auto: 5 levels, 3 for variation.",
        low=2,
        high=MAX_SYMBOLS,
    )
    sign_changes: bool = make_field(False, "Allow opposite signs", "A region may follow the pattern upside down.")
    max_lag: int = make_field(
        0, "Longest lag (volumes)", "A region may follow the pattern this much later.", low=0, high=10
    )
    errors: int = make_field(
        0, "Errors tolerated", "In how many volumes a region may leave the pattern.", low=0, high=1, advanced=True
    )
    max_p: float | None = make_field(
        None,
        "Largest corrected p",
        "Keep patterns whose Markov p-value times the number found is below this. Auto keeps all. "
        "It takes regions to be independent, so it is no test against chance.",
        low=1e-300,
        high=1,
        advanced=True,
    )

    @property
    def n_symbols(self) -> int:
        return self.symbols or (3 if self.discretisation == "variation" else 5)


def _find_biclusters(search: Search, parameters: CCCParameters) -> Biclusters:
    if parameters.errors and (parameters.sign_changes or parameters.max_lag):
        raise InputError("errors=1 cannot be combined with sign_changes or max_lag. Set errors=0, or disable both.")
    on_steps = parameters.discretisation == "variation"
    symbols, n_symbols = discretise(search.values, parameters.discretisation, parameters.n_symbols)
    layout = SymbolLayout.from_symbols(symbols, n_symbols, search.segments)
    min_shape = parameters.min_rows, max(1, parameters.min_columns - on_steps)
    rules = CCCConstraints(*min_shape, parameters.sign_changes, parameters.max_lag, parameters.errors > 0)
    biclusters, n_tested = rank_patterns(search, layout, rules, parameters.max_results, on_steps)
    if parameters.max_p is None or not len(biclusters):
        return biclusters
    return biclusters.take(biclusters.fields[P_VALUE] < math.log10(parameters.max_p / n_tested))


def describe(parameters: CCCParameters) -> str:
    symbols = {
        "levels": f"Each region's z-scores were cut into {parameters.n_symbols} equally likely Gaussian levels",
        "variation": f"Each region's changes between volumes were coded in {parameters.n_symbols} symbols",
        "none": "The values were taken as symbols",
    }[parameters.discretisation]
    options = {
        "sign changes": parameters.sign_changes,
        f"lags of up to {parameters.max_lag} volumes": parameters.max_lag,
        "one error a region": parameters.errors,
    }
    allowed = " and ".join(label for label, enabled in options.items() if enabled)
    return (
        f"{symbols}, and CCC-Biclustering listed the maximal biclusters of at least {parameters.min_rows} regions "
        f"and {parameters.min_columns} consecutive volumes{allowed and ', allowing ' + allowed}. "
        "They were ranked by their p-value under a first-order Markov model"
        + ("." if parameters.max_p is None else f", and kept below {parameters.max_p:g} after Bonferroni correction.")
    )


ALGORITHM = Algorithm(
    title="CCC",
    help="Regions whose signals go through the same levels over a stretch of consecutive volumes.",
    parameters=CCCParameters,
    search=_find_biclusters,
    describe=describe,
    references=(
        "Madeira SC, Teixeira MC, Sá-Correia I, Oliveira AL (2010). Identification of regulatory modules in time "
        "series gene expression data using a linear time biclustering algorithm. IEEE/ACM Transactions on "
        "Computational Biology and Bioinformatics 7(1):153-165.",
    ),
    contiguous=True,
    empty_hint="Use fewer symbols, or lower the fewest regions or volumes.",
    departures=(
        "Rows are split column by column instead of being put in a suffix tree. The biclusters are the same.",
        "The study does not give its five levels. These are cut at z-scores of ±0.25 and ±0.84.",
        "The Markov p-value only ranks, unless max_p is set: it takes regions to be independent, which they are not.",
        "With variation, a bicluster covers the volumes at both ends of its steps. Two symbols mean up or not up.",
        "No pattern crosses a censored volume or the start of a run.",
        "With sign changes, a pattern that is its own mirror image counts each region, and its chance, once.",
        "Lags are bounded. A region joins once, at its earliest lag, and a pattern's chance is summed over the lags.",
        "The tolerated error (e-CCC, Madeira and Oliveira 2009) is one symbol of any kind in each region, and does "
        "not combine with sign changes or lags.",
        "Level shifts are not offered: BicPAM's additive patterns cover them.",
    ),
    precompile_settings=({}, {"errors": 1}),
)
