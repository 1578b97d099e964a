"""Input size limits. The sizes that a file declares are checked before any allocation."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from boldtile.engine.core.errors import InputError

MIN_REGIONS, MIN_VOLUMES = 2, 3
MAX_REGIONS = 20_000
MAX_VOLUMES = 100_000
MAX_CELLS = 200_000_000
MAX_VOXELS = 32_000_000
MAX_VERTICES = 2_000_000
MAX_IMAGE_BYTES = 200_000_000_000
MAX_TABLE_BYTES = 2_500_000_000
MAX_ZIP_BYTES = 32_000_000_000
MAX_FILES = 100_000
MAX_COMPRESSION_RATIO = 100
"""Maximum compression ratio of a large archive. Real data compresses by a factor of 2 to 20."""
SMALL_BYTES = 100_000_000


def require_at_most(path: Path, count: int, limit: int, unit: str, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"{path.name} has {count:,} {unit}, and the limit is {limit:,}. {advice}".strip())


def check_scan_size(path: Path, n_regions: int, n_volumes: int) -> None:
    require_at_most(path, n_regions, MAX_REGIONS, "regions", "Average them with an atlas first.")
    require_at_most(path, n_volumes, MAX_VOLUMES, "volumes", "Split it into runs.")
    require_at_most(path, n_regions * n_volumes, MAX_CELLS, "values", "Use fewer regions, or split it into runs.")


def check_volume_count(path: Path, n_volumes: int) -> None:
    if n_volumes < MIN_VOLUMES:
        cause = f"{n_volumes}; the minimum is {MIN_VOLUMES}"
        raise InputError(f"{path.name} has too few volumes for a time series: {cause}.")
    check_scan_size(path, 1, n_volumes)


def require_matrix(path: Path, shape: tuple[int, ...]) -> None:
    """Check the `shape` of a matrix whose orientation is not yet known."""
    check_scan_size(path, min(shape), max(shape))


def check_extracted_size(path: Path, size: int, max_bytes: int) -> None:
    """Reject a compressed file whose extracted `size` exceeds `max_bytes` or implies an implausible ratio."""
    require_at_most(path, size, max_bytes, "bytes when extracted", "Extract it and provide the files that you need.")
    if size > max(SMALL_BYTES, MAX_COMPRESSION_RATIO * path.stat().st_size):
        cause = f"{size:,} bytes, over the limit of {MAX_COMPRESSION_RATIO} times its compressed size"
        advice = "If it contains real data, extract it and provide the files."
        raise InputError(f"{path.name} extracts to {cause}. {advice}")


@contextmanager
def translate_read_errors(path: Path, format_name: str) -> Iterator[None]:
    """Convert any exception from parsing `path` to InputError: on corrupt input, parsers raise every type."""
    if not path.is_file():
        raise InputError(f"There is no file {path.name}. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Save or copy it again.")
    try:
        yield
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"There is no permission to read {path.name}.") from None
    except MemoryError:
        raise InputError(f"There is not enough memory to read {path.name}; it may be damaged.") from None
    except Exception as error:
        message = f"{path.name} cannot be read as {format_name}: it is cut short, damaged or in another format."
        raise InputError(f"{message} Save or copy it again.") from error
