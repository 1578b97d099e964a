"""A matrix as a small PNG. Zero is transparent, so that it suits both the light and the dark theme."""

import base64
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

LIMIT = 3.0
"""Standard deviations at which the colour saturates."""
LEVELS = 31
"""Shades on either side of zero."""
BELOW, ABOVE, CENSORED = (38, 118, 208), (212, 48, 72), (128, 136, 152, 110)


def _get_rgba(level: int) -> tuple[int, ...]:
    return (*(ABOVE if level > 0 else BELOW), round(255 * (abs(level) / LEVELS) ** 1.15))


def make_colour_scale() -> list[tuple[float, str]]:
    """Return the scale from -LIMIT to LIMIT, for a colour bar."""
    stops = {0.5 + i / LEVELS / 2: _get_rgba(i) for i in (-LEVELS, -LEVELS // 2, -1, 1, LEVELS // 2, LEVELS)}
    return [(stop, f"rgba({r}, {g}, {b}, {a / 255:.2f})") for stop, (r, g, b, a) in stops.items()]


def downsample(values: NDArray, height: int, width: int) -> NDArray:
    """Reduce to at most `height` x `width` by extreme-value pooling: a mean would hide a single volume."""
    high = low = values
    for axis, size in ((1, width), (0, height)):
        if values.shape[axis] > size:
            starts = np.arange(size) * values.shape[axis] // size
            high, low = np.fmax.reduceat(high, starts, axis), np.fmin.reduceat(low, starts, axis)
    return np.where(high >= -low, high, low)


def encode_png(values: NDArray) -> str:
    """Encode standardised `values` as a PNG data URL, with NaN in grey."""
    levels = np.rint(np.clip(values / LIMIT, -1, 1) * LEVELS) + LEVELS
    image = Image.fromarray(np.nan_to_num(levels, nan=2 * LEVELS + 1).astype(np.uint8))
    palette = [*map(_get_rgba, range(-LEVELS, LEVELS + 1)), CENSORED]
    image.putpalette([channel for shade in palette for channel in shade], "RGBA")
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
