"""A collection of biclusters, stored as flat arrays with offsets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boldtile.engine.core.jit import kernel


class Kind(IntEnum):
    """What a bicluster's volumes mean. `result.json` has the name in lower case."""

    EPISODE = 0
    STEADY = 1
    STATE = 2
    ACTIVATION = 3


@kernel
def _gather(offsets: NDArray, values: NDArray, indices: NDArray, new_offsets: NDArray) -> NDArray:
    gathered = np.empty(new_offsets[-1], values.dtype)
    for k in range(len(indices)):
        source, target = offsets[indices[k]], new_offsets[k]
        for i in range(new_offsets[k + 1] - target):
            gathered[target + i] = values[source + i]
    return gathered


def compute_offsets(sizes: ArrayLike) -> NDArray[np.int64]:
    """Return the start of each of several concatenated lists of `sizes`, followed by the end of the last."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def _flatten(lists: Iterable[ArrayLike], dtype: type) -> NDArray:
    return np.concatenate([np.empty(0, dtype), *(np.asarray(items, dtype) for items in lists)])


@dataclass(frozen=True, eq=False)
class Biclusters:
    """Bicluster k has `rows[row_offsets[k]:row_offsets[k + 1]]`, and its columns likewise; both ascend.

    `signs` (+1 or -1) and `lags` run parallel to `rows`, and are None when trivial: the cells of a row are
    `sign * data[row, columns + lag]`. `fields` maps each name to one number per bicluster, NaN where it is
    undefined: `var`, `msr`, `smsr`, `ve`, `score`, `ve_ratio`, `p_coupled`, `p_transient`, `p_task`, the flags
    `steady` and `activation` (see `kinds`), `state` (an index into `States`), `quiet` (see `significance.add_scores`),
    and whatever an algorithm adds.
    """

    row_offsets: NDArray[np.int64]
    rows: NDArray[np.int32]
    column_offsets: NDArray[np.int64]
    columns: NDArray[np.int32]
    signs: NDArray[np.int8] | None = None
    lags: NDArray[np.int32] | None = None
    fields: Mapping[str, NDArray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Fixed dtypes, so that each kernel is compiled once.
        dtypes = {"row_offsets": np.int64, "column_offsets": np.int64, "signs": np.int8}
        for name in ("row_offsets", "rows", "column_offsets", "columns", "signs", "lags"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.ascontiguousarray(value, dtypes.get(name, np.int32)))

    @classmethod
    def from_lists(
        cls,
        rows: Sequence[Any] = (),
        columns: Sequence[Any] = (),
        signs: Sequence[Any] | None = None,
        lags: Sequence[Any] | None = None,
        **fields: ArrayLike,
    ) -> Self:
        """Build from one ascending list of rows, and one of columns, per bicluster."""
        row_offsets, column_offsets = (compute_offsets([len(items) for items in lists]) for lists in (rows, columns))
        flat_rows, flat_columns = _flatten(rows, np.int32), _flatten(columns, np.int32)
        flat_signs = None if signs is None else _flatten(signs, np.int8)
        flat_lags = None if lags is None else _flatten(lags, np.int32)
        arrays = {name: np.asarray(values) for name, values in fields.items()}
        return cls(row_offsets, flat_rows, column_offsets, flat_columns, flat_signs, flat_lags, arrays)

    @classmethod
    def from_masks(cls, rows: NDArray[np.bool_], columns: NDArray[np.bool_], **fields: NDArray) -> Self:
        """Build from membership masks, biclusters x rows and biclusters x columns."""
        row_offsets, column_offsets = compute_offsets(rows.sum(axis=1)), compute_offsets(columns.sum(axis=1))
        row_indices, column_indices = (np.nonzero(mask)[1].astype(np.int32) for mask in (rows, columns))
        return cls(row_offsets, row_indices, column_offsets, column_indices, fields=fields)

    @classmethod
    def concatenate(cls, parts: Sequence[Biclusters]) -> Self:
        """Concatenate `parts`, keeping the fields that all non-empty parts have."""
        parts = [part for part in parts if len(part)] or list(parts[:1])
        shared = [name for part in parts[:1] for name in part.fields if all(name in other.fields for other in parts)]
        signed, lagged = any(p.signs is not None for p in parts), any(p.lags is not None for p in parts)
        return cls(
            compute_offsets(_flatten((part.n_rows for part in parts), np.int64)),
            _flatten((part.rows for part in parts), np.int32),
            compute_offsets(_flatten((part.n_columns for part in parts), np.int64)),
            _flatten((part.columns for part in parts), np.int32),
            _flatten((part.all_signs for part in parts), np.int8) if signed else None,
            _flatten((part.all_lags for part in parts), np.int32) if lagged else None,
            {name: np.concatenate([part.fields[name] for part in parts]) for name in shared},
        )

    def to_masks(self, n_rows: int, n_columns: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        rows, columns = np.zeros((len(self), n_rows), bool), np.zeros((len(self), n_columns), bool)
        rows[np.repeat(np.arange(len(self)), self.n_rows), self.rows] = True
        columns[np.repeat(np.arange(len(self)), self.n_columns), self.columns] = True
        return rows, columns

    def __len__(self) -> int:
        return len(self.row_offsets) - 1

    @property
    def n_rows(self) -> NDArray[np.int64]:
        return np.diff(self.row_offsets)

    @property
    def n_columns(self) -> NDArray[np.int64]:
        return np.diff(self.column_offsets)

    @cached_property
    def kinds(self) -> NDArray[np.int8]:
        """The `Kind` of each bicluster. Cached: do not modify."""
        masks = [self.get_field("steady") == 1, self.get_field("state") >= 0, self.get_field("activation") == 1]
        return np.select(masks, [Kind.STEADY, Kind.STATE, Kind.ACTIVATION], Kind.EPISODE).astype(np.int8)

    @property
    def all_signs(self) -> NDArray[np.int8]:
        return np.ones(len(self.rows), np.int8) if self.signs is None else self.signs

    @property
    def all_lags(self) -> NDArray[np.int32]:
        return np.zeros(len(self.rows), np.int32) if self.lags is None else self.lags

    def get_rows(self, k: int) -> NDArray[np.int32]:
        return self.rows[self.row_offsets[k] : self.row_offsets[k + 1]]

    def get_columns(self, k: int) -> NDArray[np.int32]:
        return self.columns[self.column_offsets[k] : self.column_offsets[k + 1]]

    def get_signs(self, k: int) -> NDArray[np.int8]:
        start, stop = self.row_offsets[k : k + 2]
        return np.ones(stop - start, np.int8) if self.signs is None else self.signs[start:stop]

    def get_lags(self, k: int) -> NDArray[np.int32]:
        start, stop = self.row_offsets[k : k + 2]
        return np.zeros(stop - start, np.int32) if self.lags is None else self.lags[start:stop]

    def get_block(self, k: int, data: NDArray) -> NDArray:
        """Return the cells of bicluster `k`, rows x columns, with signs and lags applied."""
        return (
            self.get_signs(k)[:, None]
            * data[self.get_rows(k)[:, None], self.get_columns(k) + self.get_lags(k)[:, None]]
        )

    def get_field(self, name: str) -> NDArray:
        """Return the field `name`, or all NaN if it has not been computed."""
        return self.fields[name] if name in self.fields else np.full(len(self), np.nan)

    def add_fields(self, **fields: NDArray) -> Self:
        return replace(self, fields={**self.fields, **fields})

    def take(self, selection: ArrayLike | slice) -> Self:
        """Return the biclusters at `selection` (indices, a mask or a slice), in that order."""
        index: Any = selection if isinstance(selection, slice) or np.size(selection) else slice(0)
        indices = np.ascontiguousarray(np.arange(len(self))[index])
        row_offsets, column_offsets = compute_offsets(self.n_rows[indices]), compute_offsets(self.n_columns[indices])
        rows = _gather(self.row_offsets, self.rows, indices, row_offsets)
        columns = _gather(self.column_offsets, self.columns, indices, column_offsets)
        signs = None if self.signs is None else _gather(self.row_offsets, self.signs, indices, row_offsets)
        lags = None if self.lags is None else _gather(self.row_offsets, self.lags, indices, row_offsets)
        fields = {name: values[indices] for name, values in self.fields.items()}
        return type(self)(row_offsets, rows, column_offsets, columns, signs, lags, fields)
