"""Segmented controls and the library scan picker."""

from collections.abc import Mapping, Sequence

import dash_mantine_components as dmc

from boldtile.components.server.access import get_space
from boldtile.engine.workspace import library
from boldtile.engine.workspace.store import Item


def make_segmented_control(id: str, label: str, choices: Mapping[str, str], value: str) -> dmc.SegmentedControl:
    data = [{"value": key, "label": text} for key, text in choices.items()]
    return dmc.SegmentedControl(id=id, data=data, value=value, size="xs", fullWidth=True, **{"aria-label": label})


def _is_default_scan(scan: Item) -> bool:
    return scan.owner == get_space().user and not library.is_simulated(scan)


def list_default_scans() -> list[Item]:
    """Return the ready, non-simulated scans that the user owns, oldest first."""
    return list(filter(_is_default_scan, reversed(library.list_ready_scans(get_space()))))


def _format_scan_label(scan: Item) -> str:
    return scan.name if scan.owner == get_space().user else f"{scan.name} (shared by {scan.owner})"


def make_scan_picker(id: str, analysis: Item | None = None) -> dmc.MultiSelect:
    """Return a multi-select of scans, preset to the inputs of `analysis`. Pass its `value` to `resolve_scan_ids`."""
    ready_scans = library.list_ready_scans(get_space())
    label_by_id = {scan.id: _format_scan_label(scan) for scan in ready_scans}
    default_ids = {scan.id for scan in ready_scans if _is_default_scan(scan)}
    selected_ids = [id for id in list_input_scan_ids(analysis) if id in label_by_id] if analysis else []
    count = len(default_ids)
    return dmc.MultiSelect(
        id=id,
        data=[{"value": id, "label": label} for id, label in label_by_id.items()],
        value=[] if set(selected_ids) == default_ids else selected_ids,
        placeholder=f"All {count:,} of your scans" if count > 1 else "Your scan" if count else "No scan added yet",
        searchable=True,
        clearable=True,
        clearButtonProps={"aria-label": "Use all your scans"},
        className="scan-picker",
        size="xs",
        limit=200,
        **{"aria-label": "Scans"},
    )


def list_input_scan_ids(analysis: Item) -> list[str]:
    """Return the ids of the input scans of `analysis`, including those that it excluded."""
    return [*analysis.list_parent_ids("scan"), *(key.split("/")[2] for key in analysis.meta.get("excluded_scans", ()))]


def resolve_scan_ids(value: Sequence[str] | None) -> list[str]:
    """An empty `value` means `list_default_scans()`. Shared scans are opt-in, since their deletion cascades."""
    return list(value or [scan.id for scan in list_default_scans()])
