"""A cohort's result as tables. Views, subtypes and clusters are numbered from 1, as on screen."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boldtile.engine.analyses.cohort.involvement import compute_region_fractions, find_top_regions
from boldtile.engine.analyses.cohort.persistence import StoredCohort


@dataclass(frozen=True)
class Sheet:
    title: str
    header: list[str]
    rows: Iterable[Iterable[Any]]
    """May be iterated only once."""


def _tabulate_subjects(stored: StoredCohort) -> Sheet:
    views = range(len(stored.result["views"]))
    columns = {"participant_id": stored.result["subjects"]}
    columns |= {"subtype" + f"_view_{v + 1}" * (len(views) > 1): (stored.get_labels(v) + 1).tolist() for v in views}
    columns |= {v.column: v.to_cells() for v in stored.variables.values() if v.column not in columns}
    columns |= {f"cluster_{g + 1}": means for g, means in enumerate(stored.means.T.round(5).tolist())}
    return Sheet("Subjects, with their own mean over each cluster", list(columns), zip(*columns.values(), strict=True))


def _tabulate_clusters(stored: StoredCohort) -> Sheet:
    tests = ["r", "low", "high", "p", "p_corrected"] if stored.result["associations"] else []
    factors = ["size", "correlation", "loading", "unique_variance"]

    def iter_rows() -> Iterable[list[Any]]:
        for g, cluster in enumerate(stored.result["clusters"]):
            row = [g + 1, cluster["view"] + 1, *(cluster[name] for name in factors)]
            row += [stored.result["associations"][g][name] for name in tests]
            if stored.regions:
                row.append(", ".join(stored.regions[i].name for i, _ in find_top_regions(stored, g, 5)))
            yield row

    return Sheet("Clusters", ["cluster", "view", *factors, *tests, *["regions"] * bool(stored.regions)], iter_rows())


def _tabulate_blocks(stored: StoredCohort) -> Sheet:
    rows = (
        (cluster["view"] + 1, k + 1, cluster["cluster"] + 1, mean)
        for cluster in stored.result["clusters"]
        for k, mean in enumerate(cluster["block_means"])
    )
    return Sheet("Block means", ["view", "subtype", "cluster", "mean"], rows)


def _tabulate_confounds(stored: StoredCohort) -> Sheet:
    keys = ["name", "share", "p", "share_unadjusted", "p_unadjusted"]
    views = enumerate(stored.result["views"], 1)
    rows = ([number, *map(confound.get, keys)] for number, view in views for confound in view["confounds"])
    return Sheet("Confounds against groups", ["view", *keys], rows)


def get_feature_names(stored: StoredCohort, features: Iterable[int]) -> Iterable[tuple[str, ...]]:
    """Yield the names of each connection's two regions, or each feature's column name."""
    if not stored.regions:
        return ((stored.columns[stored.features[j]],) for j in features)
    return (tuple(stored.regions[i].name for i in stored.ends[:, j]) for j in features)


def _tabulate_features(stored: StoredCohort) -> Sheet:
    names = get_feature_names(stored, range(len(stored.features)))
    records = zip(names, stored.cluster_of, stored.typicality, strict=True)
    rows = ((*name, int(g) + 1, round(float(r), 4)) for name, g, r in records)
    header = [*(["region", "other_region"] if stored.regions else ["feature"]), "cluster", "typicality"]
    return Sheet(f"The cluster of each {stored.result['noun']}", header, rows)


def _tabulate_regions(stored: StoredCohort) -> Sheet:
    fractions = np.array([compute_region_fractions(stored, g) for g in range(stored.means.shape[1])]).round(4)
    rows = ((region.name, region.group, *row) for region, row in zip(stored.regions, fractions.T.tolist(), strict=True))
    header = ["region", "network", *(f"cluster_{g + 1}" for g in range(len(fractions)))]
    return Sheet("The share of each region's connections in each cluster", header, rows)


def build_sheets(stored: StoredCohort) -> dict[str, Sheet]:
    excluded = ((entry["id"], entry["reason"]) for entry in stored.result["excluded"])
    return {
        "confounds": _tabulate_confounds(stored),
        "clusters": _tabulate_clusters(stored),
        "excluded": Sheet("Excluded", ["participant_id", "reason"], excluded),
        "subjects": _tabulate_subjects(stored),
        "blocks": _tabulate_blocks(stored),
        "features": _tabulate_features(stored),
        **({"regions": _tabulate_regions(stored)} if stored.regions else {}),
    }
