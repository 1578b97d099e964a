"""An analysis' directory as a zip archive, from which `boldtile replay` reproduces the result."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

EXCLUDED_PATTERNS = ("meta.json", "brain-*.gz", ".*", "runs/*")
"""Metadata that names accounts, the viewer's cache, temporary files, and a comparison's large tables."""


class _StreamBuffer(io.BytesIO):
    """An unseekable buffer, so that `zipfile` writes sequentially and the archive can be streamed in chunks."""

    def seek(self, *_: int) -> int:
        raise io.UnsupportedOperation

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def pop_chunk(self) -> bytes:
        chunk = self.getvalue()
        self.truncate(super().seek(0))
        return chunk


def stream_record_zip(directory: Path, extras: Mapping[str, bytes]) -> Iterator[bytes]:
    """Yield an archive with one top-level directory, `record`. `extras` maps further file names to content."""
    buffer = _StreamBuffer()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(directory.rglob("*")):
            relative = path.relative_to(directory)
            if path.is_file() and relative.as_posix() not in extras and not any(map(relative.match, EXCLUDED_PATTERNS)):
                archive.write(path, f"record/{relative.as_posix()}")
                yield buffer.pop_chunk()
        for name, extra in extras.items():
            archive.writestr(f"record/{name}", extra)
    yield buffer.pop_chunk()
