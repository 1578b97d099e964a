"""The group analysis: recovery of planted modules, false positive rates, and results on real data.

    python -m benchmarks.groups [recovery] [algorithms] [null] [steady] [classification] [multitask] [cohort]

Planted groups come from `tools/planted_group.py` among the shared files. Without arguments, all parts are run.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.common.p_values import format_p, format_p_value
from boldtile.engine.analyses.group import formatting, workflow
from boldtile.engine.analyses.group.classify import predict_from_modules
from boldtile.engine.analyses.group.design import build_design
from boldtile.engine.analyses.group.folds import make_folds
from boldtile.engine.analyses.group.inputs import align_scans, get_scan_path
from boldtile.engine.analyses.group.pool import Pool, select_top_biclusters
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.surrogates import randomise_phases
from boldtile.engine.io.loading import read_scans
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.participants import read_participants
from boldtile.engine.stats import roc
from boldtile.engine.storage import serialization
from tests.support.inputs import SHARED

COHORT, MULTITASK = SHARED / "data/cohort", SHARED / "data/task/multitask"
COHORT_SCANS, COHORT_TABLE = COHORT / "abide_cc200_timeseries.zip", COHORT / "participants.tsv"
TEMPLATE_SCANS = ("sub1", "sub2", "sub3")


@contextmanager
def make_planted_group(cases: int, controls: int, seed: int) -> Iterator[Path]:
    template = SHARED / "data/study/real" / f"{TEMPLATE_SCANS[seed % len(TEMPLATE_SCANS)]}.csv"
    with tempfile.TemporaryDirectory() as directory:
        options = ["--like", template, "--cases", cases, "--controls", controls, "--seed", seed]
        subprocess.run([sys.executable, SHARED / "tools/planted_group.py", directory, *map(str, options)], check=True)
        yield Path(directory)


def run_analysis(scans: Path, table: Path | None = None, options: ScanOptions | None = None, **settings: Any) -> dict:
    with tempfile.TemporaryDirectory() as directory:
        output = OutputOptions(Path(directory))
        return workflow.analyse_files([scans], options or ScanOptions(), GroupSettings(**settings), table, output)


def _compute_jaccard(a: Any, b: Any) -> float:
    return len(set(a) & set(b)) / len(set(a) | set(b))


def _measure_recovery(directory: Path, **settings: Any) -> tuple[float, float, bool, int]:
    """Return module 0's Jaccard indices (core, cases) and significance, and how many others are significant."""
    modules = run_analysis(directory / "scans", **settings)["modules"]
    best, *others = modules or [{"rows": [], "scans": [], "significant": False}]
    table = read_participants(directory / "participants.tsv").columns
    cases = [f"{id}_timeseries" for id, group in zip(*table.values(), strict=True) if group == "case"]
    core = json.loads((directory / "truth.json").read_text())
    jaccards = _compute_jaccard(best["rows"], core), _compute_jaccard(best["scans"], cases)
    return *jaccards, best["significant"], sum(module["significant"] for module in others)


def benchmark_recovery() -> None:
    results = []
    for seed in range(6):
        with make_planted_group(15, 5, seed) as directory:
            results.append(_measure_recovery(directory))
    cores, scans, significant, others = np.array(results).T
    print(
        f"15 cases and 5 controls, {len(results)} groups: Jaccard with the core {cores.mean():.3f} (lowest "
        f"{cores.min():.3f}), with the cases {scans.mean():.3f} (lowest {scans.min():.3f}); a finding in "
        f"{significant.sum():.0f}; further findings {others.sum():.0f}"
    )


def benchmark_algorithms() -> None:
    with make_planted_group(15, 5, 0) as directory:
        for name in ("ccc", "bimax", "isa", "fabia", "kmeans"):
            core, scans, _, _ = _measure_recovery(directory, algorithm=name, surrogates=0)
            print(f"{name}, one group: Jaccard with the core {core:.2f}, with the cases {scans:.2f}")


def _format_false_positives(results: list[dict]) -> str:
    verdicts = [{module["verdict"] for module in result["modules"]} for result in results]
    counts = sum(map(bool, verdicts)), sum(bool(categories - {"chance"}) for categories in verdicts)
    n_significant = sum("finding" in categories for categories in verdicts)
    overlap = f"{counts[0]} have a module, {counts[1]} one beyond chance overlap"
    return f"{len(results)} groups: {overlap}, {n_significant} a finding"


def benchmark_null() -> None:
    for controls, groups in ((15, 50), (60, 10)):
        results = []
        for seed in range(100, 100 + groups):
            with make_planted_group(0, controls, seed) as directory:
                results.append(run_analysis(directory / "scans"))
        print(f"No case and {controls} controls, {_format_false_positives(results)}")


def benchmark_steady() -> None:
    """Stationary data with real shared connectivity, which only the surrogate test can reject."""
    scans = [scan for _, scan in read_scans([COHORT_SCANS]) if isinstance(scan, Scan)]
    results = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as directory:
            for k in rng.choice(len(scans), 12, replace=False):
                stationary = randomise_phases(scans[k].data, rng, shared=True)
                np.save(Path(directory, f"{k}.npy"), stationary)
            results.append(run_analysis(Path(directory), options=ScanOptions(layout="regions-in-rows")))
    print(f"12 of the cohort's scans with their phases randomised, {_format_false_positives(results)}")


def _compute_null_aucs(directory: Path) -> list[float]:
    """Refit the folds and modules for each label permutation, reusing only the per-scan searches."""
    settings, rng = GroupSettings(predict="group"), np.random.default_rng(0)
    inputs, parameters = align_scans(read_scans([directory / "scans"]), directory), settings.resolve_parameters()
    scans = (serialization.load_scan(get_scan_path(directory, member.input_index)) for member in inputs.members)
    runs = (pipeline.run_search(scan, settings.to_run_settings()) for scan in scans)
    top_biclusters = [select_top_biclusters(run.biclusters, parameters.per_scan) for run in runs]
    pool = Pool.from_biclusters(top_biclusters, [member.group_rows for member in inputs.members], len(inputs.regions))
    names = [member.name for member in inputs.members]
    design = build_design(names, read_participants(directory / "participants.tsv"), settings)
    areas = []
    for repeat in range(50):
        labels = design.predict and design.predict.select_rows(rng.permutation(len(top_biclusters)))
        if folds := make_folds(replace(design, predict=labels), parameters.folds, repeat):
            scores, _ = predict_from_modules(pool, folds, folds.positive[:, None], parameters)
            areas.append(float(roc.compute_auc(scores, folds.positive[:, None])[0]))
    return areas


def benchmark_classification() -> None:
    for seed in range(5):
        with make_planted_group(20, 20, seed) as directory:
            result = run_analysis(directory / "scans", directory / "participants.tsv", predict="group", surrogates=0)
            areas = _compute_null_aucs(directory)
        print(f"20 cases and 20 controls, seed {seed}. {formatting.format_classification(result)}")
        print(f"  labels shuffled {len(areas)} times: mean AUC {np.mean(areas):.3f}, SD {np.std(areas):.3f}")


def _print_modules(result: dict) -> None:
    for number, module in enumerate(result["modules"], 1):
        p = (format_p_value(module[f"p_{name}"]) for name in ("overlap", "steady"))
        size = f"{len(module['rows'])} regions, {len(module['scans'])} of {len(result['scans'])} scans"
        print(f"  module {number}: {size}, score {module['score']:.1f}, {module['verdict']} (p {' and '.join(p)})")
        if task := module["task"]:
            shares = (f"{name} {share:.0%} ({task['expected'][name]:.0%})" for name, share in task["share"].items())
            print(f"    time in {', '.join(shares)}; {task['condition']} {format_p(task['p'])}")


def benchmark_multitask() -> None:
    options = ScanOptions(tr=1.5, events=str(MULTITASK / "events.tsv"))
    result = run_analysis(MULTITASK / "multitask_subjects.zip", options=options, surrogates=39)
    print("Multitask.", *result["summary"][:2])
    _print_modules(result)


def benchmark_cohort() -> None:
    inputs, covariates = (COHORT_SCANS, COHORT_TABLE), ("age", "sex", "mean_fd", "site")
    result = run_analysis(*inputs, predict="group", scores=("srs_raw_total",), covariates=covariates)
    print("Cohort.", *result["summary"], sep="\n  ")
    _print_modules(result)
    held_out = run_analysis(*inputs, predict="group", hold_out="site", scores=("mean_fd",), surrogates=0)
    print("One site held out at a time.", *held_out["summary"][-2:], sep="\n  ")


PARTS = {
    "recovery": benchmark_recovery,
    "algorithms": benchmark_algorithms,
    "null": benchmark_null,
    "steady": benchmark_steady,
    "classification": benchmark_classification,
    "multitask": benchmark_multitask,
    "cohort": benchmark_cohort,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
        sys.stdout.flush()
