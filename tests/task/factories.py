import numpy as np

from boldtile.engine.core.model import Biclusters, Event, Scan
from boldtile.engine.datasets.episodes import make_ar1_noise


def make_events(duration=12.0, **onsets):
    return tuple(Event(float(onset), duration, name) for name, times in onsets.items() for onset in times)


def make_scan(events, n_volumes=150, seed=0, tr=2.0, **fields):
    noise = make_ar1_noise(np.random.default_rng(seed), (6, n_volumes), 0.5)
    return Scan.from_array(noise, tr=tr, events=tuple(events), **fields)


def make_networks(scan):
    return Biclusters.from_lists([[0, 1], [2, 3], [4, 5]], [np.flatnonzero(~scan.censored)] * 3)


EVENTS = make_events(faces=(10, 70, 160, 240), words=(40, 110, 135, 200))
