import re
from dataclasses import asdict

import numpy as np
import pytest

from benchmarks.no_winner import find_winner_on_noise
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.compare import workflow
from boldtile.engine.analyses.compare.digest import Subject
from boldtile.engine.analyses.compare.persistence import read_summary
from boldtile.engine.analyses.compare.plan import make_plan
from boldtile.engine.analyses.compare.tables import TABLES
from boldtile.engine.analyses.replay import replay_analysis
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.datasets.patterns import Simulation, simulate_scans
from boldtile.engine.jobs.queue import Job
from boldtile.engine.storage import serialization
from boldtile.engine.tasks.compare import compare_scans


def compare_simulated(directory, names, surrogates=0, **settings):
    simulation = Simulation(regions=36, volumes=120, levels=1, repeats=2, **settings)
    scans = ((Subject(scan.name, truth, noise), scan) for scan, truth, noise in simulate_scans(simulation, 1))
    return workflow.run_comparison(scans, make_plan(names, surrogates=surrogates), OutputOptions(directory))


def make_noise_scans(count):
    return [
        (Subject(f"s{n}"), Scan.from_array(np.random.default_rng(n).standard_normal((12, 40)))) for n in range(count)
    ]


def strip_timings(summary):
    return [(entry["name"], entry["n_found"], entry["spread"]) for entry in summary["algorithms"]]


@pytest.mark.parametrize("seed", range(3))
def test_white_noise_has_no_winner(seed):
    assert find_winner_on_noise(seed, 2, (20, 60), ["episodes", "ccc", "ward"], 99) is None


def test_planted_episodes_have_a_winner_but_not_without_surrogates(tmp_path):
    verdict = compare_simulated(tmp_path / "a", ["episodes", "ward"], 99, max_noise=0.2)["verdict"]
    assert (verdict["winner"], verdict["null"]) == ("episodes", "transient")
    assert verdict["sentence"].startswith("Episodes suits this data best")
    assert compare_simulated(tmp_path / "b", ["episodes", "ward"], 0, max_noise=0.2)["verdict"]["winner"] is None


@pytest.mark.parametrize(
    ("amplitude_drops", "expected_pattern"),
    [
        ([True, True], "finds regions going quiet in 2 of 2 scans; no other algorithm does. Going quiet does not show"),
        ([True, False], "in 2 of 2 scans; no other algorithm does. In 1 of these scans the strongest is regions going"),
        ([False, False], "finds an episode beyond steady connectivity in 2 of 2 scans; no other algorithm does.$"),
    ],
)
def test_the_verdict_distinguishes_an_amplitude_drop_from_a_shared_signal(tmp_path, amplitude_drops, expected_pattern):
    scans = []
    for seed, is_drop in enumerate(amplitude_drops):
        rng = np.random.default_rng(seed)
        data = rng.standard_normal((40, 150))
        data[:15, 50:90] *= 0.4 if is_drop else 0.6
        data[:15, 50:90] += 0 if is_drop else 0.8 * rng.standard_normal(40)
        scans.append((Subject(f"s{seed}"), Scan.from_array(data)))
    summary = workflow.run_comparison(scans, make_plan(["episodes"], surrogates=99), OutputOptions(tmp_path))
    assert re.search(expected_pattern, summary["verdict"]["sentence"])
    assert [row[TABLES["runs"].header.index("quiet")] for row in TABLES["runs"].rows(tmp_path)] == amplitude_drops


def test_patterns_scattered_in_time_favour_isa_over_episodes(tmp_path):
    summary = compare_simulated(tmp_path, ["episodes", "isa"], pattern="constant", scattered=True, max_noise=0.2)
    episodes_recovery, isa_recovery = (entry["accuracy"][0]["recovery"]["value"] for entry in summary["algorithms"])
    assert isa_recovery > episodes_recovery + 0.3


def test_a_run_that_fails_and_a_scan_that_cannot_be_read_do_not_stop_the_rest(tmp_path, monkeypatch):
    original = pipeline.run_search

    def fail_on_isa(scan, settings, *args):
        if settings.algorithm == "isa":
            raise InputError("Not today.")
        return original(scan, settings, *args)

    monkeypatch.setattr(pipeline, "run_search", fail_on_isa)
    scans = [*make_noise_scans(1), (Subject("torn"), InputError("It is cut off."))]
    summary = workflow.run_comparison(scans, make_plan(["isa", "ccc"], surrogates=0), OutputOptions(tmp_path))
    assert summary["notes"] == ["torn was left out: It is cut off.", "ISA failed on s0: Not today."]
    assert [entry["n_found"] > 0 for entry in summary["algorithms"]] == [False, True]


def test_the_page_the_command_and_a_replay_agree_and_stored_runs_are_reused(tmp_path, space):
    plan = make_plan(["ccc", "kmeans"], surrogates=0)
    for subject, scan in make_noise_scans(2):
        with space.create_item("scan", subject.name, subject.name) as directory:
            serialization.save_scan(directory / "scan.npz", scan)
    first = compare_scans(Job(space, "j"), ["s0", "s1"], asdict(plan))["compare"]
    creation_times = {run.id: run.created for run in space.list_items("run")}
    compare_scans(Job(space, "j"), ["s0", "s1"], asdict(plan))
    assert len(creation_times) == 6 and creation_times == {run.id: run.created for run in space.list_items("run")}

    job_directory = space.get_item("compare", first).directory
    replay_analysis(job_directory, OutputOptions(tmp_path / "again"))
    expected = workflow.run_comparison(make_noise_scans(2), plan, OutputOptions(tmp_path / "command"))
    for directory in (job_directory, tmp_path / "again"):
        assert strip_timings(read_summary(directory)) == strip_timings(expected)


def test_the_studys_presets_and_a_sweep():
    names = [entry.name for entry in make_plan(preset="study").entries]
    assert len(names) == 13 and {"kmeans-regions", "ward-time", "bicpam"} <= set(names)
    assert len(make_plan(preset="sweep").entries) == 18
    swept = make_plan(["ccc", "xmotifs"], values={"ccc.symbols": ["3", "5"], "min_rows": 4}).entries
    assert [(entry.title, entry.values["min_rows"]) for entry in swept] == [
        ("CCC, symbols=3", 4),
        ("CCC, symbols=5", 4),
        ("XMotifs", 4),
    ]
    with pytest.raises(InputError, match="None of these algorithms has the setting 'colour'"):
        make_plan(["ccc"], values={"colour": "red"})


@pytest.mark.parametrize(("requested", "scans", "expected"), [(None, 1, 99), (None, 5, 19), (0, 5, 0), (50, 5, 50)])
def test_many_scans_default_to_fewer_surrogates(tmp_path, requested, scans, expected):
    summary = workflow.run_comparison(
        make_noise_scans(scans), make_plan(["ward-time"], surrogates=requested), OutputOptions(tmp_path)
    )
    assert summary["n_surrogates"] == expected
