"""Small synthetic groups with a known ground truth."""

import numpy as np

from boldtile.engine.analyses.group.design import Design
from boldtile.engine.analyses.group.inputs import Member
from boldtile.engine.analyses.group.pool import Pool
from boldtile.engine.core.model import Biclusters, Scan
from boldtile.engine.datasets.episodes import inject_episodes
from boldtile.engine.datasets.group import make_correlated_noise
from boldtile.engine.io.participants import Variable

N_REGIONS, N_VOLUMES = 40, 100
CORE = list(range(4, 34, 3))


def simulate_scans(case_count, control_count, seed=0):
    """Cases come first. All scans share one steady connectivity, and each has an episode on random regions."""
    rng = np.random.default_rng(seed)
    loadings, simulated = rng.normal(0, 0.6, (N_REGIONS, 3)), []
    for i in range(case_count + control_count):
        halves = rng.permutation([rng.integers(25), 50 + rng.integers(25)])
        rows = [np.sort(rng.choice(N_REGIONS, 8, replace=False)), *[CORE] * (i < case_count)]
        episodes = Biclusters.from_lists(rows, [range(start, start + 25) for start in halves[: len(rows)]])
        simulated.append(
            Scan.from_array(
                inject_episodes(make_correlated_noise(rng, loadings, N_VOLUMES), episodes, 0.8, rng), f"sub-{i + 1:02}"
            )
        )
    return simulated


def write_scans(directory, group_scans, order=lambda number: slice(None)):
    directory.mkdir(parents=True, exist_ok=True)
    for i, scan in enumerate(group_scans):
        rows = np.arange(len(scan.data))[order(i)]
        header = ",".join(f"area {scan.names[row]}" for row in rows)
        np.savetxt(directory / f"{scan.name}.csv", scan.data[rows].T, "%.5f", ",", header=header, comments="")
    return directory


def make_pool(sets, n_regions=N_REGIONS, evidence=50.0):
    """Build a pool from a list of region sets per scan."""
    biclusters = [
        Biclusters.from_lists(
            [sorted(rows) for rows in scan_sets], [[0, 1]] * len(scan_sets), evidence=[evidence] * len(scan_sets)
        )
        for scan_sets in sets
    ]
    return Pool.from_biclusters(biclusters, [np.arange(n_regions)] * len(sets), n_regions)


def draw_region_sets(rng, count=3, n_regions=N_REGIONS):
    return [rng.choice(n_regions, rng.integers(3, 10), replace=False) for _ in range(count)]


def make_member(n_volumes=100, censored=(), tr=2.0, events=()):
    return Member("scan", 0, np.arange(N_REGIONS), np.isin(np.arange(n_volumes), censored), tr, events, np.nan, 1.0)


def make_variable(values, levels=(), column="x"):
    return Variable(column, np.array(values, float), levels)


def make_design(labels, subjects=None, sites=None, **fields):
    names = [f"s{subject}" for subject in (range(len(labels)) if subjects is None else subjects)]
    site = None if sites is None else make_variable(sites, ("A", "B", "C"), "site")
    return Design(names, make_variable(labels, ("case", "control"), "group"), site, **fields)
