"""A bicluster's times as BIDS events."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.artefacts import find_true_intervals
from boldtile.engine.storage import atomic_files


def encode_bids_events(scan: Scan, columns: NDArray, trial_type: str) -> dict[int, bytes]:
    """Return an events file per run that contains any of `columns`, by one-based run number. Empty without a TR.

    Each interval of consecutive volumes is an event. Onsets are relative to the run's first volume, as BIDS requires.
    """
    if not (tr := scan.tr):
        return {}
    present, files = np.isin(np.arange(scan.n_volumes), columns), {}
    for number, run in enumerate(scan.runs, 1):
        if intervals := find_true_intervals(present[run]).tolist():
            rows = [(round(start * tr, 6), round((stop - start) * tr, 6), trial_type) for start, stop in intervals]
            files[number] = atomic_files.to_tsv(("onset", "duration", "trial_type"), rows)
    return files
