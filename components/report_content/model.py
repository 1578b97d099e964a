"""The content of an analysis as plain data, from which the slides, the report and the export menu are built.

All text is plain text, and is escaped when it is rendered. Brain views show the regions that `load_anatomy` reads from
the analysis' directory. Expensive values are callables, evaluated on demand.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from boldtile.components.brain import BrainOverlay, BrainView
from boldtile.engine.analyses.common.tables import Table
from boldtile.engine.core.model import Note, Step

Chart = Any
"""A Plotly figure, or its dict."""


@dataclass(frozen=True)
class ContentOptions:
    names: bool = True
    """If False, the slides contain no subject or file name in text, labels or hover data."""
    selected: tuple[int, ...] = ()
    """Zero-based indices: the selected item, then the pinned ones. They may be out of range."""


@dataclass(frozen=True)
class Brain:
    overlay: BrainOverlay
    view: BrainView = "surface"


@dataclass(frozen=True)
class Timeline:
    """The playback timeline of a slide. Times are in seconds, or in volumes if `in_seconds` is False."""

    step: float
    """The interval between volumes."""
    in_seconds: bool
    course: Sequence[float]
    """One value per volume, from -1 to 1, drawn as a curve; NaN where censored. All NaN draws no curve."""
    spans: Sequence[tuple[float, float, str, Sequence[int]]] = ()
    """Start, end, colour and rows: the regions that are highlighted while that interval plays."""
    events: Sequence[tuple[float, float, str]] = ()
    """Start, end and condition."""
    follows_course: bool = False
    """Whether the highlight's intensity follows `course`."""
    fitted: Sequence[float] = ()
    """The task model's fit to `course`, on the same scale."""
    label: str = ""
    """The name of the last lane, if the default does not apply."""


@dataclass(frozen=True)
class Slide:
    """One finding, without jargon, for a non-specialist audience."""

    key: str
    """A stable identifier for stored presentations: letters, digits and hyphens."""
    title: str
    sentence: str
    verdict: str = ""
    """The significance result, as a short phrase."""
    tone: Literal["finding", "coupled", "chance"] = "chance"
    details: Sequence[str] = ()
    """Short lines, such as full region names."""
    brain: Brain | None = None
    chart: Callable[[], Chart] | None = None
    timeline: Timeline | None = None
    shown: bool = True
    """Whether the default arrangement includes it."""
    label: str = ""
    """Its name on the analysis' page and tables, such as "#3". For the presenter and the report, not the audience."""
    chart_width: int = 640
    """Width in pixels at which the chart is rendered before it is scaled up, fonts included. Larger for many panels."""


@dataclass(frozen=True)
class Figure:
    """For the report, and exported as SVG and PNG."""

    key: str
    """The file name without an extension."""
    title: str
    make: Callable[[], Chart | Brain]
    caption: str = ""
    size: tuple[int, int] = (720, 360)
    """In CSS pixels, 96 to the inch."""


@dataclass(frozen=True)
class Download:
    """Any other file, such as the output of `engine.export.images.encode_region_map`."""

    filename: str
    title: str
    make: Callable[[], bytes | Iterable[bytes]]
    """Returns the content; a large file is an iterable of chunks."""


@dataclass(frozen=True)
class ReportContent:
    title: str
    """Contains no subject or file name; for example, "Regions that act together"."""
    subject: str
    """The name of the analysed data. Slides omit it unless the presenter enables names."""
    summary: str
    """The result in one or two sentences, which state explicitly if nothing is significant."""
    slides: Sequence[Slide] = ()
    """The first should be an overview."""
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    downloads: Sequence[Download] = ()
    steps: Sequence[Step] = ()
    notes: Sequence[Note] = ()
    simulated: bool = False
    """Labels every slide as simulated, whether or not names are hidden."""
