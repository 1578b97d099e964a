"""A run with default settings, tested against one null only: the result of `run_pipeline` at half the cost."""

import argparse
from collections.abc import Iterator

import numpy as np

from benchmarks.chance.scans import FIRST_SEED
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Biclusters, Scan
from boldtile.engine.evaluation.significance import add_scores, compute_p_values, iterate_maxima
from boldtile.engine.evaluation.surrogates import Null, Surrogates
from boldtile.engine.evaluation.verdicts import ALPHA

SURROGATES = pipeline.RunSettings().surrogates


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Create a parser with the options common to all significance benchmarks on simulated scans."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--surrogates", type=int, default=SURROGATES)
    return parser


def _start_test(scan: Scan, null: Null, settings: pipeline.RunSettings) -> tuple[Biclusters, float, Iterator[float]]:
    def run_search(target: Scan) -> Biclusters:
        return pipeline.find_biclusters(target, settings)[0]

    biclusters = add_scores(scan, run_search(scan))
    observed = biclusters.fields[f"score_{null}"]
    top = float(np.max(observed, initial=0, where=~np.isnan(observed)))
    return biclusters, top, iterate_maxima(Surrogates(scan, settings.seed), null, run_search, top, settings.surrogates)


def run_test(scan: Scan, null: Null, seed: int = 0, surrogates: int = SURROGATES) -> Biclusters:
    biclusters, _, maxima = _start_test(scan, null, pipeline.RunSettings("episodes", seed=seed, surrogates=surrogates))
    p_values = compute_p_values(biclusters.fields[f"score_{null}"], list(maxima), surrogates)
    return biclusters.add_fields(**{f"p_{null}": p_values})


def is_significant(scan: Scan, null: Null, settings: pipeline.RunSettings) -> bool:
    """Return whether any p-value is at most `ALPHA`. Stops sampling once decided; no surrogate scores below 0."""
    _, top, maxima = _start_test(scan, null, settings)
    matched = 0
    for score in maxima if top > 0 else ():
        matched += score >= top
        if (1 + matched) / (1 + settings.surrogates) > ALPHA:
            return False
    return top > 0
