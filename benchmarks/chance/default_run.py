"""False alarms of the default run: how often a scan with steady connectivity gets any finding. It resumes."""

from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.chance.scans import NOISE_KINDS, TR, add_spikes, apply_band_pass, load_multitask, simulate_noise
from benchmarks.chance.trial_cache import TrialCache
from benchmarks.chance.trials import create_parser
from benchmarks.tasks.designs import DESIGN_KINDS, invent_design
from benchmarks.tasks.scans import load_rest_scans
from boldtile.engine.algorithms.auto import ALPHA_FRACTIONS
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Kind, Scan
from boldtile.engine.evaluation.surrogates import randomise_phases
from boldtile.engine.evaluation.verdicts import ALPHA

CELLS = (*NOISE_KINDS, "band-passed-spikes", "randomised-real")
TESTS = ("states", "episodes", "steady networks", "any", "task, with invented events", "any, with invented events")


@cache
def _load_real_collections() -> list[list[Scan]]:
    return [list(load_multitask().values()), *map(load_rest_scans, ("hcp_movie/rest", "hcp_rest", "abide", "study"))]


def simulate_null_scan(cell: str, seed: int) -> Scan:
    rng = np.random.default_rng([seed, 2])
    if cell == "randomised-real":
        collection = (collections := _load_real_collections())[seed % len(collections)]
        scan = collection[seed // len(collections) % len(collection)]
        return Scan.from_array(randomise_phases(scan.data, rng, shared=True), tr=scan.tr)
    if cell == "band-passed-spikes":  # spikes before the filter, as in a real scan; in every other scan, four
        data = add_spikes(simulate_noise("connected", seed + 50_000).data, rng)
        return Scan.from_array(apply_band_pass(add_spikes(data, rng) if seed % 2 else data), tr=TR)
    return replace(simulate_noise(cell, seed), tr=TR)


def list_false_alarms(cell: str, seed: int, surrogates: int) -> list[bool]:
    """Return whether each of `TESTS` rejects. A steady network is a false alarm only among independent regions."""
    scan, settings = simulate_null_scan(cell, seed), pipeline.RunSettings(seed=seed, surrogates=surrogates)
    kind, seconds = DESIGN_KINDS[seed % len(DESIGN_KINDS)], scan.n_volumes * (scan.tr or TR)
    scan = replace(scan, events=invent_design(kind, seconds, np.random.default_rng([seed, 3]))[0])
    result = pipeline.run_search(scan, settings)
    p_task = result.biclusters.get_field("p_task")
    if cell != "independent":  # saves the surrogates of a test whose null hypothesis is false
        result = replace(result, biclusters=result.biclusters.take(result.biclusters.kinds != Kind.STEADY))
    *_, result = pipeline.compute_significance(scan, settings, replace(result, task=None))
    biclusters, p_states = result.biclusters, result.states and result.states.p_value
    p_episodes = biclusters.get_field("p_transient")[biclusters.kinds == Kind.EPISODE]
    p_steady, ratio = (
        biclusters.get_field("p_coupled"),
        ALPHA_FRACTIONS.surrogates / ALPHA_FRACTIONS.surrogates_with_task,
    )
    p_values = np.array([p_states or 1]), p_episodes, p_steady, np.r_[p_states or 1, p_episodes, p_steady], p_task
    p_with_events = np.r_[p_states or 1, ratio * p_episodes, ratio * p_steady, p_task]
    return [bool((p <= ALPHA).any()) for p in (*p_values, p_with_events)]


def _format_row(name: str, trials: list[list[bool]]) -> str:
    return f"| {name} | {' | '.join(f'{rate:.1%}' for rate in np.mean(trials, axis=0))} |"


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--cells", nargs="+", choices=CELLS, default=CELLS)
    parser.add_argument("--scans", type=int, default=200)
    args, trial_cache, all_trials = parser.parse_args(), TrialCache("default-run"), []
    seeds = range(args.first_seed, args.first_seed + args.scans)
    print(f"| scans | {' | '.join(TESTS)} |\n{'|---' * 7}|")
    for cell in args.cells:
        trials = [trial_cache.run_trial(list_false_alarms, cell, seed, args.surrogates) for seed in seeds]
        all_trials += trials
        print(_format_row(cell, trials), flush=True)
    print(_format_row(f"all {len(all_trials):,}", all_trials))


if __name__ == "__main__":
    main()
