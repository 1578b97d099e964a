import pytest

from boldtile.components.figures.group import raster


@pytest.mark.parametrize("task_count", [1, 2])
def test_legend_entry_count_is_limited(task_count):
    events = [{"onset": 10.0 * i, "duration": 5.0, "condition": f"condition {i}"} for i in range(12)]
    result = {"in_seconds": True, "tasks": [events] * task_count, "scans": [{"task": 0}, {"task": task_count - 1}]}
    traces = raster._draw_task_blocks(result, [0, 1])
    assert sum(trace["showlegend"] for trace in traces) == raster.MAX_LEGEND_ENTRIES
