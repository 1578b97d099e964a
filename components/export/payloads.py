"""Figures and slides in the format of the browser's scripts."""

from collections.abc import Sequence
from typing import Any

from plotly.io.json import to_json_plotly

from boldtile.components.figures import style
from boldtile.components.icons import PATHS
from boldtile.components.report_content.model import Brain, Chart, Figure, ReportContent, Slide
from boldtile.engine.workspace.presentation import Arrangement

DISCLAIMER = "Research use, not for decisions about a patient"
SIMULATED = "Simulated data, not a person"
_ICONS = ("play", "pause", "left", "right", "up", "down", "expand", "close")


def to_json(value: Any) -> str:
    """Serialise a value that may contain charts. Plotly escapes `<`, so the result is safe in a script element."""
    return to_json_plotly(value)


def serialise_picture(source: Chart | Brain) -> dict[str, Any]:
    return {"paint": source.overlay.to_dict(), "view": source.view} if isinstance(source, Brain) else {"chart": source}


def serialise_figure(entry: Figure) -> dict[str, Any]:
    return {"size": entry.size, **serialise_picture(entry.make())}


def _serialise_slide(slide: Slide, has_brain: bool) -> dict[str, Any]:
    return vars(slide) | {
        "brain": serialise_picture(slide.brain) if slide.brain and has_brain else None,
        "chart": slide.chart() if slide.chart else None,
        "timeline": vars(slide.timeline) if slide.timeline else None,
    }


def serialise_deck(
    content: ReportContent, slides: Sequence[Slide], arrangement: Arrangement, has_brain: bool
) -> dict[str, Any]:
    """Include `content.subject` only if `arrangement.names` is set."""
    return {
        "title": content.title,
        "subject": content.subject if arrangement.names else "",
        "labels": [SIMULATED] * content.simulated + [DISCLAIMER],
        "slides": [_serialise_slide(slide, has_brain) for slide in slides],
        "arrangement": arrangement.model_dump(),
        "icons": {name: PATHS[name] for name in _ICONS},
        "plotConfig": style.CONFIG,
    }
