"""Whether a scan has connectivity states, and how many.

The similarities are averaged in blocks of time and smoothed. k states then give k - 1 large eigenvalues. They must
exceed two null distributions, because each alone fails on some stationary noise: permuted blocks ignore
autocorrelation, and randomised phases ignore spikes and heavy tails.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.state_search.blocks import MAX_STATES, BlockLayout
from boldtile.engine.core.parallel import map_in_threads
from boldtile.engine.evaluation.surrogates import randomise_phases

N_TESTED_EIGENVALUES = 3
MIN_EXCESS = 1.1
"""An eigenvalue of this many times the 95th percentile of the null's largest counts as a state."""
MIN_EXCESS_AT_GAP, MIN_GAP = 0.8, 1.6
"""So does a smaller one, if it is `MIN_GAP` times the next."""
WINDOWS_PER_GAP = 6
"""The spectrum of a small matrix falls steeply in any case, so a gap after k eigenvalues needs k times this size."""
SCREENING_COUNT, SCREENING_P = 19, 0.25
"""Drawing stops after this many surrogates if p exceeds this value, since it can then hardly fall to 0.05."""


class StateTest(NamedTuple):
    p_value: float
    n_states: int
    """The count to fit if the test rejects: at least 2."""


def _compute_p_value(spectra: NDArray) -> float:
    """Rank the first of `spectra` by its largest standardised sum of leading eigenvalues, over views and widths."""
    sums = spectra[..., :N_TESTED_EIGENVALUES].cumsum(axis=-1).reshape(len(spectra), -1)
    deviations = sums - np.median(sums, axis=0)
    statistics = (deviations / (np.abs(deviations).mean(axis=0) + 1e-12)).max(axis=1)
    return float(np.mean(statistics >= statistics[0] - 1e-9))


def _count_states(excess: NDArray, layout: BlockLayout) -> int:
    """Return 1 plus the largest count of large eigenvalues in any view and width of `excess`, and at least 2."""
    current, following = excess[..., :-1], excess[..., 1:]
    is_resolved = WINDOWS_PER_GAP * np.arange(1, MAX_STATES) <= [[len(smoother)] for smoother in layout.smoothers]
    is_large = (current > MIN_EXCESS) | (is_resolved & (current > MIN_EXCESS_AT_GAP) & (current > MIN_GAP * following))
    return 2 + int(np.nonzero(is_large & (excess[..., :1] > MIN_EXCESS))[-1].max(initial=0))


def run_state_test(layout: BlockLayout, n_surrogates: int, seed: int, alpha: float) -> StateTest:
    """Test against permuted blocks and then, unless p already exceeds `alpha`, against randomised phases."""
    embedding = layout.embedding

    def permute_blocks(index: int) -> NDArray[np.float64]:
        order = np.random.default_rng([seed, 0, index]).permutation(layout.n_blocks)
        return layout.compute_spectra(layout.matrices.take(order, axis=1).take(order, axis=2))

    def draw_phases(index: int) -> NDArray[np.float64]:
        scores, rng = np.zeros_like(embedding.scores), np.random.default_rng([seed, 1, index])
        for run in embedding.runs:
            scores[:, run] = randomise_phases(embedding.scores[:, run], rng, shared=True)
        return layout.compute_spectra(layout.compute_matrices(scores))

    p_value, thresholds = 0.0, np.full(layout.spectra.shape[:2], 1e-12)
    for draw_spectra in (permute_blocks, draw_phases):
        if p_value <= alpha:
            spectra = np.array([layout.spectra, *map_in_threads(draw_spectra, range(SCREENING_COUNT), ahead=8)])
            if _compute_p_value(spectra) <= SCREENING_P:
                spectra = np.array([*spectra, *map_in_threads(draw_spectra, range(SCREENING_COUNT, n_surrogates), 8)])
            p_value = max(p_value, _compute_p_value(spectra))
            thresholds = np.maximum(thresholds, np.quantile(spectra[1:, :, :, 0], 0.95, axis=0))
    return StateTest(p_value, _count_states(layout.spectra / thresholds[:, :, None], layout))
