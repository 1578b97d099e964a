"""The files that an analysis exports, by menu section."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from boldtile.components.export import slides
from boldtile.components.export.report import build_methods, render_report
from boldtile.components.report_content.model import ContentOptions, Download, ReportContent
from boldtile.engine.analyses.common.tables import encode_tsv
from boldtile.engine.export.record import stream_record_zip
from boldtile.engine.workspace.presentation import Arrangement

SLIDES_FILENAME = "slides.html"


def list_export_files(
    directory: Path, content: ReportContent, options: ContentOptions, arrangement: Arrangement
) -> dict[str, list[Download]]:
    """List everything except figures, which the browser renders."""

    def encode_report() -> bytes:
        return render_report(directory, options).encode()

    def encode_methods() -> bytes:
        return build_methods(directory, content).to_text().encode()

    def encode_slides() -> bytes:
        return slides.render_slides(directory, arrangement).encode()

    def stream_record() -> Iterator[bytes]:
        return stream_record_zip(directory, {"methods.txt": encode_methods()})

    return {
        "Documents": [
            Download("report.html", "Report: opens offline, prints", encode_report),
            Download(SLIDES_FILENAME, "Slides, as arranged in Present", encode_slides),
            Download("methods.txt", "Methods paragraph and references", encode_methods),
            Download("record.zip", "Record for boldtile replay", stream_record),
        ],
        "Tables": [Download(f"{table.key}.tsv", table.title, partial(encode_tsv, table)) for table in content.tables],
        "For other programs": list(content.downloads),
    }
