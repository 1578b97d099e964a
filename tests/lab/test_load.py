from benchmarks.load import run_load_test
from tests.support.harness import BOLDTILE
from tests.support.inputs import write_table


def test_concurrent_users_get_the_same_results_as_the_cli(tmp_path):
    scan = write_table(tmp_path / "scan.tsv")
    cases = [(scan, "episodes", 1), (scan, "ccc", 2)]
    report = run_load_test(tmp_path, BOLDTILE, users=4, seconds=600, jobs=12, pause=0, cases=cases)
    assert (report.job_count, report.errors) == (12, [])
