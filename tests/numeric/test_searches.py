"""Properties shared by all the numeric algorithms."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.agreement import compute_summary, find_discrepancies, read_peer_summaries
from benchmarks.cases.numeric import AGREEMENTS
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Scan
from boldtile.engine.core.parameters import PRESETS
from boldtile.engine.datasets.example import make_example_scan
from boldtile.engine.evaluation.matching import compute_recovery
from tests.numeric import naive

BICLUSTERERS = ["xmotifs", "isa", "fabia", "spectral", "consensus"]
BASELINES = ["kmeans", "ward", "spectral-clustering"]


def make_degenerate_scans():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((12, 20))
    return {
        "rank one": np.outer(noise[:, 0], noise[0]),
        "additive": np.add.outer(noise[:, 0], noise[0]),
        "copies": np.tile(noise[:3], (4, 1)),
        "spikes": np.eye(12, 20),
        "zero volume": abs(noise) * (np.arange(20) != 3),
        "two volumes": noise[:, :2],
        "two regions": noise[:2],
        "raw units": 1e4 + 50 * noise,
        "tiny units": 1e-13 * noise,
    }


@pytest.mark.parametrize("name", BICLUSTERERS)
def test_the_default_ranks_planted_blocks_first(name):
    data, truth = naive.make_planted_blocks()
    assert compute_recovery(naive.find_biclusters(name, data).biclusters.take(slice(6)), truth) > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, {}) for name in BICLUSTERERS[:-1] + BASELINES),
        *((name, {"axis": "time"}) for name in BASELINES),
        *(("spectral", {"normalisation": method}) for method in ("irrc", "bistochastic")),
    ],
)
def test_degenerate_scans_give_the_same_result_twice_and_no_warning(name, values, preset):
    for kind, data in make_degenerate_scans().items():
        first, second = (
            naive.to_pairs(naive.find_biclusters(name, data, preset, **values).biclusters) for _ in range(2)
        )
        assert first == second, kind


@pytest.mark.parametrize("name", BICLUSTERERS + BASELINES)
def test_the_time_limit_stops_the_search_and_is_reported(name):
    result = naive.find_biclusters(name, np.random.default_rng(0).standard_normal((500, 1500)), max_seconds=0.001)
    assert not result.complete and any("max_seconds" in note.text for note in result.notes)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("isa", {}),
        ("fabia", {"factors": 5}),
        ("xmotifs", {"symbols": 5, "repeats": 1}),
        ("spectral", {"within_variation": 1000}),
    ],
)
def test_the_study_preset_agrees_with_r(name, values, shared):
    case = replace(next(c for c in AGREEMENTS if (c.algorithm, c.values) == (name, values)), seeds=6)
    reference = read_peer_summaries(case)
    assert find_discrepancies(compute_summary(case, "sub1"), reference["sub1"]) == []
    assert "recovery" not in find_discrepancies(compute_summary(case, "planted_const"), reference["planted_const"])


@pytest.mark.parametrize("name", BICLUSTERERS + BASELINES)
def test_the_default_is_invariant_to_each_regions_mean_and_scale(name):
    data = make_example_scan().data
    gains = 2.0 ** np.random.default_rng(0).integers(-8, 8, (len(data), 1))
    result, rescaled = (naive.find_biclusters(name, matrix) for matrix in (data, gains * (data + 100)))
    assert result.complete and len(result.biclusters) >= 3
    assert compute_recovery(rescaled.biclusters, result.biclusters) > 0.95


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [("spectral", "within_variation", 1e-9), ("xmotifs", "min_share", 1), ("fabia", "alpha", 10)],
)
def test_an_empty_result_names_the_responsible_setting(name, setting, value):
    scan = Scan.from_array(np.random.default_rng(0).standard_normal((30, 40)))
    result = pipeline.run_pipeline(scan, pipeline.RunSettings(name, values={setting: value}))
    assert len(result.biclusters) == 0 and setting in result.notes[-1].text
