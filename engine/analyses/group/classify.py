"""Cross-validated classification of two groups. Modules and classifier are both fitted on training scans only."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.group.folds import Folds
from boldtile.engine.analyses.group.inputs import AlignedScans
from boldtile.engine.analyses.group.modules import Module, find_modules
from boldtile.engine.analyses.group.pool import Pool
from boldtile.engine.analyses.group.settings import GroupParameters
from boldtile.engine.core.parallel import Progress, ignore_progress
from boldtile.engine.io.participants import Variable
from boldtile.engine.stats import roc

PERMUTATION_COUNT = 999
PENALTIES = np.logspace(-2, 2, 9)
"""Ridge penalties, as multiples of the features' summed variance."""
MIN_MATCH_JACCARD = 0.4
"""The minimum Jaccard index at which a fold's module is matched to a module of the whole group."""


@dataclass(frozen=True, eq=False)
class FoldModel:
    """The model fitted on one fold's training scans."""

    cores: list[NDArray[np.intp]]
    weights: NDArray[np.float64]
    """Each core's classifier weight: positive if it predicts the first group."""


def compute_module_features(pool: Pool, cores: Sequence[NDArray], core_share: float) -> NDArray[np.float64]:
    """Return scans x cores: the square root of each scan's summed match gains, independent of the other scans."""
    features = np.zeros((len(pool.present), len(cores)))
    for column, core in zip(features.T, cores, strict=True):
        indices, gains = pool.find_matches(core, core_share)
        column[:] = np.sqrt(np.bincount(pool.scans[indices], gains, len(column)))
    return features


def _fit_ridge(features: NDArray, labels: NDArray[np.bool_], train: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """Return the test scans' scores for each column of `labels`, and the weights for the first column.

    Scores are centred and scaled by the training scans, so that folds can be pooled: a fold's base rate would
    otherwise bias the AUC below 0.5. Missing values are imputed with the training mean.
    """
    from sklearn.linear_model import RidgeCV

    finite = np.isfinite(features)
    mean = features.sum(axis=0, where=finite & train[:, None]) / np.maximum(finite[train].sum(axis=0), 1)
    centred = np.where(finite, features - mean.astype(features.dtype), 0)
    training = centred[train]
    if (variance := float(np.vdot(training, training)) / len(training)) < 1e-12:
        return np.zeros((np.count_nonzero(~train), labels.shape[1])), np.zeros(features.shape[1])
    model = RidgeCV(PENALTIES * variance, alpha_per_target=True).fit(training, labels[train].astype(training.dtype))
    weights = model.coef_.reshape(labels.shape[1], -1).T
    scores = centred @ weights
    scale = np.maximum(scores[train].std(axis=0), 1e-9)
    return scores[~train] / scale, weights[:, 0] * training.std(axis=0) / scale[0]


def predict_from_modules(
    pool: Pool,
    folds: Folds,
    labels: NDArray[np.bool_],
    parameters: GroupParameters,
    progress: Progress = ignore_progress,
) -> tuple[NDArray[np.float64], list[FoldModel]]:
    """Return each labelled scan's out-of-fold score for each column of `labels`, and each fold's model."""
    scores, models = np.zeros(labels.shape), []
    for fold in range(len(folds)):
        progress(f"Classifying: fold {fold + 1} of {len(folds)}", fold / len(folds))
        train = folds.fold != fold
        cores = [module.core for module in find_modules(pool.select_scans(folds.scans[train]), parameters)]
        features = compute_module_features(pool, cores, parameters.core_share)[folds.scans]
        scores[~train], weights = _fit_ridge(features, labels, train)
        models.append(FoldModel(cores, weights))
    return scores, models


def _predict_from_features(features: NDArray, folds: Folds) -> NDArray[np.float64]:
    scores, features = np.zeros(len(folds.scans)), features[folds.scans]
    for fold in range(len(folds)):
        scores[folds.fold == fold] = _fit_ridge(features, folds.positive[:, None], folds.fold != fold)[0][:, 0]
    return scores


def _select_motion(aligned: AlignedScans, table_motion: Variable | None) -> tuple[NDArray[np.float64], str]:
    """Return the motion measure that covers most scans, and its name; DVARS if none covers at least half."""
    records = [(np.array([member.motion for member in aligned.members]), "mean framewise displacement")]
    records += [(table_motion.values, table_motion.column)] if table_motion else []
    values, name = max(records, key=lambda record: np.isfinite(record[0]).sum())
    if np.isfinite(values).mean() >= 0.5:
        return values, name
    return np.array([member.dvars for member in aligned.members]), "DVARS, since there is no record of motion"


def _average_weights(models: Sequence[FoldModel], modules: Sequence[Module], n_regions: int) -> dict[str, Any]:
    """Average the weights over folds, per region and per module of `modules` that a fold's core matches."""
    regions, weights = np.zeros(n_regions), np.zeros(len(modules))
    matched = np.zeros((len(models), len(modules)), bool)
    for fold, model in enumerate(models):
        for core, weight in zip(model.cores, model.weights / len(models), strict=True):
            regions[core] += weight
            jaccard = [len(np.intersect1d(core, other.core)) / len(np.union1d(core, other.core)) for other in modules]
            if max(jaccard, default=0) >= MIN_MATCH_JACCARD:
                weights[np.argmax(jaccard)] += weight
                matched[fold, np.argmax(jaccard)] = True
    fold_counts = matched.sum(0).tolist()
    return {"region_weights": regions.tolist(), "module_weights": weights.tolist(), "module_folds": fold_counts}


def classify_groups(
    pool: Pool,
    modules: Sequence[Module],
    aligned: AlignedScans,
    folds: Folds,
    motion: Variable | None,
    parameters: GroupParameters,
    seed: int,
    progress: Progress = ignore_progress,
) -> dict[str, Any]:
    """Cross-validate the classifier and its baselines. `modules`, from all scans, only label the folds' cores."""
    rng = np.random.default_rng([seed, 2])
    labels = np.column_stack([folds.positive, folds.permute_labels(PERMUTATION_COUNT, rng)])
    scores, models = predict_from_modules(pool, folds, labels, parameters, progress)
    aucs, weights = roc.compute_auc(scores, labels), roc.draw_resamples(folds.subjects, folds.positive, rng)
    result, module_aucs = roc.summarise_curve(scores[:, 0], folds.positive, folds.subjects, weights)

    progress("Classifying by the baselines", None)
    motion_values, source = _select_motion(aligned, motion)
    baselines = {}
    baseline_features: dict[str, NDArray] = {"connectivity": aligned.connectivity, "motion": motion_values[:, None]}
    for name, features in baseline_features.items():
        baseline_scores = _predict_from_features(features, folds)
        baselines[name], baseline_aucs = roc.summarise_curve(baseline_scores, folds.positive, folds.subjects, weights)
        # Cross-validation can give an uninformative feature an AUC far below 0.5, which must not favour the modules.
        baselines[name]["lead"] = np.quantile(module_aucs - np.maximum(baseline_aucs, 0.5), [0.025, 0.975]).tolist()
    return result | {
        "p": float(np.mean(aucs >= aucs[0] - 1e-12)),
        "baselines": baselines,
        "motion_source": source,
        "n_folds": len(folds),
        "scans": folds.scans.tolist(),
        "folds": folds.fold.tolist(),
        "scores": scores[:, 0].tolist(),
        **_average_weights(models, modules, len(aligned.regions)),
    }
