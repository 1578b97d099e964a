from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tasks import load_real_scan
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Biclusters, Event, Result, Scan
from boldtile.engine.datasets.episodes import make_ar1_noise
from boldtile.engine.evaluation.hrf import compute_hrf
from boldtile.engine.evaluation.task.corrections import compute_step_down_p
from boldtile.engine.evaluation.task.links import get_task_links, list_task_locked

N, TR = 150, 2.0
SEEDS = st.integers(0, 2**32 - 1)
EVENTS = (*(Event(t, 16, "faces") for t in (10, 70, 160, 240)), *(Event(t, 12, "words") for t in (40, 110, 135, 200)))
NETWORKS = Biclusters.from_lists([[0, 1], [2, 3], [4, 5]], [range(N)] * 3)


def compute_links(scan, biclusters):
    return get_task_links(scan, Result("given", {}, 0, biclusters, len(biclusters)))


def make_noise_scan(seed, **options):
    return Scan.from_array(make_ar1_noise(np.random.default_rng(seed), (6, N), 0.6), tr=TR, events=EVENTS, **options)


def compute_response(condition):
    active = [
        any(e.onset <= t * TR < e.onset + e.duration for e in EVENTS if e.condition == condition) for t in range(N)
    ]
    return np.convolve(active, compute_hrf(TR))[:N]


@given(SEEDS)
def test_step_down_matches_its_definition(seed):
    statistics = np.random.default_rng(seed).normal(size=(5, 40))
    naive, running_max, remaining = {}, 0, list(np.argsort(-statistics[:, 0]))
    while remaining:
        running_max = max(
            running_max,
            np.mean([statistics[remaining, shift].max() >= statistics[remaining[0], 0] for shift in range(40)]),
        )
        naive[remaining.pop(0)] = running_max
    assert np.allclose(compute_step_down_p(statistics), [naive[test] for test in range(5)])


def test_each_network_gets_its_own_condition_and_direction_despite_censoring():
    scan = make_noise_scan(0, censored=np.arange(N) % 17 == 3)
    scan.data[:2] += 4 * compute_response("words")
    scan.data[2:4] -= 8 * compute_response("faces")
    scan.data[:, scan.censored] = 1e6
    links = compute_links(scan, NETWORKS)
    assert [links[k].description for k in range(3)] == ["follows words", "falls with faces", ""]
    assert sorted(list_task_locked(links)) == [0, 1]


def test_an_episode_falls_in_a_condition_only_after_the_delay():
    scan = replace(make_noise_scan(0), events=(Event(100, 10, "faces"), Event(200, 60, "words")))
    episodes = Biclusters.from_lists([[0, 1]] * 3, [range(53, 57), range(48, 52), range(104, 130)])
    links = compute_links(scan, episodes)
    assert [links[k].description for k in range(3)] == ["during faces", "", "during words"]
    assert not list_task_locked(links)


def test_noise_is_rarely_task_locked():
    assert sum(bool(list_task_locked(compute_links(make_noise_scan(seed), NETWORKS))) for seed in range(100)) <= 10


@pytest.mark.parametrize(
    "events", [(Event(9999, 5, "late"),), (Event(-50, 10, "early"),), (Event(-100, 9999, "always"),), ()]
)
def test_uninformative_events_give_no_task_locking(events):
    assert not list_task_locked(compute_links(replace(make_noise_scan(1), events=events), NETWORKS))


def test_a_steady_network_of_the_auditory_scan_follows_the_blocks(shared):
    scan = load_real_scan("moae")
    links = get_task_links(scan, pipeline.run_search(scan, pipeline.RunSettings("episodes")))
    first = links[list_task_locked(links)[0]]
    assert first.description == "follows listening" and first.p < 0.001
