"""Slow reference implementations of the numeric kernels, written directly from the definitions."""

from itertools import permutations

import numpy as np

from boldtile.engine import algorithms
from boldtile.engine.core.model import Biclusters, Scan


def find_biclusters(name, data, preset="default", seed=0, **values):
    algorithm = algorithms.get_algorithm(name)
    scan = data if isinstance(data, Scan) else Scan.from_array(data)
    return algorithm.find(scan, algorithm.parameters.resolve(values, preset), seed)


def to_pairs(biclusters):
    return [(biclusters.get_rows(k).tolist(), biclusters.get_columns(k).tolist()) for k in range(len(biclusters))]


def make_planted_blocks(seed=0, level=3.0):
    """Return noise with three constant blocks, and those blocks."""
    rng = np.random.default_rng(seed)
    data = rng.standard_normal((120, 90))
    rows, columns = [range(20), range(30, 46), range(60, 74)], [range(5, 20), range(30, 43), range(60, 72)]
    for block_rows, block_columns in zip(rows, columns, strict=True):
        block = np.ix_(block_rows, block_columns)
        data[block] = level + 0.3 * data[block]
    return data, Biclusters.from_lists(rows, columns)


def to_cell_sets(biclusters):
    return [{(i, j) for i in rows for j in columns} for rows, columns in to_pairs(biclusters)]


def compute_best_matching(weights):
    weights = weights if len(weights) <= weights.shape[1] else weights.T
    orders = permutations(range(weights.shape[1]), len(weights))
    return max(sum(weights[i, j] for i, j in enumerate(order)) for order in orders)


def run_isa(data, start, thresholds, directions):
    """Return unit-norm row and column scores and robustness; None if the scores vanish or do not converge."""

    def apply_threshold(scores, threshold, direction):
        distance = (scores - scores.mean()) / scores.std(ddof=1)
        thresholded = scores * ({"above": distance, "below": -distance, "both": abs(distance)}[direction] > threshold)
        return thresholded / np.linalg.norm(thresholded) if thresholded.any() else None

    by_row = (data - data.mean(axis=1, keepdims=True)) / data.std(axis=1, ddof=1, keepdims=True)
    by_column = (data - data.mean(axis=0)) / data.std(axis=0, ddof=1)
    r, history = np.isin(np.arange(len(data)), start).astype(float), []
    for _ in range(100):
        c = apply_threshold(by_column.T @ r, thresholds[1], directions[1])
        r = None if c is None else apply_threshold(by_row @ c, thresholds[0], directions[0])
        if r is None:
            return None
        history.append((r, c))
        if len(history) > 3 and all(np.corrcoef(a, b)[0, 1] > 0.99 for a, b in zip((r, c), history[-4], strict=True)):
            return r, c, np.sqrt(max(0, c @ by_column.T @ r) * max(0, r @ by_row @ c))
    return None


def compute_fabia_posterior(x, loadings, noise, precisions):
    """Invert one matrix per volume. `loadings` is factors x regions."""
    weighted = loadings / noise
    covariances = np.array([np.linalg.inv(weighted @ loadings.T + np.diag(w)) for w in precisions.T])
    means = np.einsum("jkl,lj->kj", covariances, weighted @ x)
    return means, np.einsum("jkk->kj", covariances), covariances.sum(axis=0)


def fit_fabia(x, loadings, alpha, cycles):
    noise, precisions = np.full(len(x), 0.2), np.ones((len(loadings), x.shape[1]))
    for _ in range(cycles):
        means, variances, summed = compute_fabia_posterior(x, loadings, noise, precisions)
        precisions = np.maximum(1, (0.001 + variances + means**2) ** -0.5)
        cross = x @ means.T
        fitted = cross @ np.linalg.inv(0.001 * np.eye(len(means)) + summed + means @ means.T)
        loadings = (np.sign(fitted) * np.maximum(0, abs(fitted) - alpha * noise[:, None])).T
        noise = np.maximum(0.001, (x**2).mean(axis=1) - (loadings.T * cross).sum(axis=1) / x.shape[1])
    return loadings, noise, precisions


def run_xmotifs(symbols, rng, seeds, sets, set_size, window, min_columns):
    m, remaining, motifs = symbols.shape[1], list(range(len(symbols))), []
    while True:
        best, area = ([0, 0], []), 4
        for _ in range(seeds):
            seed = int(rng.random() * m)
            neighbours = [j for j in range(m) if abs(j - seed) <= window]
            for _ in range(sets):
                sample = {seed}
                while len(sample) <= set_size:
                    sample.add(neighbours[int(rng.random() * len(neighbours))])
                rows = [i for i in remaining if len({symbols[i, j] for j in sample}) == 1]
                columns = np.flatnonzero((symbols[rows] == symbols[rows, seed, None]).all(axis=0)).tolist()
                if len(rows) >= len(best[0]) and len(columns) >= min_columns and len(rows) * len(columns) > area:
                    best, area = (rows, columns), len(rows) * len(columns)
        if area == 4:
            return motifs
        motifs.append(best)
        remaining = [i for i in remaining if i not in best[0]]
