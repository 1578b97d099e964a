"""Region colours, connections and legend for the brain viewer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boldtile.components.figures import style
from boldtile.engine.storage import atomic_files


def _interpolate_colours(colours: Sequence[str], positions: NDArray) -> list[str]:
    """Return the colours at `positions` (0 to 1) on an evenly spaced scale."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
    channels = [np.interp(positions, np.linspace(0, 1, len(stops)), channel) for channel in stops.T]
    return ["#" + bytes(map(round, rgb)).hex() for rgb in zip(*channels, strict=True)]


@dataclass(frozen=True)
class BrainOverlay:
    """Rows are indices into the regions of the analysis that the viewer shows."""

    colours: Mapping[int, str | Sequence[str]] = field(default_factory=dict)
    """CSS colour by row. Several colours are drawn as stripes."""
    links: Sequence[tuple[int, int, str, float]] = ()
    """Connections in the glass view: two rows, a colour and a weight from 0 to 1."""
    legend: Sequence[tuple[str | Sequence[str], str]] = ()
    """Colours and their labels. Several colours are drawn as a ramp."""
    hints: Mapping[int, str] = field(default_factory=dict)
    """Second line of the hover label, by row."""

    @classmethod
    def from_values(cls, values: ArrayLike, title: str, diverging: bool = False, ramp: Sequence[str] = ()) -> Self:
        """Build a continuous colour map from one value per row. Rows with NaN are not coloured."""
        numbers = np.asarray(values, float)
        rows = np.flatnonzero(np.isfinite(numbers))
        if not len(rows):
            return cls()
        finite = numbers[rows]
        low, high = (-abs(finite).max(), abs(finite).max()) if diverging else (min(finite.min(), 0), finite.max())
        ramp = ramp or (style.DIVERGING if diverging else style.SEQUENTIAL)
        positions = (finite - low) / (high - low) if high > low else np.full(len(rows), 0.5 * diverging)
        return cls(
            dict(zip(rows.tolist(), _interpolate_colours(ramp, positions), strict=True)),
            legend=[(ramp, f"{title}, {low:.3g} to {high:.3g}")],
            hints={row: f"{title}: {numbers[row]:.3g}" for row in rows.tolist()},
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON document that the viewer's script reads."""
        colours = {str(row): colour for row, colour in self.colours.items()}
        hints = {str(row): hint for row, hint in self.hints.items()}
        return {"colours": colours, "links": self.links, "legend": self.legend, "hints": hints}

    def to_json(self) -> str:
        """Serialise for the viewer's `data-paint` attribute."""
        return atomic_files.to_json(self.to_dict()).decode()
