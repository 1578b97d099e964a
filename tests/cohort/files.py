"""Write small simulated cohorts to files."""

import numpy as np

from boldtile.engine.datasets import cohort as simulate

REGIONS = [f"Area{k}" for k in range(28)]


def simulate_subjects(patients=36, controls=12, subtypes=3, seed=0):
    """Return each subject's regions x volumes series by id, and their subtypes (-1 for a control)."""
    rng = np.random.default_rng(seed)
    truth = np.r_[np.arange(patients) % subtypes, np.full(controls, -1)]
    series = simulate.simulate_series(rng, np.arange(len(REGIONS)) % 7, truth - (subtypes == 1), 1.6, 0.15)
    return dict(zip(simulate.make_subject_ids(len(truth)), series, strict=True)), truth


def write_series(directory, series, names=REGIONS):
    directory.mkdir(exist_ok=True)
    for id, x in series.items():
        np.savetxt(directory / f"{id}_timeseries.tsv", x.T, "%.4f", "\t", header="\t".join(names), comments="")
    return directory


def write_participants(path, ids, truth):
    """The outcome decreases with the planted subtype; site and age are independent of it."""
    rng = np.random.default_rng(1)
    lines = [
        f"{id}\t{'control' if k < 0 else 'patient'}\t{30 - 8 * k + rng.normal():.1f}\t"
        f"{'AB'[i // 3 % 2]}\t{rng.integers(20, 60)}"
        for i, (id, k) in enumerate(zip(ids, truth, strict=True))
    ]
    path.write_text("\n".join(["participant_id\tgroup\toutcome\tsite\tage", *lines]) + "\n")
    return path
