"""An analysis as one HTML file that opens offline and prints well."""

import math
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from boldtile.components.brain.geometry import get_anatomy
from boldtile.components.export import payloads, standalone
from boldtile.components.report_content import load_content
from boldtile.components.report_content.model import ContentOptions, ReportContent
from boldtile.engine.analyses.common.tables import Table
from boldtile.engine.export.methods import Methods
from boldtile.engine.storage import atomic_files

MAX_REPORT_ROWS = 40
THUMBNAIL_SIZE = (330, 230)


def build_methods(directory: Path, content: ReportContent) -> Methods:
    return Methods.from_steps(content.steps, atomic_files.read_record(directory)["versions"]["boldtile"])


def _format_cell(value: Any) -> str:
    if not (value is None or isinstance(value, float | np.floating)):
        return str(value)
    number = math.nan if value is None else float(value)
    if not math.isfinite(number):
        return "–"
    return f"{number:.1f}".removesuffix(".0") if 100 <= abs(number) < 1e7 else f"{number:.3g}"


def _format_table(table: Table) -> dict[str, Any]:
    header = table.header if isinstance(table.in_report, bool) else table.in_report
    columns = range(len(header)) if header is table.header else [table.header.index(name) for name in header]
    rows = [[_format_cell(row[column]) for column in columns] for row in islice(table.rows(), MAX_REPORT_ROWS + 1)]
    return {"title": table.title, "header": header, "rows": rows[:MAX_REPORT_ROWS], "cut": len(rows) > MAX_REPORT_ROWS}


def render_report(directory: Path, options: ContentOptions | None = None) -> str:
    content, anatomy = load_content(directory, options), get_anatomy(directory)
    pictures, findings = [payloads.serialise_figure(entry) for entry in content.figures], []
    for slide in content.slides[1:]:
        # The text of a chart-only slide describes that chart, which the figures include with a caption.
        if slide.shown and slide.verdict and (slide.brain or not slide.chart):
            brain = slide.brain if any(anatomy.labels) else None
            findings.append((slide, len(pictures) if brain else None))
            pictures += [{"size": THUMBNAIL_SIZE, **payloads.serialise_picture(brain)}] if brain else []
    has_brains = any(anatomy.labels) and any("paint" in entry for entry in pictures)
    return standalone.render_page(
        "report.html",
        ["export/pictures.js", "export/report.lazy.*"],
        {"pictures": pictures, "anatomy": standalone.pack_anatomy(anatomy) if has_brains else anatomy.to_dict()},
        any("chart" in entry for entry in pictures),
        title=f"{content.title}: {content.subject}",
        content=content,
        labels=[payloads.SIMULATED] * content.simulated + [payloads.DISCLAIMER],
        findings=findings,
        small=THUMBNAIL_SIZE,
        tables=[table for entry in content.tables if entry.in_report and (table := _format_table(entry))["rows"]],
        methods=build_methods(directory, content),
        versions=atomic_files.read_record(directory)["versions"],
    )
