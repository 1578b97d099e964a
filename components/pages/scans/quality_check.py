"""The quality check of one scan: how it was parsed, for review before analysis."""

import json
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import dash_mantine_components as dmc
import numpy as np
from dash import get_relative_path, html

from boldtile.components import brain
from boldtile.components.figures import heatmap, style
from boldtile.components.figures import scan as scan_figures
from boldtile.components.icons import make_icon
from boldtile.components.pages.scans import settings
from boldtile.components.server.access import get_space
from boldtile.components.widgets import common
from boldtile.engine.core.formatting import format_count
from boldtile.engine.core.model import Scan
from boldtile.engine.io.overlay import Overlay, load_overlay
from boldtile.engine.io.region_means import MIN_ATLAS_COVERAGE, MIN_REGION_COVERAGE
from boldtile.engine.storage import serialization
from boldtile.engine.workspace import library
from boldtile.engine.workspace.library.scans import MAX_NAME_LENGTH
from boldtile.engine.workspace.store import Item


def _make_answer_button(label: str, variant: str = "default", **options: Any) -> dmc.Button:
    return dmc.Button(label, id={"scans-answer": json.dumps(options)}, variant=variant)


def _render_header(item: Item, is_owner: bool) -> html.Div:
    name = html.H2(item.name, title=item.name)
    tools = [common.make_share_control(item)]
    if is_owner:
        for symbol, action in (("edit", "Rename"), ("trash", "Delete")):
            label = {"title": f"{action} this scan", "aria-label": f"{action} this scan", "data-do": action.lower()}
            tools.append(html.Button(make_icon(symbol), type="button", className="plain-button", **label))
    if library.is_ready(item):
        button = dmc.Button("Explore", rightSection=make_icon("right", 14), tabIndex=-1)
        tools.append(dmc.Anchor(button, href=get_relative_path(f"/?scan={item.id}")))
    return html.Div([name, *tools], className="scan-head", **{"data-longest-name": MAX_NAME_LENGTH})


def _render_question(question: Mapping[str, Any], is_owner: bool) -> html.Div:
    option = question["option"]
    answers = [_make_answer_button(label, **{option: value}) for value, label in question["choices"][:12]]
    if option == "assume_mni":
        ward = _make_answer_button("Find Ward parcels", "filled", atlas="ward")
        answers = [ward, _make_answer_button("Find ICA components", atlas="ica"), *answers]
    prompt = html.P([make_icon("warning"), html.Span(question["text"])])
    return html.Div([prompt, dmc.Group(answers, gap=8) if is_owner and answers else None], className="scan-question")


def _render_summary(scan: Scan, metadata: Mapping[str, Any]) -> html.Dl:
    censored, n_located = int(scan.censored.sum()), sum(region.id is not None for region in scan.regions)
    runs = format_count(len(scan.run_starts), "run")
    atlas_name = scan.atlas.name if scan.atlas and n_located else "no atlas, so no brain map"
    tr_source = f"from {source}" if (source := metadata.get("tr_source")) else ""
    entries = [
        ("Regions", f"{len(scan.regions):,}", atlas_name),
        ("Volumes", f"{scan.n_volumes:,}", f"{runs}, {censored:,} censored" if censored else runs),
        ("TR", f"{scan.tr:g} s", tr_source) if scan.tr else ("TR", "unknown", "enter it to see seconds"),
    ]
    if scan.motion is not None:
        entries.append(("Mean motion", f"{np.mean(scan.motion):.2f} mm", f"at most {np.max(scan.motion):.2f} mm"))
    if scan.events:
        conditions = {event.condition for event in scan.events}
        entries.append(("Events", f"{len(scan.events):,}", format_count(len(conditions), "condition")))
    parts = [html.Div([html.Dt(name), html.Dd(value), html.Dd(note, title=note)]) for name, value, note in entries]
    return html.Dl(parts, className="card scan-facts")


def _render_overlay(overlay: Overlay, is_confirmed: bool) -> html.Section:
    sources: list[Any] = scan_figures.render_slices(overlay)  # Dash sends such an image as a PNG
    figures = []
    for source, cut in zip(sources, overlay.cuts, strict=True):
        image = html.Img(src=source, alt=f"The regions over the mean image at {cut}")
        figures.append(html.Figure([image, html.Figcaption(cut)], className="" if cut.startswith("x") else "sided"))
    tools: list[Any] = []
    if overlay.coverage:
        n_dropped = sum(fraction < MIN_REGION_COVERAGE for fraction in overlay.coverage.values())
        n_retained = len(overlay.coverage) - n_dropped
        tools = [
            html.Span(f"{overlay.overall:.0%} of the atlas has signal", className="muted"),
            html.Span(f"{n_retained:,} kept", className="key", style={"--key": scan_figures.RETAINED}),
            html.Span(f"{n_dropped:,} dropped", className="key", style={"--key": scan_figures.DROPPED}),
        ]
    if is_confirmed:
        tools.append(_make_answer_button("Withdraw my confirmation", "subtle", assume_mni=False))
    hint = (
        f"The outlines should follow the brain. A scan passes when {MIN_ATLAS_COVERAGE:.0%} of the atlas has signal, "
        "and a region is kept when half of it has."
    )
    slices = html.Div(figures, className="slices")
    return common.make_card("Regions over the mean image", slices, tools=tools, hint=hint)


def _render_carpet(scan: Scan) -> html.Section:
    figure = heatmap.plot_signal(scan, heatmap.View(width=1000, height=260))
    graph = common.make_graph("scans-carpet", figure, "Every region's signal over time")
    hint = "As it will be analysed. Grey volumes are censored. Stripes across all regions often come from motion."
    return common.make_card("Signals", graph, hint=hint, className="carpet")


def _make_group_overlay(scan: Scan) -> brain.BrainOverlay:
    """Colour each network or lobe, or else each region, so that a wrong atlas is visible."""
    keys = [region.group or region.name for region in scan.regions]
    colours = dict(zip(dict.fromkeys(keys), cycle(style.CATEGORIES)))
    legend = [(colour, key) for key, colour in colours.items()] if len(colours) <= len(style.CATEGORIES) else []
    return brain.BrainOverlay({row: colours[key] for row, key in enumerate(keys)}, legend=legend)


def layout(item: Item) -> list[Any]:
    is_owner, metadata = item.owner == get_space().user, item.meta.get("reading", {})
    scan = serialization.load_cached_scan(item.directory) if library.is_ready(item) else None
    overlay = load_overlay(path) if (path := item.directory / "overlay.npz").exists() else None
    parts: list[Any] = [_render_question(metadata["question"], is_owner)] if "question" in metadata else []
    if scan:
        parts.append(_render_summary(scan, metadata))
    if overlay:
        parts.append(_render_overlay(overlay, is_owner and bool(scan) and metadata["doubt"]))
    if scan:
        parts.append(_render_carpet(scan))
    if overlay and overlay.coverage:
        figure = scan_figures.plot_coverage(overlay)
        graph = common.make_graph("scans-coverage", figure, "Share of each region that has signal")
        parts.append(common.make_card("Coverage by region", graph, className="coverage"))
    if scan and scan.atlas and not overlay:
        viewer = brain.make_viewer("scans-brain", "scan", item.id, _make_group_overlay(scan))
        parts.append(common.make_card("Its regions", viewer, className="placed"))
    if scan and scan.notes:
        notes = sorted(scan.notes, key=lambda note: note.level != "warning")
        parts.append(common.make_card("What was decided", common.make_note_list(notes)))
    form = settings.layout(item) if is_owner and metadata else None
    body = html.Div([html.Div(parts, className="scan-views"), form], className="scan-body")
    return [_render_header(item, is_owner), body]
