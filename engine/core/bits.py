"""Sets as the bits of 64-bit words: member k is bit k % 64 of word k // 64."""

import numpy as np
from numpy.typing import NDArray


def pack_bits(masks: NDArray) -> NDArray[np.uint64]:
    """Pack the last axis of the boolean array `masks` into 64-bit words."""
    size = masks.shape[-1]
    octets = np.zeros((*masks.shape[:-1], 8 * -(-size // 64)), np.uint8)
    octets[..., : -(-size // 8)] = np.packbits(masks, axis=-1, bitorder="little")
    return octets.view(np.uint64)


def unpack_bits(words: NDArray[np.uint64], size: int) -> NDArray[np.bool_]:
    return np.unpackbits(words.view(np.uint8), axis=-1, count=size, bitorder="little").view(bool)
