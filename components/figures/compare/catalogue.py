"""Every chart of a comparison, with its title and caption. Used by the page, the report and the export."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from boldtile.components.figures import marks
from boldtile.components.figures.compare import fair, study
from boldtile.components.figures.compare.ranges import Summary
from boldtile.engine.analyses.compare.persistence import read_top

DEFAULT_K = 50
_BOX_LEGEND = "Dot: median. Bar: middle half. Line: 5th to 95th percentile."


class Chart(NamedTuple):
    key: str
    title: str
    caption: str
    make: Callable[[], marks.Figure]


def get_comparison_tone(summary: Summary) -> Literal["finding", "coupled", "chance"]:
    null = summary["verdict"]["null"]
    return "finding" if null == "transient" else "coupled" if null else "chance"


def list_charts(directory: Path, summary: Summary, k: int = DEFAULT_K) -> dict[str, Chart]:
    has_amplitude_drops = any(entry["findings"]["transient"].get("quiet") for entry in summary["algorithms"])
    rates = (rate for entry in summary["algorithms"] for rate in entry["findings"].values())
    has_untested = (
        bool(summary["n_surrogates"]) and summary["n_done"] == summary["n_runs"] and not all(r["n"] for r in rates)
    )
    pooled_caption = f"Pooled over algorithms. {_BOX_LEGEND}"
    catalogue = [
        Chart(
            "findings",
            "Scans with a finding",
            "The share of scans whose best bicluster has p ≤ 0.05, with its 95% interval. Dotted: what chance gives."
            + " A row is empty if the algorithm has no such test." * has_untested
            + " Episodes include regions that only go quiet." * has_amplitude_drops,
            lambda: fair.plot_findings(summary),
        ),
        Chart(
            "ratio-and-time",
            "Coherence for the size, and speed",
            "VE over that of random blocks of its size; noise gives less than 1 too. "
            "Means with 95% intervals; grey dots are scans.",
            lambda: fair.plot_ratio_and_time(summary),
        ),
        Chart(
            "size",
            "Virtual error against size",
            "Median VE (lower is more coherent). Grey, if chance was tested: the middle 90% of what the same "
            "algorithm finds in surrogates whose regions are independent.",
            lambda: fair.plot_ve_by_size(summary),
        ),
        Chart(
            "agreement",
            "Agreement",
            "How well two algorithms' ten best distinct biclusters match (Jaccard index of cells), over scans.",
            lambda: fair.plot_agreement(summary),
        ),
        Chart(
            "distributions",
            "Metrics by algorithm",
            f"All biclusters, pooled; lower is more coherent. {_BOX_LEGEND} Grey dots: each scan's median.",
            lambda: study.plot_distributions(summary),
        ),
        Chart("families", "Biclustering against clustering", pooled_caption, lambda: study.plot_families(summary)),
        Chart(
            "top",
            f"The top {k:,}",
            f"Each algorithm's lowest VEs of 0.01 or more. {_BOX_LEGEND} Grey dots: a sample of them.",
            lambda: study.plot_top_k(summary, read_top(directory), k),
        ),
        Chart(
            "patterns",
            "Type of pattern",
            "R² of VE with each other metric. The one that it follows best suggests the type, in brackets.",
            lambda: study.plot_pattern_types(summary),
        ),
        Chart("sweep", "Median and SD by setting", "Dot: median. Line: one SD.", lambda: study.plot_sweep(summary)),
    ]
    if summary.get("task"):
        caption = (
            "How well the volumes of an algorithm's biclusters match the conditions, which the searches never see: 0 "
            "is chance and 1 is perfect. Means with 95% intervals; grey dots are scans."
        )
        catalogue.insert(
            0, Chart("task", "Agreement with the task", caption, lambda: fair.plot_task_agreement(summary))
        )
    if any(entry["accuracy"] for entry in summary["algorithms"]):
        caption = (
            "Means over scans. The first three judge an algorithm's best distinct biclusters, as many as were "
            "planted; the last takes the best matches from all that it returned."
        )
        catalogue.append(Chart("known", "Against the planted answer", caption, lambda: fair.plot_accuracy(summary)))
    return {chart.key: chart for chart in catalogue}
