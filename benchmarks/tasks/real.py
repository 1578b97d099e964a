"""Activations and states on real task scans. Each collection is reported in two halves."""

import argparse

import numpy as np

from benchmarks.tasks import scans
from benchmarks.tasks.trials import compute_block_mcc, search_and_test, select_first_finding
from boldtile.engine.core.model import Kind, Scan
from boldtile.engine.evaluation.verdicts import ALPHA


def describe_first_finding(scan: Scan, algorithm: str) -> str:
    biclusters, statistics = search_and_test(scan, algorithm=algorithm)
    assert statistics
    cell = select_first_finding(biclusters, statistics)
    k = int(statistics.indices[cell[0]])
    text = f"{statistics.contrasts[cell[1]].name}, t = {statistics.t[cell]:.1f}, p = {statistics.p_corrected[cell]:.1g}"
    if scan.tr and all(event.duration for event in scan.events):
        text += f", MCC {compute_block_mcc(scan, biclusters, k, scan.tr):.2f}"
    return f"{text}: {' '.join(scan.names[row] for row in biclusters.get_rows(k))}"


def report_halves(title: str, p_values: list[float]) -> None:
    first, second = np.array_split(np.array(p_values) <= ALPHA, 2)
    print(f"{title}: {first.sum()} of the first {len(first)}, {second.sum()} of the other {len(second)}")
    print("  p:", *(f"{p:.2g}" for p in p_values))


def report_working_memory(algorithm: str) -> None:
    results = [search_and_test(scan, ["2bk_* - 0bk_*"], algorithm)[1] for scan in scans.load_working_memory_scans()]
    tests = [(result.p_corrected[:, -1], result.t[:, -1]) for result in results if result]
    report_halves("hcp_wm, a network for 2bk_* - 0bk_*", [p.min() for p, _ in tests])
    report_halves("hcp_wm, one that is higher in 2-back", [p[t > 0].min(initial=1) for p, t in tests])


def report_multitask(algorithm: str) -> None:
    results = [search_and_test(scan, algorithm=algorithm) for scan in scans.load_multitask_scans()]
    tests = [(task.p_corrected, biclusters.kinds[task.indices] == Kind.STATE) for biclusters, task in results if task]
    for index, condition in enumerate(("rest", "memory", "video", "math")):
        p_values = [p[states, index].min(initial=1) for p, states in tests]
        report_halves(f"multitask, a state for {condition}", p_values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--auto", action="store_true", help="run `auto` instead of `activations` and `states`")
    activations, states = ("auto", "auto") if parser.parse_args().auto else ("activations", "states")
    for name in ("moae", "facerep"):
        for title, atlas in (("AAL", None), ("Schaefer 100", scans.SCHAEFER_100)):
            print(f"{name}, {title}: {describe_first_finding(scans.load_real_scan(name, atlas), activations)}")
    report_working_memory(activations)
    report_multitask(states)


if __name__ == "__main__":
    main()
