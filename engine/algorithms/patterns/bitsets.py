"""Sets as rows of 64-bit words, and biclusters as pairs of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import MAX_MEMBERS, Search
from boldtile.engine.algorithms.patterns.intrinsics import count_bits, find_lowest_bit
from boldtile.engine.core.biclusters import Biclusters, compute_offsets
from boldtile.engine.core.jit import kernel

Bits = NDArray[np.uint64]
BitsPair = tuple[Bits, Bits]
Shape = tuple[int, int]


def count_words(size: int) -> int:
    return (size + 63) // 64


@kernel(inline="always")
def add_member(bitsets: NDArray, k: int, member: int) -> None:
    bitsets[k, member >> 6] |= np.uint64(1) << np.uint64(member & 63)


@kernel(inline="always")
def list_members(bitsets: NDArray, k: int, members: NDArray, offset: int) -> int:
    """Write the members of set `k` in ascending order to `members[offset:]`, and return the offset after them."""
    for w in range(bitsets.shape[1]):
        word = bitsets[k, w]
        while word:
            members[np.uint64(offset)] = 64 * w + find_lowest_bit(word)
            word &= word - np.uint64(1)
            offset += 1
    return offset


@kernel(inline="always")
def count_shared(bitsets: NDArray, a: int, b: int) -> int:
    count, w = 0, bitsets.shape[1]
    while w:
        w -= 1
        count += count_bits(bitsets[a, w] & bitsets[b, w])
    return count


@kernel(inline="always")
def hash_set(bitsets: NDArray, k: int, seed: int) -> int:
    """Return a non-negative hash of set `k`."""
    state = np.uint64(seed)
    for w in range(bitsets.shape[1]):
        state = (state ^ bitsets[k, w]) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
    state *= np.uint64(0x9E3779B97F4A7C15)
    return np.int64((state ^ (state >> np.uint64(32))) >> np.uint64(1))  # type: ignore[return-value]


@kernel
def count_members(bitsets: NDArray) -> NDArray:
    counts = np.empty(len(bitsets), np.int64)
    for k in range(len(counts)):
        counts[k] = count_shared(bitsets, k, k)
    return counts


@kernel
def _list_all_members(bitsets: NDArray, order: NDArray, members: NDArray) -> None:
    offset = 0
    for k in order:
        offset = list_members(bitsets, k, members, offset)


@kernel(inline="always")
def _are_equal(bitsets: NDArray, a: int, b: int) -> bool:
    w = bitsets.shape[1]
    while w and bitsets[a, w - 1] == bitsets[b, w - 1]:
        w -= 1
    return w == 0


@kernel
def _mark_first_occurrences(sets: BitsPair, slots: NDArray, is_first: NDArray) -> None:
    """Clear `is_first` for duplicates. `slots` is an empty (-1) hash table whose length is a power of two."""
    (transactions, attributes), hashes = sets, np.empty(len(is_first), np.uint32)
    for k in range(len(is_first)):
        hashes[k] = hash_set(transactions, k, hash_set(attributes, k, 0))
    for k in range(len(is_first)):
        slot = hashes[k] & (len(slots) - 1)
        while slots[slot] >= 0:
            other = slots[slot]
            if hashes[k] == hashes[other] and _are_equal(transactions, k, other) and _are_equal(attributes, k, other):
                is_first[k] = False
                break
            slot = (slot + 1) & (len(slots) - 1)
        if is_first[k]:
            slots[slot] = k


@dataclass(frozen=True, eq=False)
class Patterns:
    """Pattern k covers the rows `transactions[k]` and the columns `attributes[k]` of the mined matrix."""

    transactions: Bits
    attributes: Bits

    @classmethod
    def allocate(cls, count: int, shape: tuple[int, ...]) -> Self:
        """Allocate `count` uninitialised patterns for a matrix of `shape`."""
        return cls(*(np.empty((count, count_words(size)), np.uint64) for size in shape))

    @classmethod
    def concatenate(cls, parts: Sequence[Patterns]) -> Self:
        return cls(np.concatenate([p.transactions for p in parts]), np.concatenate([p.attributes for p in parts]))

    def __len__(self) -> int:
        return len(self.transactions)

    def __getitem__(self, index: slice | NDArray[np.int64]) -> Self:
        if isinstance(index, slice):
            return type(self)(self.transactions[index], self.attributes[index])
        return type(self)(self.transactions.take(index, axis=0), self.attributes.take(index, axis=0))

    @property
    def bitsets(self) -> BitsPair:
        return self.transactions, self.attributes

    @property
    def transposed(self) -> Self:
        return type(self)(self.attributes, self.transactions)

    @property
    def areas(self) -> NDArray[np.int64]:
        return count_members(self.transactions) * count_members(self.attributes)

    def find_unique(self) -> NDArray[np.int64]:
        """Return the index of the first occurrence of each pattern."""
        is_first = np.ones(len(self), bool)
        slots = np.full(1 << (2 * len(self)).bit_length(), -1, np.int32)
        _mark_first_occurrences(self.bitsets, slots, is_first)
        return np.flatnonzero(is_first)

    def to_biclusters(self, order: NDArray[np.int64], search: Search) -> Biclusters:
        """Convert the patterns in `order`, up to the memory limit. Transactions become rows."""
        row_offsets, column_offsets = (compute_offsets(count_members(sets)[order]) for sets in self.bitsets)
        count = int(np.searchsorted(row_offsets + column_offsets, MAX_MEMBERS, side="right")) - 1
        if count < len(order):
            search.mark_incomplete("only the best biclusters are kept (memory)")
        rows, columns = np.empty(row_offsets[count], np.int32), np.empty(column_offsets[count], np.int32)
        _list_all_members(self.transactions, order[:count], rows)
        _list_all_members(self.attributes, order[:count], columns)
        return Biclusters(row_offsets[: count + 1], rows, column_offsets[: count + 1], columns)
