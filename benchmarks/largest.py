"""Measure the recall of Bimax's local search for the largest biclusters, on sets that can be fully enumerated.

    python -m benchmarks.largest

The exit status is 1 if it misses over 1% anywhere.
"""

import sys
from collections import Counter
from typing import Any

from numpy.typing import NDArray

from benchmarks.cases import load_input_matrix, make_search_function
from boldtile.engine.algorithms.bimax import MAX_ENUMERATED, MIN_POOL_SIZE

SETS: list[tuple[str, dict[str, Any]]] = [
    ("sub1", {"z": 0.7}),
    ("sub2", {"z": 0.62}),
    ("sub1", {"cut": "midrange", "min_rows": 45}),
    ("200x500", {"z": 1}),
    ("60x60", {"z": -0.25}),
]
COUNTS = (1_000, 10_000, 100_000)


def _compute_areas(name: str, **values: Any) -> NDArray:
    biclusters = make_search_function("bimax", load_input_matrix(name), values, "default")()
    return biclusters.n_rows * biclusters.n_columns


def _compute_recall(actual: NDArray, expected: NDArray) -> float:
    """Compare by area, since any of the biclusters that tie at the cutoff is correct."""
    return (Counter(actual.tolist()) & Counter(expected.tolist())).total() / len(expected)


def main() -> None:
    print("| input | biclusters | " + " | ".join(f"of the largest {count:,}" for count in COUNTS) + " |")
    print("|---" * (2 + len(COUNTS)) + "|")
    min_recall = 1.0
    for name, values in SETS:
        areas = _compute_areas(name, max_results=10**7, max_work=10**6, **values)
        assert MAX_ENUMERATED < len(areas) < 10**7, "the set must be complete, and too large to be listed by default"
        largest = (_compute_areas(name, max_results=n, sought=max(n, MIN_POOL_SIZE), **values) for n in COUNTS)
        recalls = [_compute_recall(actual, areas[:n]) for actual, n in zip(largest, COUNTS, strict=True)]
        min_recall = min(min_recall, *recalls)
        print(f"| {name} {values} | {len(areas):,} | " + " | ".join(f"{recall:.2%}" for recall in recalls) + " |")
    sys.exit(int(min_recall < 0.99))


if __name__ == "__main__":
    main()
