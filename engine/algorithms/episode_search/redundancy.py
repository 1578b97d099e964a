"""Detection of redundant episodes, whose score comes from cells shared with a stronger episode."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.episode_search.local_search import START, STOP, Episodes

STRONG_SCORE = 14.0
"""In nats: a score that noise rarely reaches. An episode above it is strong, any other weak."""
CELL_OVERLAP = 0.2
"""A weak episode is redundant if this fraction of its cells lies in strong episodes."""
MEMBER_OVERLAP, SCORE_RATIO = 0.4, 8.0
"""Any episode is redundant if it adjoins or overlaps in time one with this member overlap and score ratio."""


def _list_adjoining_pairs(starts: NDArray, stops: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """List the pairs of distinct intervals that overlap or adjoin, in both orders."""
    order = np.argsort(starts, kind="stable")
    n_later = np.searchsorted(starts[order], stops[order], side="right") - np.arange(1, len(order) + 1)
    earlier = np.arange(len(order)).repeat(n_later)
    later = earlier + 1 + np.arange(len(earlier)) - np.searchsorted(earlier, earlier)
    return order[np.concatenate([earlier, later])], order[np.concatenate([later, earlier])]


def find_redundant_episodes(episodes: Episodes) -> NDArray[np.bool_]:
    scores, starts, stops = episodes.scores, episodes.states[:, START], episodes.states[:, STOP]
    strong, members = scores > STRONG_SCORE, np.packbits(episodes.signs != 0, axis=1)
    indices, others = _list_adjoining_pairs(starts, stops)
    indices, others = indices[strong[others]], others[strong[others]]
    n_common = np.bitwise_count(members[indices] & members[others]).sum(axis=1, dtype=np.float32)
    overlap = n_common / np.bitwise_count(members).sum(axis=1, dtype=np.float32)[indices]
    n_shared = np.minimum(stops[indices], stops[others]) - np.maximum(starts[indices], starts[others])
    redundant = ~strong & (np.bincount(indices, overlap * n_shared, len(scores)) >= CELL_OVERLAP * (stops - starts))
    dominated = scores[others] > SCORE_RATIO * np.maximum(scores[indices], STRONG_SCORE)
    redundant[indices[dominated & (overlap >= MEMBER_OVERLAP)]] = True
    return redundant
