"""Small scans with known ground truth."""

import numpy as np

from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Biclusters, Scan
from tests.support.inputs import simulate_ar1

ROWS, VOLUMES = np.arange(4, 28, 2), np.arange(50, 80)
EPISODE = Biclusters.from_lists([ROWS], [VOLUMES])


def make_connected(seed, regions=50, volumes=140):
    """Generate stationary noise with four shared sources."""
    mixing = np.random.default_rng([seed, 1]).standard_normal((regions, 4)) / 3
    return 0.75 * simulate_ar1(regions, volumes, 1000 + seed) + mixing @ simulate_ar1(4, volumes, 2000 + seed)


def add_episode(data, strength=0.8, signs=1, volumes=VOLUMES, seed=0):
    data, cells = data.copy(), np.ix_(ROWS, volumes)
    shared = np.reshape(signs, (-1, 1)) * simulate_ar1(1, len(volumes), 3000 + seed)
    data[cells] = np.sqrt(1 - strength) * data[cells] + np.sqrt(strength) * shared
    return data


def run_pipeline(data, algorithm="episodes", surrogates=19, **scan):
    return pipeline.run_pipeline(Scan.from_array(data, **scan), pipeline.RunSettings(algorithm, surrogates=surrogates))


def compute_overlap(biclusters, k=0, volumes=VOLUMES):
    """Compute the cell Jaccard index of bicluster `k` with the planted episode."""
    common = np.isin(biclusters.get_rows(k), ROWS).sum() * np.isin(biclusters.get_columns(k), volumes).sum()
    return common / (biclusters.n_rows[k] * biclusters.n_columns[k] + len(ROWS) * len(volumes) - common)
