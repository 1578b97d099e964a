"""The state of the Explore page, parsed from its query string. Invalid numbers (stale bookmarks) are ignored."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import heatmap, marks
from boldtile.components.server.access import get_space
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters, Kind, Result, Scan
from boldtile.engine.evaluation import selection
from boldtile.engine.evaluation.task.links import get_task_links, list_task_locked
from boldtile.engine.storage import serialization
from boldtile.engine.workspace import library
from boldtile.engine.workspace.store import Item

EMPTY_RESULT = Result("", {}, 0, Biclusters.from_lists(), 0)
MIN_PLOT_SIZE, MAX_PLOT_PIXELS = (300, 120), 4000
COLUMN_MEASURES = ("p", "p_task", "coupling_change", "columns", *selection.METRICS)


@dataclass(frozen=True)
class ExploreState:
    query: Mapping[str, str]
    item: Item
    """A run, or a scan that is open without a run."""
    scan: Scan
    result: Result

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> ExploreState:
        if "run" in query:
            item = get_space().get_item("run", query["run"])
            return cls(query, item, *serialization.load_run(item.directory))
        item = get_space().get_item("scan", query.get("scan", ""))
        if not library.is_ready(item):
            raise InputError("This scan is not ready: open it on the Scans page and answer its question.")
        return cls(query, item, serialization.load_cached_scan(item.directory), EMPTY_RESULT)

    def get_indices(self, key: str, limit: int = 10**9) -> list[int]:
        parts = self.query.get(key, "").split(",")
        return [int(part) for part in parts if part.isdecimal() and len(part) < 10 and int(part) < limit]

    def get_index(self, key: str, limit: int = 10**9) -> int | None:
        return next(iter(self.get_indices(key, limit)), None)

    def _get_number(self, key: str, default: float) -> float:
        with suppress(ValueError):
            if math.isfinite(number := float(self.query.get(key, ""))):
                return number
        return default

    def _get_span(self, key: str) -> tuple[int, int] | None:
        bounds = self.get_indices(key)
        return (bounds[0], bounds[1]) if len(bounds) == 2 else None

    @property
    def selected(self) -> int | None:
        return self.get_index("b", len(self.result.biclusters))

    @property
    def pinned(self) -> list[int]:
        return self.get_indices("pin", len(self.result.biclusters))[: len(marks.PIN_COLOURS)]

    @property
    def highlights(self) -> dict[int, str]:
        return marks.assign_colours(self.result, self.selected, self.pinned)

    @property
    def region(self) -> int | None:
        return self.get_index("region", len(self.scan.regions))

    @property
    def volume(self) -> int | None:
        return self.get_index("moment", self.scan.n_volumes)

    @property
    def metric(self) -> str:
        """The measure in the table's configurable column."""
        return name if (name := self.query.get("metric", "")) in COLUMN_MEASURES else self.default_metric

    @property
    def default_metric(self) -> str:
        """The score does not apply to states and activations, so a result that has any lists another measure."""
        kinds = self.result.biclusters.kinds
        if not np.isin(kinds, (Kind.STATE, Kind.ACTIVATION)).any():
            return "score"
        if (kinds == Kind.STATE).all():
            return "coupling_change" if "coupling_change" in self.result.biclusters.fields else "columns"
        return "columns" if (kinds == Kind.ACTIVATION).all() and not self.result.task else "p"

    def _get_ranges(self) -> tuple[tuple[str, float, float], ...]:
        """Return (measure, low, high) of each filter. The query gives lengths in seconds if the scan has a TR."""
        ranges = []
        filters = ("rows", "min_rows", "max_rows"), ("columns", "min_time", "max_time"), (self.metric, "low", "high")
        for measure, low, high in filters:
            bounds = self._get_number(low, -math.inf), self._get_number(high, math.inf)
            if measure == "columns":
                step = marks.get_time_step(self.scan)
                bounds = round(bounds[0] / step, 6), round(bounds[1] / step, 6)
            if bounds != (-math.inf, math.inf):
                ranges.append((measure, *bounds))
        return tuple(ranges)

    @property
    def task_locked(self) -> list[int]:
        """Episodes in index order, then steady networks by closeness to the task. Other kinds are in order already."""
        links = get_task_links(self.scan, self.result)
        networks = list_task_locked(links)
        locked = [k for k, link in links.items() if link.is_locked and k not in networks] + networks
        return [k for k in locked if marks.get_kind(self.result, k) in (Kind.EPISODE, Kind.STEADY)]

    @cached_property
    def indices(self) -> NDArray:
        """The filtered biclusters. Default order: findings first, and among them the task-locked ones."""
        sort = self.metric if self.query.get("sort") == "metric" else self.query.get("sort")
        overlap = self._get_number("overlap", 1)
        query = selection.Query(
            self._get_ranges(),
            tuple(self.get_indices("verdict")),
            Kind.__members__.get(self.query.get("kind", "").upper()),
            self.region,
            self.volume,
            overlap if 0 <= overlap < 1 else None,
            sort if sort in selection.MEASURES else "verdict",
            "descending" in self.query or sort not in selection.MEASURES,
            tuple(self.task_locked) if sort not in selection.MEASURES else (),
        )
        return selection.run_query(self.result.biclusters, query)

    @property
    def plot_size(self) -> tuple[int, int]:
        """The width and height of the plot that the request is for."""
        view = self.view
        return max(view.width, MIN_PLOT_SIZE[0]), max(view.height, MIN_PLOT_SIZE[1])

    @property
    def view(self) -> heatmap.View:
        gathered = "gather" in self.query and self.selected is not None
        return heatmap.View(
            self.get_index("width", MAX_PLOT_PIXELS) or heatmap.View.width,
            self.get_index("height", MAX_PLOT_PIXELS) or heatmap.View.height,
            self._get_span("volumes"),
            self._get_span("lines"),
            tuple(self.result.biclusters.get_rows(self.selected or 0).tolist()) if gathered else (),
        )
