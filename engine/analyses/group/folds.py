"""Cross-validation folds, and the label permutations that are valid for them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.group.design import Design
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count
from boldtile.engine.stats.permutation_tests import generate_permutations

MIN_SUBJECTS = 3
"""Per group."""


@dataclass(frozen=True, eq=False)
class Folds:
    """`scans` holds the indices of the labelled scans; the other arrays are parallel to it."""

    scans: NDArray[np.intp]
    positive: NDArray[np.bool_]
    subjects: NDArray[np.intp]
    fold: NDArray[np.intp]

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def permute_labels(self, count: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Return scans x `count` labels, permuted between a fold's subjects, or within subjects if any has both."""
        _, first_scans, codes = np.unique(self.subjects, return_index=True, return_inverse=True)
        if (self.positive[first_scans][codes] != self.positive).any():
            return self.positive[np.vstack(list(generate_permutations(codes, count, rng)))].T
        permutations = np.vstack(list(generate_permutations(self.fold[first_scans], count, rng)))
        return self.positive[first_scans][permutations][:, codes].T


def _assign_folds(positive: NDArray[np.bool_], subjects: NDArray, n_folds: int, seed: int) -> NDArray[np.intp]:
    from sklearn.model_selection import StratifiedKFold

    _, codes = np.unique(subjects, return_inverse=True)
    strata = np.bincount(codes, positive) > np.bincount(codes, ~positive)
    if np.bincount(strata, minlength=2).min() < n_folds:  # some subjects have scans with both labels
        strata[:] = False
    fold = np.empty(len(strata), np.intp)
    for index, (_, test) in enumerate(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(strata, strata)):
        fold[test] = index
    return fold[codes]


def make_folds(design: Design, n_folds: int, seed: int) -> Folds | None:
    """Return None if `design.predict` is None. A subject's scans always share a fold."""
    if (labels := design.predict) is None:
        return None
    sites = design.hold_out
    scans = np.flatnonzero(np.isfinite(labels.values + (sites.values if sites else 0)))
    positive, subjects = labels.values[scans] == 0, design.subject_codes[scans]
    sizes = [len(np.unique(subjects[mask])) for mask in (positive, ~positive)]
    if min(sizes) < MIN_SUBJECTS:
        raise InputError(
            f"Classification takes at least {MIN_SUBJECTS} subjects in each group, and {labels.column} = "
            f"{labels.levels[int(np.argmin(sizes))]} has {format_count(min(sizes), 'subject')}."
        )
    if sites is None:
        return Folds(scans, positive, subjects, _assign_folds(positive, subjects, min(n_folds, *sizes), seed))
    levels, fold = np.unique(sites.values[scans].astype(int), return_inverse=True)
    if len(set(zip(subjects, fold, strict=True))) > len(set(subjects)):
        raise InputError(f"Some subjects have scans under more than one {sites.column}, so it cannot be held out.")
    for index, level in enumerate(levels):
        if len(np.unique(positive[fold != index])) < 2:
            raise InputError(
                f"Without {sites.column} = {sites.levels[level]}, the training scans do not contain both groups. "
                "Hold out another column, or none."
            )
    return Folds(scans, positive, subjects, fold)
