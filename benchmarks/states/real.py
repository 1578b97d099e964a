"""The default run's states on real scans, with the events unseen."""

from collections import Counter

import numpy as np

from benchmarks.chance.scans import load_multitask
from benchmarks.states.baselines import N_STATES, TUNING_COUNT, load_task_labels, score_labels
from benchmarks.tasks.scans import REST_COLLECTIONS, load_rest_scans, load_working_memory_scans
from boldtile.engine.analyses.common.pipeline import RunSettings, find_biclusters
from boldtile.engine.core.model import Scan, States


def find_states(scan: Scan, n_states: int | None = None) -> States:
    states = find_biclusters(scan, RunSettings(values={"n_states": n_states}))[1].states
    assert states
    return states


def _format_counts(partitions: list[States]) -> str:
    counts = Counter(states.n_states for states in partitions)
    return ", ".join(f"{n_states} in {count}" for n_states, count in sorted(counts.items()))


def main() -> None:
    scans = list(load_multitask().values())
    tasks, selected = load_task_labels(scans[0]), [*map(find_states, scans)]
    fixed = [find_states(scan, N_STATES) for scan in scans]
    print("| multitask, ARI | first half | second half | all | median | lowest |\n|---|---|---|---|---|---|")
    for name, partitions in ((f"n_states={N_STATES}", fixed), ("count selected", selected)):
        scores = np.array([score_labels(states.labels, tasks) for states in partitions])
        values = *(part.mean() for part in (*np.split(scores, [TUNING_COUNT]), scores)), np.median(scores), scores.min()
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |")
    print(f"\n| scans | state counts |\n|---|---|\n| multitask | {_format_counts(selected)} |", flush=True)
    collections = {name: load_rest_scans(name) for name in REST_COLLECTIONS if name != "cropped"}
    for name, collection in (collections | {"hcp_wm": load_working_memory_scans()}).items():
        print(f"| {name} | {_format_counts([*map(find_states, collection)])} |", flush=True)


if __name__ == "__main__":
    main()
