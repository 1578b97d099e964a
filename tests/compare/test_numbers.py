"""Recompute every number in the charts from the exported tables, using only pandas and scipy."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boldtile.components.figures.compare.catalogue import list_charts
from boldtile.components.figures.compare.study import tabulate_medians
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.compare.digest import Subject
from boldtile.engine.analyses.compare.persistence import read_summary
from boldtile.engine.analyses.compare.plan import make_plan
from boldtile.engine.analyses.compare.workflow import run_comparison
from boldtile.engine.datasets.patterns import Simulation, simulate_scans

NAMES = ["ccc", "xmotifs", "ward-regions", "ward-time"]
METRICS = ["var", "msr", "smsr", "ve"]
K = 20


class ExportedComparison:
    def __init__(self, directory):
        self.summary = read_summary(directory)
        self.charts = list_charts(directory, self.summary, K)
        table, self.runs, self.leaders, self.algorithms = (
            pd.read_csv(directory / f"{name}.tsv", sep="\t", na_values="n/a")
            for name in ("biclusters", "runs", "leaders", "algorithms")
        )
        table["area"] = table["rows"] * table["columns"]
        self.scan_rows, self.surrogate_rows = (table[table.found_in == source] for source in ("scan", "surrogate"))
        self.pools = [self.scan_rows[self.scan_rows.algorithm == name] for name in NAMES]
        self.checked = set()

    def get_traces(self, chart, panel=None, name=None):
        self.checked.add(chart)
        data = self.charts[chart].make()["data"]
        return [trace for trace in data if panel in (None, trace.get("meta")) and name in (None, trace.get("name"))]

    def get_dots(self, chart, panel, name="value"):
        return self.get_traces(chart, panel, name)[0]["x"]

    def get_segments(self, chart, panel, name):
        """Return the two endpoints of each algorithm's segment."""
        ends = {
            trace["y"][i]: trace["x"][i : i + 2]
            for trace in self.get_traces(chart, panel, name)
            for i in range(0, len(trace["x"]), 3)
        }
        return [ends[row] for row in sorted(ends)]

    def get_cells(self, scan, algorithm):
        selected = self.leaders[(self.leaders.scan == scan) & (self.leaders.algorithm == algorithm)]
        return [set(product(rows.split(), columns.split())) for rows, columns in selected[["rows", "columns"]].values]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    directory = tmp_path_factory.mktemp("comparison")
    simulation = Simulation(pattern="shifting", regions=30, volumes=80, max_noise=0.6, levels=2, repeats=2)
    scans = ((Subject(scan.name, truth, noise), scan) for scan, truth, noise in simulate_scans(simulation, 0))
    run_comparison(scans, make_plan(["ccc", "xmotifs", "ward"], surrogates=19), OutputOptions(directory))
    return ExportedComparison(directory)


def assert_close(actual, expected):
    assert np.isfinite(np.array(expected, float)).any()
    np.testing.assert_allclose(np.array(actual, float), np.array(expected, float), rtol=1e-9, atol=1e-12)


def assert_boxes_match(exported, chart, pools):
    for metric in METRICS:
        panel = metric.upper()
        assert_close(exported.get_dots(chart, panel), [pool[metric].median() for pool in pools])
        assert_close(
            exported.get_segments(chart, panel, "inner"), [pool[metric].quantile([0.25, 0.75]) for pool in pools]
        )
        assert_close(
            exported.get_segments(chart, panel, "outer"), [pool[metric].quantile([0.05, 0.95]) for pool in pools]
        )


def compute_jaccard(a, b):
    return len(a & b) / len(a | b)


def compute_mean_best_jaccard(queries, targets):
    return np.mean([max(compute_jaccard(a, b) for b in targets) for a in queries])


def check_distributions(exported):
    assert_boxes_match(exported, "distributions", exported.pools)
    for metric in METRICS:
        per_scan = [pool.groupby("scan")[metric].median().reindex(range(4)) for pool in exported.pools]
        assert_close(exported.get_dots("distributions", metric.upper(), "points"), pd.concat(per_scan))


def check_families(exported):
    assert_boxes_match(exported, "families", [pd.concat(exported.pools[:2]), *exported.pools[2:]])


def check_top(exported):
    best = [pool.sort_values(["ve", "scan", "bicluster"]).query("ve >= 0.01").head(K) for pool in exported.pools]
    assert_boxes_match(exported, "top", best)
    for metric in METRICS:
        assert_close(exported.get_dots("top", metric.upper(), "points"), pd.concat(best)[metric])


def check_patterns(exported):
    fits = np.array([[pool.ve.corr(pool[other]) ** 2 for other in METRICS[:3]] for pool in exported.pools])
    assert_close(exported.get_traces("patterns")[0]["z"], fits)
    kinds = [["constant", "shifting", "scaling"][best] for best in np.nanargmax(fits, axis=1)]
    labels = exported.charts["patterns"].make()["layout"]["yaxis"]["ticktext"]
    assert [label.split("(")[1][:-1] for label in labels] == kinds == list(exported.algorithms.pattern)


def check_sweep(exported):
    for metric in METRICS:
        medians, sds = (
            np.array([pool[metric].agg(statistic) for pool in exported.pools]) for statistic in ("median", "std")
        )
        lows = medians if metric == "smsr" else np.maximum(0, medians - sds)
        assert_close(exported.get_dots("sweep", metric.upper()), medians)
        assert_close(exported.get_segments("sweep", metric.upper(), "outer"), np.column_stack([lows, medians + sds]))


def check_findings(exported):
    for panel, null in (("Episodes", "transient"), ("Coupled regions", "coupled")):
        counts = [(exported.runs[exported.runs.algorithm == name][f"p_{null}"] <= 0.05).sum() for name in NAMES]
        assert_close(exported.get_dots("findings", panel), np.divide(counts, 4))
        assert_close(
            exported.get_segments("findings", panel, "inner"), [stats.binomtest(k, 4).proportion_ci() for k in counts]
        )
    assert sum(counts) > 0


def check_ratio_and_time(exported):
    ratios = [pool.groupby("scan").ve_ratio.median().reindex(range(4)) for pool in exported.pools]
    seconds = [exported.runs[exported.runs.algorithm == name].seconds for name in NAMES]
    for panel, values in (("VE ratio", ratios), ("Search time", seconds)):
        assert_close(exported.get_dots("ratio-and-time", panel), [item.mean() for item in values])
        assert_close(exported.get_dots("ratio-and-time", panel, "points"), pd.concat(values))
        intervals = [stats.ttest_1samp(item.dropna(), 0).confidence_interval() for item in values]
        actual = exported.get_segments("ratio-and-time", panel, "inner")
        np.testing.assert_allclose(
            np.array(actual, float), [item if item.low > 0 else (np.nan, np.nan) for item in intervals]
        )


def check_size(exported):
    for name in NAMES:
        observed, null = (
            pool.groupby(np.floor(np.log2(pool.area)))
            for table in (exported.scan_rows, exported.surrogate_rows)
            for pool in [table[table.algorithm == name].dropna(subset="ve")]
        )
        (line,), (band,) = exported.get_traces("size", name, "value"), exported.get_traces("size", name, "surrogates")
        assert_close([line["x"], line["y"]], [observed.area.median(), observed.ve.median()])
        assert_close(band["x"], [*null.area.median(), *null.area.median()[::-1]])
        assert_close(band["y"], [*null.ve.quantile(0.05), *null.ve.quantile(0.95)[::-1]])


def check_agreement(exported):
    def compute_agreement(a, b):
        pairs = [(exported.get_cells(scan, a), exported.get_cells(scan, b)) for scan in range(4)]
        return np.mean(
            [(compute_mean_best_jaccard(x, y) + compute_mean_best_jaccard(y, x)) / 2 for x, y in pairs if x and y]
        )

    assert_close(exported.get_traces("agreement")[0]["z"], [[compute_agreement(a, b) for b in NAMES] for a in NAMES])


def compute_clustering_error(predicted, truth):
    padded = predicted + [set()] * (len(truth) - len(predicted))
    matched = max(sum(len(a & b) for a, b in zip(order, truth, strict=True)) for order in permutations(padded))
    cells = set().union(*predicted, *truth)
    return 1 - matched / sum(
        max(sum(cell in members for members in side) for side in (predicted, truth)) for cell in cells
    )


def check_known(exported):
    scores = {
        "Recovery": lambda predicted, truth: compute_mean_best_jaccard(truth, predicted),
        "Relevance": compute_mean_best_jaccard,
        "Clustering error": compute_clustering_error,
    }
    for row, name in enumerate(NAMES):
        runs = exported.runs[exported.runs.algorithm == name]
        for panel, score in scores.items():
            values = [
                score(exported.get_cells(scan, name)[:3], exported.get_cells(scan, "planted")) for scan in runs.scan
            ]
            means = pd.Series(values).groupby(runs.noise.values).mean()
            trace = exported.get_traces("known", panel)[row]
            assert_close([trace["x"], trace["y"]], [means.index, means])
        by_any = exported.get_traces("known", "Recovery by any bicluster")[row]
        assert_close(by_any["y"], runs.groupby("noise").recovery_by_any.mean())
        assert (runs.recovery_by_any >= runs.recovery - 1e-12).all()


def test_every_chart_can_be_recomputed(exported):
    for key in exported.charts:
        globals()[f"check_{key.replace('-', '_')}"](exported)
    assert exported.checked == set(exported.charts) and "known" in exported.checked


def test_the_tables_of_medians_can_be_recomputed(exported):
    measures = [*METRICS, "rows", "columns", "area"]
    for row, pool, (_, stored) in zip(
        tabulate_medians(exported.summary, measures), exported.pools, exported.algorithms.iterrows(), strict=True
    ):
        assert row[1] == f"{len(pool):,}"
        for cell, measure in zip(row[2:], measures, strict=True):
            expected = pool[measure].agg(["median", "std"])
            assert_close([stored[f"median_{measure}"], stored[f"sd_{measure}"]], expected)
            actual = [float(part.strip("()").replace(",", "")) for part in cell.split()]
            assert actual == pytest.approx(list(expected), rel=5e-3)
