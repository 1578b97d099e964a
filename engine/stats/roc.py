"""ROC curves and their areas, for many permutations or resamples at once."""

import numpy as np
from numpy.typing import NDArray

N_RESAMPLES = 1000
GRID = np.linspace(0, 1, 51)


def compute_auc(scores: NDArray, positive: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return, for each column, the probability that a positive scores above a negative; ties count half."""
    from scipy.stats import rankdata

    count, rank_sums = positive.sum(axis=0), (rankdata(scores, axis=0) * positive).sum(axis=0)
    return (rank_sums - count * (count + 1) / 2) / (count * (len(scores) - count))


def compute_curves(scores: NDArray, positive: NDArray[np.bool_], weights: NDArray) -> tuple[NDArray, NDArray]:
    """Return false and true positive rates at each distinct score, descending, per row of `weights` (resamples)."""
    order = np.argsort(-scores, kind="stable")
    ends = np.r_[0, 1 + np.flatnonzero(np.diff(scores[order], append=-np.inf))]
    sums = ((weights * mask)[:, order].cumsum(axis=1) for mask in (~positive, positive))
    fp, tp = (np.pad(counts, ((0, 0), (1, 0)))[:, ends] for counts in sums)
    return fp / fp[:, -1:], tp / tp[:, -1:]


def draw_resamples(subjects: NDArray, positive: NDArray[np.bool_], rng: np.random.Generator) -> NDArray:
    """Return resamples x scans counts from a bootstrap over `subjects`, omitting resamples that lack a class."""
    codes = np.unique(subjects, return_inverse=True)[1]
    count = codes.max() + 1
    weights = rng.multinomial(count, np.full(count, 1 / count), N_RESAMPLES)[:, codes]
    return weights[weights[:, positive].any(axis=1) & weights[:, ~positive].any(axis=1)]


def compute_interval(area: float, positives: int, negatives: int) -> list[float]:
    """Return the range of true AUCs within 1.96 of their own standard errors (Hanley and McNeil) of `area`.

    Unlike a bootstrap interval, this does not collapse to a point when a small sample is perfectly separated.
    """
    auc = np.linspace(0, 1, 2001)
    pairs = ((positives + negatives) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    compatible = auc[(area - auc) ** 2 <= 1.96**2 * auc * (1 - auc) * (1 + pairs) / (positives * negatives)]
    return [float(compatible.min(initial=area)), float(compatible.max(initial=area))]


def summarise_curve(
    scores: NDArray, positive: NDArray[np.bool_], subjects: NDArray, weights: NDArray
) -> tuple[dict, NDArray]:
    """Return the curve with a 95% bootstrap band and its AUC with a 95% interval; and the AUC of each resample."""
    (fpr,), (tpr,) = compute_curves(scores, positive, np.ones((1, len(scores))))
    fprs, tprs = compute_curves(scores, positive, weights)
    band = np.quantile([np.interp(GRID, x, y) for x, y in zip(fprs, tprs, strict=True)], [0.025, 0.975], axis=0)
    curve = {"false": fpr.round(4).tolist(), "true": tpr.round(4).tolist(), "band": band.round(4).tolist()}
    area, sizes = float(np.trapezoid(tpr, fpr)), [len(np.unique(subjects[mask])) for mask in (positive, ~positive)]
    return {"auc": area, "interval": compute_interval(area, *sizes), "roc": curve}, np.trapezoid(tprs, fprs, axis=1)
