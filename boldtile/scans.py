"""Read a scan from files or from nibabel images."""

import tempfile
from pathlib import Path
from typing import Any

from boldtile._arguments import to_path, to_scan_options, translate_flags
from boldtile.engine.core.model import Scan
from boldtile.engine.io.loading import read_scan

__all__ = ["load_scan"]


def load_scan(
    path: Any,
    *,
    atlas: Any = None,
    tr: float | None = None,
    confounds: Any = None,
    events: Any = None,
    **scan_options: Any,
) -> Scan:
    """Read, parcellate and clean one scan, as `boldtile run` does.

    Parameters
    ----------
    path : path, Nifti1Image, DataFrame, or a list of them
        A 4D image or a table of time series. The elements of a list are runs, which are concatenated in time.
    atlas : str, path or Nifti1Image, optional
        An atlas name, such as "schaefer100", or a label image. The default for images is "aal".
    tr : float, optional
        Repetition time in seconds. The default comes from the sidecar or the header.
    confounds : path or DataFrame, optional
        One row per volume. By default, a file beside the scan is found by its name.
    events : path or DataFrame, optional
        BIDS events, with `onset` and `duration` in seconds. The default is found likewise.
    **scan_options
        Any other scan option of the command line, with `_` for `-`, such as `high_pass=0.01`.

    Returns
    -------
    Scan
        Its `data` has shape (n_regions, n_volumes): the transpose of what nilearn's maskers return.

    Raises
    ------
    AmbiguousInputError
        If the file has several interpretations. Its `option` is the keyword that resolves them.
    InputError
        If the file or an option is invalid.
    """
    scan_options |= {"atlas": atlas, "tr": tr, "confounds": confounds, "events": events}
    with tempfile.TemporaryDirectory(prefix="boldtile-") as directory, translate_flags():
        runs = path if isinstance(path, list | tuple) else [path]
        paths = [to_path(run, Path(directory, f"scan-{number}")) for number, run in enumerate(runs, 1)]
        return read_scan(paths, to_scan_options(scan_options, Path(directory)))
