"""Symbols arranged for the search, with a gap at every boundary that a pattern must not cross."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

GAP = -1


@dataclass(frozen=True, eq=False)
class SymbolLayout:
    symbols: NDArray[np.int8]
    """Positions x rows. The first and last positions, and one between adjacent segments, are all `GAP`."""
    columns: NDArray[np.int32]
    """The column that each position starts at."""
    n_symbols: int

    @classmethod
    def from_symbols(cls, symbols: NDArray[np.int8], n_symbols: int, segments: NDArray[np.int32]) -> Self:
        """Build from rows x columns (or rows x steps between columns) and the segment index of each column."""
        on_steps = symbols.shape[1] < len(segments)
        columns = np.flatnonzero(np.diff(segments) == 0) if on_steps else np.arange(len(segments))
        positions = 1 + np.arange(len(columns)) + segments[columns]
        padded = np.full((positions.max(initial=0) + 2, len(symbols)), GAP, np.int8)
        padded[positions] = symbols.T[columns]
        starts = np.zeros(len(padded), np.int32)
        starts[positions] = columns
        return cls(padded, starts, n_symbols)

    @cached_property
    def segments(self) -> NDArray[np.int64]:
        """The segment index of each position, or -1 in a gap."""
        gaps = self.symbols[:, 0] == GAP
        return np.where(gaps, -1, np.cumsum(gaps))

    def make_variants(self, max_lag: int, mirrored: bool) -> RowVariants:
        """Return every row at every lag from `-max_lag` to `max_lag`, and its mirror image if `mirrored`."""
        length, n_rows = self.symbols.shape
        lags, signs = np.arange(-max_lag, max_lag + 1), np.array([1, -1] if mirrored else [1])
        symbols = np.full((length, n_rows, len(lags), len(signs)), GAP, np.int8)
        for k, lag in enumerate(lags):
            source = np.clip(np.arange(length) + lag, 0, length - 1)
            inside = (self.segments >= 0) & (self.segments == self.segments[source])
            symbols[inside, :, k, 0] = self.symbols[source[inside]]
            if mirrored:
                symbols[inside, :, k, 1] = self.n_symbols - 1 - self.symbols[source[inside]]
        grids = np.meshgrid(np.arange(n_rows), lags, signs, indexing="ij")
        return RowVariants(symbols.reshape(length, -1), *(grid.ravel().astype(np.int32) for grid in grids))


class RowVariants(NamedTuple):
    """Lagged and mirrored copies of the rows, ordered by row, then lag, then sign (+1 first)."""

    symbols: NDArray[np.int8]
    """Positions x variants."""
    rows: NDArray[np.int32]
    lags: NDArray[np.int32]
    signs: NDArray[np.int32]
