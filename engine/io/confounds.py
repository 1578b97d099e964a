"""Read confounds from fMRIPrep, SPM, FSL or any table, and select regressors by denoising strategy."""

import re
import shutil
import tempfile
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_list, truncate_text
from boldtile.engine.io.atlases.labels import deduplicate_names
from boldtile.engine.io.tables.parsing import read_numeric_table
from boldtile.engine.storage import atomic_files

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
FD = "framewise_displacement"
HEAD_RADIUS_MM = 50.0
_LEGACY_NAMES = {"x": "trans_x", "y": "trans_y", "z": "trans_z", "wm": "white_matter", "fd": FD}
Columns = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class Confounds:
    path: Path
    columns: Columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def slice_volumes(self, volumes: slice) -> Confounds:
        return replace(self, columns={name: values[volumes] for name, values in self.columns.items()})

    def compute_displacement(self) -> NDArray[np.float64] | None:
        """Return framewise displacement in mm (Power et al. 2012), as stored or from the motion parameters."""
        if FD in self.columns:
            values = self.columns[FD]
        elif set(MOTION) <= self.columns.keys():
            motion = np.array([self.columns[name] for name in MOTION])
            values = np.repeat([1, HEAD_RADIUS_MM], 3) @ np.abs(np.diff(motion, prepend=motion[:, :1]))
        else:
            return None
        return np.r_[np.nan_to_num(values[:1]), values[1:]]


def _normalise_name(name: str) -> str:
    snake = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s-]+", "_", name.strip()).lower()
    return _LEGACY_NAMES.get(snake, snake)


def read_confounds(path: Path) -> Confounds:
    table = read_numeric_table(path, numeric_labels=False)
    values = np.where(np.abs(table.values) < 1e100, table.values, np.nan)
    if table.header:
        names = deduplicate_names([_normalise_name(name) for name in table.header])
    elif values.shape[1] == 6 and path.suffix.lower() == ".par":
        names = [*MOTION[3:], *MOTION[:3]]
    elif values.shape[1] == 6 and path.name.startswith("rp_"):
        names = list(MOTION)
    else:
        names = [f"column {i + 1}" for i in range(values.shape[1])]
    columns = dict(zip(names, values.T, strict=True))
    for index_name in ("", "index", "unnamed:_0", "volume"):
        if len(columns) > 1:
            columns.pop(index_name, None)
    return Confounds(path, columns)


def select_strategy(confounds: Confounds) -> str:
    """Return the strategy for a confounds file that is given without `--regress`."""
    names = confounds.columns.keys()
    if {"csf", "white_matter", "trans_x", "std_dvars"} <= names:
        return "simple"  # fMRIPrep's hundreds of columns are not meant to be regressed out together
    return "motion" if set(MOTION) <= names <= {*MOTION, FD} else "all"


def _add_expansions(columns: Columns) -> Columns:
    """Add derivatives and squares, which old versions of fMRIPrep did not write."""
    expansions: Columns = {}
    for name in columns.keys() & {*MOTION, "csf", "white_matter"}:
        derivative = np.diff(columns[name], prepend=np.nan)
        expansions |= {f"{name}_derivative1": derivative, f"{name}_power2": columns[name] ** 2}
        expansions[f"{name}_derivative1_power2"] = derivative**2
    return columns | {name: expansions[name] for name in sorted(expansions) if name not in columns}


def _select_with_nilearn(confounds: Confounds, strategy: str) -> tuple[list[str], NDArray[np.bool_]]:
    """Return the column names that nilearn's `strategy` selects, and its censoring mask."""
    from nilearn.interfaces.fmriprep import load_confounds_strategy

    # nilearn locates confounds from the path of the BOLD image, so create an empty image next to the table.
    with tempfile.TemporaryDirectory() as temporary:
        image = Path(temporary, "sub-0_desc-preproc_bold.nii.gz")
        table = Path(temporary, "sub-0_desc-confounds_timeseries.tsv")
        image.touch()
        rows = np.transpose([*confounds.columns.values()]).tolist()
        table.write_bytes(atomic_files.to_tsv(list(confounds.columns), rows))
        if (sidecar := confounds.path.with_suffix(".json")).is_file():
            shutil.copyfile(sidecar, table.with_suffix(".json"))
        try:
            with warnings.catch_warnings(action="ignore"):
                selected, sample_mask = load_confounds_strategy(str(image), denoise_strategy=strategy)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            extra = {"compcor": "CompCor columns and their JSON file", "scrubbing": "csf, white_matter and std_dvars"}
            raise InputError(
                f"{confounds.path.name} lacks what the {strategy} strategy needs: fMRIPrep's motion columns, "
                f"{extra.get(strategy, 'csf and white_matter')}. Regress out motion or all instead."
            ) from error
    volumes = np.arange(len(confounds))
    censored = ~np.isin(volumes, volumes if sample_mask is None else sample_mask)
    return list(selected.columns), censored


def select_regressors(confounds: Confounds, strategy: str) -> tuple[Columns, NDArray[np.bool_]]:
    """Return the regressors of `strategy` and its censoring mask."""
    columns, censored = confounds.columns, np.zeros(len(confounds), bool)
    if strategy == "all":
        names = list(columns)
    elif strategy in ("motion", "tissue"):
        names = list(MOTION if strategy == "motion" else ("white_matter", "csf"))
        if missing := [name for name in names if name not in columns]:
            raise InputError(f"{confounds.path.name} has no columns {format_list(missing)}. Regress out all instead.")
    else:
        columns = _add_expansions(columns)
        names, censored = _select_with_nilearn(replace(confounds, columns=columns), strategy)
    return {name: columns[name] for name in names}, censored


def stack_regressors(columns: Columns, source: str) -> tuple[NDArray[np.float64], list[str]]:
    """Stack `columns` as volumes x regressors, backfilling missing first values; also return those columns' names."""
    matrix = np.transpose([*columns.values()])
    if len(gaps := np.argwhere(np.isnan(matrix[1:]))):
        raise InputError(
            f"{source} has no value for {truncate_text(list(columns)[gaps[0, 1]])} at volume {gaps[0, 0] + 1} "
            "(counting from 0). Fill it in, or remove that column."
        )
    backfilled = np.isnan(matrix[0])
    matrix[0, backfilled] = matrix[1, backfilled]
    return matrix, [name for name, is_backfilled in zip(columns, backfilled, strict=True) if is_backfilled]
