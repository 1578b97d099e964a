"""Names derived from file names."""

from pathlib import Path


def strip_format_suffixes(path: Path) -> str:
    """Return the file name without its format suffixes, such as `.dtseries.nii` or `.nii.gz`."""
    name = Path(path.name[:-3] if path.name.lower().endswith(".gz") else path.name).stem
    inner = Path(name)
    return inner.stem if inner.suffix in (".dtseries", ".ptseries", ".dlabel", ".func", ".label", ".nii") else name
