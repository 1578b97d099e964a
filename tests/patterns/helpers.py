import gzip
import json

import numpy as np
from hypothesis import strategies as st

from boldtile.engine import algorithms
from boldtile.engine.algorithms.contract import Search
from boldtile.engine.core.model import Scan

seeds = st.integers(0, 2**32 - 1)


def run_algorithm(name, data, preset="default", **values):
    algorithm, scan = algorithms.get_algorithm(name), data if isinstance(data, Scan) else Scan.from_array(data)
    return algorithm.find(scan, algorithm.parameters.resolve(values, preset))


def list_blocks(biclusters):
    """Return each bicluster as (rows, columns)."""
    return [
        (tuple(biclusters.get_rows(k).tolist()), tuple(biclusters.get_columns(k).tolist()))
        for k in range(len(biclusters))
    ]


def filter_blocks(candidates, min_rows, min_columns):
    return sorted(block for block in candidates if len(block[0]) >= min_rows and len(block[1]) >= min_columns)


@st.composite
def draw_symbol_matrix(draw, max_rows=9, max_columns=7, max_symbols=4, min_rows=2):
    """Draw symbols from 0 up, with the lowest and highest present, no constant row, and some similar rows."""
    rng, max_symbol = np.random.default_rng(draw(seeds)), draw(st.integers(1, max_symbols - 1))
    matrix = rng.integers(0, max_symbol + 1, (rng.integers(min_rows, max_rows + 1), rng.integers(2, max_columns + 1)))
    copied = rng.random(matrix.shape) < rng.choice([0, 0.5, 0.9])
    matrix = np.where(copied, matrix[rng.integers(0, 2, len(matrix))], matrix)
    for row in (0, *np.flatnonzero(np.ptp(matrix, axis=1) == 0)):
        matrix[row, rng.choice(matrix.shape[1], 2, replace=False)] = 0, max_symbol
    return matrix


def make_search_without_deadline():
    """Return a `Search` for functions that use only its deadline."""
    empty = np.empty(0, np.int32)
    return Search(np.empty((0, 0)), empty, empty, empty, 0, np.inf)


def load_reference(shared, name):
    return json.loads(gzip.decompress((shared / "reference" / f"{name}.json.gz").read_bytes()))


def parse_digits(strings):
    return np.array([list(map(int, row)) for row in strings])
