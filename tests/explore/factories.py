"""A small synthetic run, for which the expected content of every view is known."""

from dataclasses import replace
from functools import cache

import numpy as np

from boldtile.engine.algorithms.segmentation.measures import measure_states
from boldtile.engine.analyses.common.pipeline import add_task_statistics
from boldtile.engine.core.model import Biclusters, Event, Result, Scan, States
from boldtile.engine.evaluation.task.design import build_regressor
from boldtile.engine.io.atlases.registry import load_default_atlas

N_VOLUMES, TR = 100, 2.0
MEMBERS = (
    ("Precentral_L", "Postcentral_L", "Temporal_Mid_L"),
    ("Precentral_R", "Temporal_Mid_R"),
    ("Precentral_L", "Occipital_Mid_L", "Occipital_Mid_R", "Parietal_Inf_R"),
)
WINDOWS = (range(10, 30), range(50, 60), range(70, 95))


def make_small_scan(name="Small", seed=0):
    atlas = load_default_atlas()
    data = np.random.default_rng(seed).standard_normal((len(atlas.regions), N_VOLUMES))
    events = (Event(15, 40, "memory"), Event(120, 10, "faces"))
    motion = np.full(N_VOLUMES, 0.1)
    return Scan.from_array(data, name, regions=atlas.regions, atlas=atlas, tr=TR, events=events, motion=motion)


def get_member_rows(scan, k):
    return sorted(scan.names.index(name) for name in MEMBERS[k])


def make_small_result(scan, **changes):
    """Return three biclusters: a finding, a coupled one and a non-significant one."""
    scores = [30.0, 8.0, 2.0]
    biclusters = Biclusters.from_lists(
        [get_member_rows(scan, k) for k in range(3)],
        WINDOWS,
        score=scores,
        score_transient=scores,
        score_coupled=scores,
        p_transient=[0.01, 0.4, 0.9],
        p_coupled=[0.01, 0.02, 0.8],
    )
    null = {name: np.linspace(1, 10, 99).tolist() for name in ("transient", "coupled")}
    return replace(Result("ccc", {}, 0, biclusters, 3, n_surrogates=99, null=null), **changes)


@cache
def make_state_run():
    """Return a scan and a result with four states, of which the third follows motion and the fourth is empty.

    Biclusters 0 to 2 are states, 3 is an activation that follows `tone`, and 4 is a descriptive one. The occipital
    regions are coupled in state 0, the frontal ones in state 1, and volumes 100 to 103 are censored.
    """
    atlas, rng = load_default_atlas(), np.random.default_rng(0)
    sequence = np.array([0, 1, 0, 1, 0, 1, 2, 0, 1, 0, 1, 0, 1, 3], np.int16)
    lengths = np.array([10, 12, 22, 16, 30, 20, 40, 8, 14, 18, 10, 14, 24, 2])
    labels, starts = sequence.repeat(lengths), lengths.cumsum() - lengths
    visits = np.column_stack([starts, lengths])[sequence == 1].tolist()
    censored, motion = np.isin(np.arange(240), range(100, 104)), np.where(labels == 2, 0.6, 0.1) + rng.random(240) / 20
    tones = [Event(onset, 0, "tone") for onset in (14, 50, 78, 130, 166, 226, 270, 298, 362, 410, 440)]
    events = (*(Event(TR * start - 5, TR * length, "memory") for start, length in visits), *tones)
    data = rng.standard_normal((len(atlas.regions), 240))
    fields = {"regions": atlas.regions, "atlas": atlas, "tr": TR, "events": events}
    scan = Scan.from_array(data, "States", censored=censored, motion=motion, **fields)
    prefixes = "Occipital", "Frontal", "Parietal", ("Heschl", "Temporal_Sup"), "Caudate"
    rows = [[row for row, name in enumerate(scan.names) if name.startswith(prefix)] for prefix in prefixes]
    for state in range(3):
        data[rows[state]] += 1.5 * (labels == state) * rng.standard_normal(240)
    response = build_regressor(scan, tones)
    data[rows[3]] += 2 * response / response.std()
    data[rows[4]] -= np.outer(data[rows[4]] @ response, response) / (response @ response)
    segments = np.cumsum(censored)[~censored]
    measures = measure_states(labels[~censored], 4, segments, data.mean(axis=0)[~censored], motion[~censored])
    labels[censored], nan = -1, np.nan
    masks = [labels == 0, labels == 1, labels == 2, response > 0.05, data[rows[4]].mean(axis=0) > 0]
    biclusters = Biclusters.from_lists(
        rows,
        [np.flatnonzero(mask & ~censored) for mask in masks],
        state=[0, 1, 2, nan, nan],
        activation=[nan, nan, nan, 1, 1],
        coupling_change=[0.6, -0.2, 0.5, nan, nan],
        follows_motion=[0, 0, 1, nan, nan],
        p_transient=[0.03, 0.03, 0.03, nan, nan],
    )
    result = Result("auto", {}, 0, biclusters, 5, states=States(labels, 4, 0.03, measures=measures))
    return scan, add_task_statistics(scan, result, ("tone - memory",))
