"""Discretisation of signals. Inputs and outputs have one series in each row; symbols are int8, starting at 0."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.preprocessing.scaling import compute_z_scores

MAX_SYMBOLS = 32


def compute_gaussian_cuts(n_symbols: int) -> list[float]:
    """Return the z-scores that split a normal distribution into equiprobable levels, to two decimals as published."""
    return [round(NormalDist().inv_cdf(k / n_symbols), 2) for k in range(1, n_symbols)]


def discretise_levels(values: NDArray[np.float64], n_symbols: int) -> NDArray[np.int8]:
    """Bin each row's z-scores at the Gaussian cuts. A value on a cut gets the higher symbol."""
    z, codes = compute_z_scores(values), np.zeros(values.shape, np.int8)
    for cut in compute_gaussian_cuts(n_symbols):
        codes += (z >= cut).view(np.int8)
    return codes


def discretise_width(values: NDArray[np.float64], n_symbols: int) -> NDArray[np.int8]:
    """Bin the range of the whole matrix into equal widths. A value on an edge gets the lower symbol."""
    codes = np.zeros(values.shape, np.int8)
    for edge in np.linspace(values.min(), values.max(), n_symbols + 1)[1:-1]:
        codes += (values > edge).view(np.int8)
    return codes


def discretise_variation(values: NDArray[np.float64], n_symbols: int) -> NDArray[np.int8]:
    """Discretise the steps between adjacent columns, which gives one column fewer.

    Two symbols are down and up. Three are down, flat and up, where a step is flat if its magnitude is below that of
    the z-score it starts from.
    """
    if n_symbols == 2:
        return (np.diff(values) > 0).view(np.int8)
    if n_symbols != 3:
        raise InputError(f"With discretisation=variation, symbols must be 2 or 3, not {n_symbols}.")
    z = compute_z_scores(values)
    step, size = np.diff(z), np.abs(z[:, :-1])
    return 1 + (step >= size).view(np.int8) - (step <= -size).view(np.int8)


def infer_alphabet(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the value of each symbol in ascending order, for `values` that are already discrete.

    Values of both signs are extended with their negatives, and integers with the integers between them, so that
    mirroring a symbol has the same meaning as in the input file.
    """
    alphabet = np.unique(values)
    if len(alphabet) > MAX_SYMBOLS:
        raise InputError(
            f"discretisation=none takes the values as symbols, and allows {MAX_SYMBOLS} distinct values; "
            f"this scan has {len(alphabet):,}. Use discretisation=levels."
        )
    if alphabet[0] < 0 < alphabet[-1] and len(symmetric := np.union1d(alphabet, -alphabet)) <= MAX_SYMBOLS:
        alphabet = symmetric
    if (alphabet == alphabet.round()).all() and alphabet[-1] - alphabet[0] < MAX_SYMBOLS:
        alphabet = np.arange(alphabet[0], alphabet[-1] + 1)
    return alphabet


def discretise(values: NDArray[np.float64], method: str, n_symbols: int) -> tuple[NDArray[np.int8], int]:
    """Return the symbols for `method` (`levels`, `width`, `variation` or `none`) and the alphabet size."""
    if method == "none":
        alphabet = infer_alphabet(values)
        return np.searchsorted(alphabet, values).astype(np.int8), len(alphabet)
    discretisers = {"levels": discretise_levels, "width": discretise_width, "variation": discretise_variation}
    return discretisers[method](values, n_symbols), n_symbols
