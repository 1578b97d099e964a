"""The form of a scan's options, which shows each inferred value next to the control that overrides it."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import dash_mantine_components as dmc
from dash import html

from boldtile.components.server.access import get_space
from boldtile.components.widgets import common, forms
from boldtile.engine.io.atlases.downloads import DOWNLOADABLE_ATLASES
from boldtile.engine.io.atlases.registry import BUNDLED_ATLASES
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.orientation import COLUMNS, ROWS
from boldtile.engine.io.recording import DECOMPOSITION_METHODS
from boldtile.engine.workspace.store import Item

FORM = "scan"
LAYOUTS: dict[str, str] = {ROWS: "A line is a region", COLUMNS: "A line is a volume"}
DROPZONE_LABELS = {
    "atlas": ("An atlas", "A label image with its names, a dlabel, or coordinates"),
    "confounds": ("Confounds", "From fMRIPrep, SPM or FSL, or any table"),
    "events": ("Events", "A BIDS table or FSL's three columns"),
}
_DECLARATIONS = {declaration.name: declaration for declaration in ScanOptions.get_declarations()}
_CLEANING = {"regress": "", "high_pass": "off (Hz)", "low_pass": "off (Hz)", "max_fd": "off (mm)", "drop_first": "0"}


def _make_options(labels: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"value": value, "label": label} for value, label in labels.items()]


def _make_select(name: str, options: Mapping[str, Any], inferred: Any, data: list[Any], help: str = "") -> html.Div:
    declaration = _DECLARATIONS[name]
    field = dmc.Select(
        id={"form": FORM, "name": name},
        data=[{"value": forms.AUTO, "label": f"auto: {inferred}" if inferred else forms.AUTO}, *data],
        value=options.get(name) or forms.AUTO,
        allowDeselect=False,
        withScrollArea=False,
        styles={"options": {"maxHeight": 380, "overflowY": "auto", "overflowWrap": "anywhere"}},
        comboboxProps={"width": 280, "position": "bottom-end"},
        size="xs",
        **{"aria-label": declaration.title},
    )
    return forms.make_row(declaration.title, help or declaration.help, field)


def _make_atlas_select(options: Mapping[str, Any], metadata: Mapping[str, Any]) -> html.Div:
    data_driven = {"ward": "Ward parcels", "ica": "ICA components"}
    groups = {
        "Installed": {key: title for key, (title, _) in BUNDLED_ATLASES.items()},
        "Without an atlas": data_driven if metadata.get("voxels", True) else {"none": "No atlas"},
        "Yours": {item.id: item.name for item in get_space().list_items("atlas")},
        "Downloaded once, by nilearn": {key: source.title for key, source in DOWNLOADABLE_ATLASES.items()},
    }
    if (atlas := options.get("atlas")) and not any(atlas in labels for labels in groups.values()):
        groups["Unavailable"] = {atlas: f"{metadata.get('atlas') or atlas} (unavailable)"}
    data = [{"group": group, "items": _make_options(labels)} for group, labels in groups.items() if labels]
    inferred = None if options.get("atlas") else metadata.get("atlas") or "none"
    help = "The regions of an image, or where a table's regions lie. ICA and Ward find regions in any space."
    return _make_select("atlas", options, inferred, data, help)


def _make_file_select(role: str, scan: Item) -> html.Div:
    attached = [PurePath(run[role]).name for run in scan.meta["runs"] if role in run]
    labels = {"none": "none"} if attached else {}
    if added := scan.meta.get("added", {}).get(role):
        labels["added"] = PurePath(added).name
    return _make_select(role, scan.meta["options"], ", ".join(attached) or "none", _make_options(labels))


def _make_control(name: str, options: Mapping[str, Any], placeholder: str = "") -> html.Div:
    row = forms.make_control(FORM, _DECLARATIONS[name], options.get(name, _DECLARATIONS[name].default))
    if placeholder:
        row.children[1].placeholder = placeholder
    return row


def layout(scan: Item) -> html.Section:
    options, metadata = scan.meta["options"], scan.meta["reading"]
    missing_option = metadata.get("question", {}).get("option")
    rows = [_make_atlas_select(options, metadata)]
    if options.get("atlas") in DECOMPOSITION_METHODS:
        rows.append(_make_control("components", options))
    if metadata.get("layout") or options.get("layout"):
        inferred = None if options.get("layout") else LAYOUTS[metadata["layout"]].lower()
        rows.append(_make_select("layout", options, inferred, _make_options(LAYOUTS)))
    choices = dict(metadata["question"]["choices"]) if missing_option == "variable" else None
    if variables := metadata.get("variables") or choices:
        rows.append(_make_select("variable", options, None, _make_options(variables)))
    elif "variable" in options:
        rows.append(_make_control("variable", options))
    is_tr_inferred = metadata.get("tr_source") and "tr" not in options
    rows.append(_make_control("tr", options, f"auto: {metadata['tr']:g} s" if is_tr_inferred else "seconds"))
    rows += [_make_file_select("confounds", scan), _make_file_select("events", scan), html.Hr()]
    default_cleaning = {True: "standard", False: "none"}.get(metadata.get("is_image"))
    rows.append(_make_select("clean", options, default_cleaning, [*_DECLARATIONS["clean"].choices]))
    rows += [_make_control(name, options, placeholder) for name, placeholder in _CLEANING.items()]
    zones = [common.make_dropzone(f"scans-add-{role}", *text, compact=True) for role, text in DROPZONE_LABELS.items()]
    uploads = html.Details([html.Summary("Add an atlas, confounds or events"), *zones], open=missing_option == "atlas")
    body = [html.Div(rows, className="form"), dmc.Button("Apply", id="scans-apply", fullWidth=True), uploads]
    hint = "Runs that are finished keep the scan as it was read then."
    return common.make_card("How it is read", *body, hint=hint, className="scan-settings")
