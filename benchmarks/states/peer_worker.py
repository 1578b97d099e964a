"""Run one published package on scans, in the peers' own environment: `python peer_worker.py JOB SCANS.npy OUTPUT.npz`.

It imports nothing from this project. The scans are subjects x volumes x regions.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

N_STATES, WINDOW_VOLUMES, N_COMPONENTS, KMEANS_STARTS = 4, 60, 10, 10


def fit_comet_windows(series: NDArray) -> NDArray:
    from comet import connectivity, utils

    matrices = connectivity.SlidingWindow(series, windowsize=WINDOW_VOLUMES, fisher_z=True).estimate()
    labels = np.ravel(utils.kmeans_cluster(matrices, N_STATES, random_state=0, n_init=KMEANS_STARTS)[0])
    return labels[np.clip(np.arange(len(series)) - WINDOW_VOLUMES // 2, 0, len(labels) - 1)]


def fit_comet_leida(series: NDArray) -> NDArray:
    from comet import connectivity
    from sklearn.cluster import KMeans

    leida = connectivity.LeiDA(series)
    leida.estimate()
    vectors = np.asarray(leida.V1)
    vectors = vectors if len(vectors) == len(series) else vectors.T
    return KMeans(N_STATES, n_init=KMEANS_STARTS, random_state=0).fit_predict(vectors)


def fit_glhmm(series: NDArray) -> NDArray:
    from glhmm import glhmm, preproc

    scores, indices, _ = preproc.preprocess_data(series, np.array([[0, len(series)]]), pca=N_COMPONENTS)
    model = glhmm.glhmm(K=N_STATES, covtype="full", model_mean="no", model_beta="no")
    model.train(Y=scores, indices=indices)
    return model.decode(None, scores, indices, viterbi=True).argmax(axis=1)


def fit_neurocaps(series: NDArray) -> NDArray:
    from neurocaps.analysis import CAP

    analysis, subjects = CAP(), {"1": {"run-1": series}}
    analysis.get_caps(subjects, n_clusters=N_STATES, random_state=0)
    return analysis.return_cap_labels(subjects)["1"]["run-1"]


JOBS: dict[str, Callable[[NDArray], NDArray]] = {
    "sliding-window": fit_comet_windows,
    "hmm": fit_glhmm,
    "leida": fit_comet_leida,
    "caps": fit_neurocaps,
}


def time_fits(fit: Callable[[NDArray], NDArray], scans: NDArray) -> tuple[NDArray, NDArray]:
    """Return the CPU seconds and the labels of each scan. An untimed first call imports and compiles."""
    fit(scans[0].copy())
    seconds, labels = [], []
    for series in scans.copy():
        start = time.process_time()
        labels.append(fit(series))
        seconds.append(time.process_time() - start)
    return np.array(seconds), np.array(labels, int)


if __name__ == "__main__":
    np.savez(sys.argv[3], *time_fits(JOBS[sys.argv[1]], np.load(sys.argv[2])))
