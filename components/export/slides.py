"""A presentation, as data for the Present page and as one HTML file that contains only the shown slides."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from boldtile.components.brain.geometry import Anatomy, get_anatomy
from boldtile.components.export import payloads, standalone
from boldtile.components.report_content import load_content
from boldtile.components.report_content.model import ContentOptions, ReportContent, Slide
from boldtile.engine.core.errors import InputError
from boldtile.engine.workspace.presentation import Arrangement


def _arrange_slides(directory: Path, arrangement: Arrangement) -> tuple[ReportContent, list[Slide]]:
    """Return all slides in `arrangement.order`. A slide that it does not list follows its default predecessor."""
    content = load_content(directory, ContentOptions(arrangement.names, tuple(arrangement.chosen)))
    by_key = {slide.key: slide for slide in content.slides}
    order = [key for key in dict.fromkeys(arrangement.order) if key in by_key]
    for previous, key in zip([None, *by_key], by_key, strict=False):
        if key not in order:
            order.insert(order.index(previous) + 1 if previous else 0, key)
    return content, [replace(by_key[key], shown=arrangement.shown.get(key, by_key[key].shown)) for key in order]


def build_editable_deck(directory: Path, arrangement: Arrangement) -> dict[str, Any]:
    """Serialise the deck with its hidden slides, which the presenter can enable."""
    content, slides = _arrange_slides(directory, arrangement)
    return payloads.serialise_deck(content, slides, arrangement, any(get_anatomy(directory).labels))


def _collect_rows(slides: Sequence[Slide]) -> set[int]:
    overlays = [slide.brain.overlay for slide in slides if slide.brain]
    spans = [span for slide in slides if slide.timeline for span in slide.timeline.spans]
    return {
        *(row for overlay in overlays for row in overlay.colours),
        *(row for overlay in overlays for link in overlay.links for row in link[:2]),
        *(row for span in spans for row in span[3]),
    }


def _redact_anatomy(anatomy: Anatomy, rows: set[int]) -> dict[str, Any]:
    """Pack `anatomy` with the names of `rows` only, and with the atlas mask in place of the subject's head image."""
    atlas = anatomy.atlas
    if atlas and atlas.volume is not None and atlas.background is not None:
        anatomy = replace(anatomy, atlas=replace(atlas, background=(atlas.volume != 0).astype(np.float32)))
    packed = standalone.pack_anatomy(anatomy)
    for name, empty in (("labels", 0), ("titles", ""), ("groups", "")):
        packed[name] = [value if row in rows else empty for row, value in enumerate(packed[name])]
    return packed


def render_slides(directory: Path, arrangement: Arrangement) -> str:
    content, slides = _arrange_slides(directory, arrangement)
    if not (shown := [slide for slide in slides if slide.shown]):
        raise InputError("No slide is chosen. Open Present, and tick some under Slides.")
    anatomy = get_anatomy(directory)
    has_brain = any(anatomy.labels) and any(slide.brain for slide in shown)
    # A key may be derived from a name, and a label is only for the presenter.
    public = [replace(slide, key=str(number), label="") for number, slide in enumerate(shown)]
    notes = {str(number): arrangement.notes.get(slide.key, "") for number, slide in enumerate(shown)}
    data = {
        "deck": payloads.serialise_deck(content, public, Arrangement(notes=notes, names=arrangement.names), has_brain),
        "anatomy": _redact_anatomy(anatomy, _collect_rows(shown)) if has_brain else None,
    }
    assets = ["present/deck.*", "present/slide.js", "present/timeline.js", "present/alone.lazy.js"]
    has_charts = any(slide.chart for slide in shown)
    return standalone.render_page("standalone.html", assets, data, has_charts, title=content.title)
