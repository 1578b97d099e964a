"""The auditory oddball task of SimTB (Erhardt et al., 2012): the time courses of 27 sources."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Event, Step
from boldtile.engine.core.simulation_labels import SIMULATED_PREFIX
from boldtile.engine.evaluation.hrf import compute_hrf

TR = 2.0
CONDITIONS = ("standard tone", "target tone", "novel sound")
_EVENT_PROBABILITIES = (0.6, 0.075, 0.075, 0.05, 0.2)
"""Per volume: the three conditions, a spike in the cerebrospinal fluid, no event."""
_UNIQUE_PROBABILITY = 0.2
_PRESENCE_PROBABILITY = 0.9
STEP = Step(
    f"{SIMULATED_PREFIX} the sources of an auditory oddball task.",
    (
        "Erhardt EB, Allen EA, Wei Y, Eichele T, Calhoun VD (2012). SimTB, a simulation toolbox for fMRI data under a "
        "model of spatiotemporal separability. NeuroImage 59:4160-4167.",
    ),
)


class Source(NamedTuple):
    name: str
    gains: tuple[float, float, float, float] = (0, 0, 0, 0)
    """The response amplitude for each condition, then for a spike."""
    unique_amplitude: float = 1.0
    """The amplitude of the events that are unique to this source."""
    peak: float = 6.0
    undershoot: float = 16.0
    onset: float = 0.0
    optional: bool = False


SOURCES = (
    *(Source(f"auditory {side}", (1, 1.2, 1.5, 0), 0.2) for side in ("left", "right")),
    Source("frontal", (0.7, 1, 1, 0), 0.3),
    *(Source(f"frontal {side}", (0.7, 1, 1, 0), 0.3, onset=1) for side in ("left", "right")),
    Source("dorsal attention", (0.7, 0.8, 1.2, 0), 0.5),
    Source("precuneus", (0, 0.5, 0, 0), 0.5),
    *(Source(f"motor {side}", (0, 1, 0.5, 0), 0.2) for side in ("left", "right")),
    *(Source(f"hippocampus {side}", (0, 0, 0.8, 0), 0.4) for side in ("left", "right")),
    Source("default mode", (-0.3, -0.3, -0.3, 0), 0.3),
    *(Source(f"fluid {k}", (0, 0, 0, 1), 0.05, peak=2, undershoot=6) for k in (1, 2)),
    *(Source(f"other {k}", optional=k > 3) for k in range(1, 14)),
)


@dataclass(frozen=True)
class Oddball:
    names: tuple[str, ...]
    courses: NDArray[np.float64]
    """Sources x volumes, free of noise; each has mean 0 and range 1."""
    events: tuple[Event, ...]


def simulate_oddball(rng: np.random.Generator, n_volumes: int = 150, all_sources: bool = False) -> Oddball:
    """Simulate one subject. Each of the ten optional sources is absent with probability 0.1, unless `all_sources`."""
    event_codes = rng.choice(len(_EVENT_PROBABILITIES), n_volumes, p=_EVENT_PROBABILITIES)
    sources = [s for s in SOURCES if all_sources or not s.optional or rng.random() < _PRESENCE_PROBABILITY]
    courses = np.empty((len(sources), n_volumes))
    for course, source in zip(courses, sources, strict=True):
        amplitude = source.unique_amplitude
        unique = (rng.random(n_volumes) < _UNIQUE_PROBABILITY) * rng.choice([-amplitude, amplitude], n_volumes)
        response = compute_hrf(TR, source.peak, source.undershoot, source.onset)
        course[:] = np.convolve(np.array([*source.gains, 0])[event_codes] + unique, response)[:n_volumes]
        course[:] = (course - course.mean()) / (np.ptp(course) or 1)
    events = (Event(t * TR, 0.0, CONDITIONS[code]) for t, code in enumerate(event_codes) if code < len(CONDITIONS))
    return Oddball(tuple(source.name for source in sources), courses, tuple(events))
