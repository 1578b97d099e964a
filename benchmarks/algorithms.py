"""Time the algorithms and their peers on one thread, with the study preset unless a case overrides it.

    python -m benchmarks.algorithms [NAME...] [--input INPUT] [--no-peers]
    python -m benchmarks.algorithms --defaults [NAME...] [--input INPUT]

The second form gives the time and peak memory of a whole run with default settings and no surrogates.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from benchmarks.cases import Timing, collect_cases, load_input_matrix, make_search_function
from benchmarks.peers import Measurement, Peer, time_call
from benchmarks.unit import measure_time_unit
from boldtile.engine import algorithms
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Scan
from boldtile.engine.tasks.precompilation import precompile_kernels


def _prepare_call(case: Timing) -> Callable[[], int]:
    if case.prepare:
        return case.prepare(load_input_matrix(case.input))
    search = make_search_function(case.algorithm, load_input_matrix(case.input), case.values)
    return lambda: len(search())


def _format_comparison(timing: Measurement, peer: Peer, peer_timing: Measurement | None) -> str:
    if peer_timing is None:
        return f"{peer.name}: not installed"
    bound, speedup = "" if peer_timing.finished else "over ", peer_timing.seconds / timing.seconds
    count_text = "" if peer_timing.count is None else f", {peer_timing.count:,} found"
    return f"{peer.name}: {bound}{peer_timing.seconds:.3g} s{count_text}, **{bound}{speedup:.1f}x**"


def compare_with_peers(cases: list[Timing], with_peers: bool) -> None:
    print("| algorithm | input | found | CPU s | U | peers |\n|---|---|---|---|---|---|")
    for case in cases:
        call = _prepare_call(case)
        call()  # loads the kernels
        timing = time_call(call)
        data, selected_peers = load_input_matrix(case.input), case.peers if with_peers else ()
        peers = [_format_comparison(timing, peer, peer.measure(data)) for peer in selected_peers]
        name = " ".join([case.algorithm, *(f"{key}={value}" for key, value in case.values.items())])
        cells = f"{timing.count:,} | {timing.seconds:.3g} | {timing.seconds / measure_time_unit():.3g}"
        print(f"| {name} | {case.input} | {cells} | {'; '.join(peers)} |", flush=True)


def _measure_default_run(name: str, input_name: str) -> tuple[int, float, float]:
    """Return the number of biclusters, the CPU seconds, and the peak memory of this process in MB."""
    precompile_kernels(name)
    scan = Scan.from_array(load_input_matrix(input_name))
    start = time.process_time()
    result = pipeline.run_pipeline(scan, pipeline.RunSettings(name, surrogates=0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return result.n_found, time.process_time() - start, peak


def benchmark_defaults(names: list[str], input_name: str) -> None:
    print(f"| defaults on {input_name} | found | CPU s | peak MB |\n|---|---|---|---|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in names:
            count, seconds, peak = pool.submit(_measure_default_run, name, input_name).result()
            print(f"| {name} | {count:,} | {seconds:.3g} | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="algorithms; all if none is given")
    parser.add_argument("--input", help="only this input, such as sub1 or 1000x1200")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--defaults", action="store_true")
    arguments = parser.parse_args()
    os.environ["BOLDTILE_THREADS"] = "1"
    if arguments.defaults:
        benchmark_defaults(arguments.names or algorithms.list_names(), arguments.input or "400x1200")
        return
    print(f"U = {measure_time_unit():.3f} s\n")
    cases = [case for case in collect_cases("TIMINGS") if case.algorithm in (arguments.names or [case.algorithm])]
    compare_with_peers([case for case in cases if arguments.input in (None, case.input)], not arguments.no_peers)


if __name__ == "__main__":
    main()
