"""NumPy's .npy: one matrix of numbers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from boldtile.engine.core.errors import InputError
from boldtile.engine.io import limits
from boldtile.engine.io.formats import Format
from boldtile.engine.io.orientation import from_table
from boldtile.engine.io.recording import ReadRequest, Recording
from boldtile.engine.io.tables.parsing import Table


def read_npy(paths: Sequence[Path], request: ReadRequest) -> Recording:
    [path] = paths
    array = np.lib.format.open_memmap(path, mode="r").squeeze()  # never unpickles or allocates the declared size
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        content = f"{array.dtype} of shape {array.shape}"
        raise InputError(f"{path.name} holds {content}. A scan is a 2D matrix of real numbers.")
    limits.require_matrix(path, array.shape)
    return from_table(path, Table(np.array(array, np.float64)), request)


FORMAT = Format("NumPy matrices", (".npy",), read_npy)
