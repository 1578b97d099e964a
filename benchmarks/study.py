"""Check the findings of the 2022 study: as published, at equal bicluster size, and on independent noise."""

import argparse
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.compare import pooled
from boldtile.engine.analyses.compare.digest import METRICS, Subject
from boldtile.engine.analyses.compare.persistence import read_top
from boldtile.engine.analyses.compare.plan import list_default_algorithms, make_plan
from boldtile.engine.analyses.compare.workflow import run_comparison
from boldtile.engine.core.model import Scan
from boldtile.engine.core.parallel import ignore_progress
from boldtile.engine.evaluation.surrogates import Surrogates
from boldtile.engine.io.loading import read_scan
from boldtile.engine.io.options import ScanOptions
from tests.support.inputs import SHARED

Summary = dict[str, Any]
COLLECTIONS = {"simulated": ("simulated/aod_subject_*.csv", 50), "real": ("real/*.csv", 500)}
"""The file pattern of each collection, and the study's K for it."""
COLUMNS = ("Biclusters", "Area", "VE", "(noise)", "Top-K VE", "(noise)", "VE ratio", "(noise)", "Type")
SURROGATES = 19


def _load_scans(pattern: str) -> list[Scan]:
    return [read_scan([path], ScanOptions(), ignore_progress) for path in sorted((SHARED / "data/study").glob(pattern))]


def _make_surrogates(scans: Sequence[Scan]) -> list[Scan]:
    """Return surrogates in which each region keeps its spectrum and is independent of the others."""
    return [Surrogates(scan, seed).draw("coupled", 0) for seed, scan in enumerate(scans)]


def _run_comparison(
    scans: Sequence[Scan], preset: str, k: int = 50, surrogates: int = 0, names: Sequence[str] = ()
) -> Summary:
    with tempfile.TemporaryDirectory() as directory:
        subjects, plan = ((Subject(scan.name), scan) for scan in scans), make_plan(names, preset, surrogates=surrogates)
        summary = run_comparison(subjects, plan, OutputOptions(Path(directory)))
        for entry, top in zip(summary["algorithms"], read_top(Path(directory)), strict=True):
            entry["top_ve"] = pooled.describe_values(pooled.get_column([top[:k]], "ve"))["median"]
        return summary


def _print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def format_cell(value: Any) -> str:
        if isinstance(value, int | float):
            return "–" if not np.isfinite(value) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return value or "–"

    lines = ("| " + " | ".join(map(format_cell, row)) + " |" for row in [header, *rows])
    print(f"\n{title}\n", *lines, sep="\n", flush=True)


def _iterate_rows(signal: Summary, noise: Summary) -> Iterator[list[Any]]:
    for observed, null in zip(signal["algorithms"], noise["algorithms"], strict=True):
        medians = [entry[key] for key in ("median_ve", "top_ve", "median_ve_ratio") for entry in (observed, null)]
        median_area = observed["spread"]["area"]["median"]
        yield [observed["title"], observed["n_found"], median_area, *medians, observed["pattern"]]


def report_orderings() -> None:
    for name, (pattern, k) in COLLECTIONS.items():
        scans = _load_scans(pattern)
        signal, noise = _run_comparison(scans, "study", k), _run_comparison(_make_surrogates(scans), "study", k)
        _print_table(f"The {len(scans)} {name} scans: medians", ["Algorithm", *COLUMNS], _iterate_rows(signal, noise))
        families = (
            [family, *(entry["families"][family][metric]["median"] for entry in (signal, noise) for metric in METRICS)]
            for family in signal["families"]
        )
        _print_table("By family", ["Family", *METRICS, *(f"{metric} (noise)" for metric in METRICS)], families)


def report_sweep() -> None:
    scans = _load_scans("simulated/aod_subject.csv")
    signal, noise = _run_comparison(scans, "sweep"), _run_comparison(_make_surrogates(scans), "sweep")
    _print_table("The sweep, on the tuning scan: medians", ["Setting", *COLUMNS], _iterate_rows(signal, noise))


def report_significance() -> None:
    for name, (pattern, _) in COLLECTIONS.items():
        # BicPAM gives half a million biclusters on each real scan and surrogate, and would take most of an hour.
        names = [entry for entry in list_default_algorithms("study") if (entry, name) != ("bicpam", "real")]
        summary = _run_comparison(_load_scans(pattern), "study", surrogates=SURROGATES, names=names)
        entries = summary["algorithms"]
        counts = ([entry["title"], *(share["count"] for share in entry["findings"].values())] for entry in entries)
        _print_table(f"The {name} scans with p ≤ 0.05", ["Algorithm", *entries[0]["findings"]], counts)
        print(summary["verdict"]["sentence"])


PARTS = {"orderings": report_orderings, "sweep": report_sweep, "chance": report_significance}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(PARTS))
    for part in parser.parse_args().parts:
        PARTS[part]()
