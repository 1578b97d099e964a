import numpy as np

from benchmarks.agreement import find_discrepancies
from benchmarks.peers import make_r_peer, run_r_biclustering
from tests.numeric import naive


def test_a_difference_is_reported_only_beyond_its_tolerance():
    reference = {"kept": 100, "median_rows": 8, "recovery": 0.5}
    assert find_discrepancies({"kept": 125, "median_rows": 6, "recovery": 0.9}, reference) == []
    assert find_discrepancies({"kept": 126, "median_rows": 5.9, "recovery": 0.44}, reference) == list(reference)


def test_a_missing_rscript_is_not_an_error(monkeypatch, tmp_path):
    monkeypatch.delenv("BOLDTILE_RSCRIPT", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert make_r_peer("isa2", "0").measure(np.eye(2)) is None


def test_r_biclusters_are_parsed_per_seed(monkeypatch, tmp_path):
    program = tmp_path / "Rscript"
    program.write_text("#!/bin/sh\necho 'a remark'\necho 'member 2 0 3 | 1 2 '\necho 'member 2 4 5 | 0 7 '\n")
    program.chmod(0o755)
    monkeypatch.setenv("BOLDTILE_RSCRIPT", str(program))
    runs = run_r_biclustering("isa2", "", np.eye(2), seeds=2)
    assert [naive.to_pairs(run) for run in runs] == [[], [([0, 3], [1, 2]), ([4, 5], [0, 7])]]
