"""The exported tables of a group result."""

from functools import partial
from pathlib import Path

from boldtile.engine.analyses.common.tables import Rows, Table, write_tsv_files
from boldtile.engine.analyses.group.formatting import Document, get_units
from boldtile.engine.analyses.group.significance import VERDICTS


def _iter_modules(result: Document) -> Rows:
    for number, module in enumerate(result["modules"], 1):
        task = module["task"] or {}
        sizes = len(module["rows"]), len(module["scans"]), module["n_subjects"]
        tests = module["score"], module["p_overlap"], module["p_steady"], VERDICTS[module["verdict"]][0]
        core = ", ".join(result["regions"][row] for row in module["rows"])
        yield number, *sizes, *tests, task.get("condition"), task.get("p"), core


def _iter_regions(result: Document) -> Rows:
    for number, module in enumerate(result["modules"], 1):
        for row, share in sorted(enumerate(module["joins"]), key=lambda pair: -pair[1]):
            if share:
                yield number, result["regions"][row], row in module["rows"], share


def _iter_scans(result: Document) -> Rows:
    for number, module in enumerate(result["modules"], 1):
        for scan, *measured in zip(result["scans"], module["rate"], module["duration"], module["share"], strict=True):
            yield number, scan["name"], scan["subject"], *measured


def _iter_occurrences(result: Document) -> Rows:
    for number, module in enumerate(result["modules"], 1):
        for entry in module["occurrences"]:
            names = [", ".join(result["regions"][row] for row in entry[key]) for key in ("rows", "extra_rows")]
            volumes = ", ".join(f"{start} to {stop - 1}" for start, stop in entry["windows"])
            yield number, result["scans"][entry["scan"]]["name"], entry["bicluster"] + 1, volumes, *names


_STATISTIC_KEYS = ("measure", "n", "r", "low", "high", "p", "p_corrected")


def _iter_statistics(result: Document) -> Rows:
    return ((row["variable"], row["module"] + 1, *map(row.get, _STATISTIC_KEYS)) for row in result["statistics"])


def _iter_predictions(result: Document) -> Rows:
    classification, labels = result["classification"], result["design"]["predict"]
    for scan, fold, score in zip(*(classification[key] for key in ("scans", "folds", "scores")), strict=True):
        yield result["scans"][scan]["name"], labels["levels"][int(labels["values"][scan])], fold + 1, score


def list_tables(result: Document) -> list[Table]:
    unit = {measure: label.replace(" ", "_") for measure, label in get_units(result).items()}
    sizes, tests = ("regions", "scans", "subjects"), ("score", "p_overlap", "p_steady", "verdict")
    measures = f"rate_{unit['rate']}", f"mean_duration_{unit['duration']}", "share"
    occurrence_header = "module", "scan", "bicluster", "volumes", "regions", "extra_regions"
    specs = [
        ("modules", "Modules", ("module", *sizes, *tests, "condition", "p_condition", "core"), _iter_modules),
        ("module-regions", "How often each region joins", ("module", "region", "in_core", "joins"), _iter_regions),
        ("module-scans", "Each module in each scan", ("module", "scan", "subject", *measures), _iter_scans),
        ("occurrences", "Every occurrence", occurrence_header, _iter_occurrences),
    ]
    if result["statistics"]:
        specs.append(("statistics", "Statistics", ("variable", "module", *_STATISTIC_KEYS), _iter_statistics))
    if result["classification"]:
        specs.append(("predictions", "Cross-validated scores", ("scan", "group", "fold", "score"), _iter_predictions))
    report_keys = "modules", "statistics"
    return [Table(key, title, header, partial(rows, result), key in report_keys) for key, title, header, rows in specs]


def write_tables(directory: Path, result: Document) -> None:
    write_tsv_files(directory, list_tables(result))
