"""The results of the analyses, with conversions to tables, images and reports."""

import gzip
import html
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import orjson
from numpy.typing import NDArray

from boldtile._arguments import PathLike, translate_flags
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.common.pipeline import RunSettings, load_settings
from boldtile.engine.analyses.common.tables import Table
from boldtile.engine.analyses.output.contents import check_output_file, list_result_files
from boldtile.engine.analyses.output.transaction import OutputTransaction
from boldtile.engine.analyses.run import workflow
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Atlas, Region, Result, Scan, States
from boldtile.engine.evaluation.state_connectivity import iterate_connectivity_differences
from boldtile.engine.evaluation.verdicts import ALPHA
from boldtile.engine.export.anatomy import load_anatomy
from boldtile.engine.export.images import encode_region_map
from boldtile.engine.export.result_document import make_result_document
from boldtile.engine.storage import atomic_files, serialization

if TYPE_CHECKING:
    import nibabel
    import pandas as pd

    from boldtile.components.report_content.model import ReportContent

__all__ = ["AnalysisResult", "BiclusterResult", "CohortResult", "ComparisonResult", "GroupResult", "load_result"]

_PREVIEW_ROWS = 10
_PREVIEW_COLUMNS = "kind verdict n_regions n_volumes start_s end_s p_coupled p_transient best_condition p_task regions"


def _to_image(regions: tuple[Region, ...], atlas: Atlas | None, values: Mapping[int, float]) -> nibabel.Nifti1Image:
    import nibabel

    return nibabel.Nifti1Image.from_bytes(gzip.decompress(encode_region_map(regions, atlas, values)))


def _to_frame(table: Table) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(map(list, table.rows()), columns=list(table.header))


class AnalysisResult(ABC):
    """Base class of all results. In a notebook, one displays its summary, its notes and its main table."""

    _MAIN_TABLE: ClassVar[str]

    @abstractmethod
    def _build_content(self) -> ReportContent: ...

    @property
    def summary(self) -> str:
        """The conclusion in a few sentences, which state whether anything exceeds chance."""
        return self._build_content().summary

    @property
    def notes(self) -> list[str]:
        """What boldtile decided or noticed, such as excluded regions and reached limits."""
        return [note.text for note in self._build_content().notes]

    @property
    def table_names(self) -> list[str]:
        """The names that `to_frame` accepts."""
        return [table.key for table in self._build_content().tables]

    def to_frame(self, table: str | None = None) -> pd.DataFrame:
        """Return one of the tables that the dashboard exports.

        Parameters
        ----------
        table : str, optional
            One of `table_names`. The default lists the biclusters, algorithms, modules or subjects.

        Returns
        -------
        DataFrame
            Biclusters, states, modules, clusters and subtypes are numbered from 1, as on screen. Volumes count from 0.
        """
        tables = {entry.key: entry for entry in self._build_content().tables}
        if (entry := tables.get(table or self._MAIN_TABLE)) is None:
            raise InputError(f"table must be one of {', '.join(tables)}, not {table!r}.")
        return _to_frame(entry)

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`."""

    @abstractmethod
    def save(self, output_directory: PathLike, *, overwrite: bool = False) -> None:
        """Write the directory that `load_result`, `boldtile report` and `boldtile replay` read.

        Parameters
        ----------
        output_directory : path
            It must be absent, empty, or hold the same analysis.
        overwrite : bool, default=False
            Replace a different result. Files that boldtile did not write are never replaced.
        """

    def save_report(self, path: PathLike) -> None:
        """Write the report, one HTML file that opens offline, to `path`."""
        from boldtile.components.export.report import render_report

        with tempfile.TemporaryDirectory(prefix="boldtile-") as directory, translate_flags():
            check_output_file(output_path := Path(path).expanduser())
            self.save(directory)
            output_path.parent.mkdir(parents=True, exist_ok=True)
            atomic_files.write_bytes(output_path, render_report(Path(directory)).encode())

    def _make_preview(self) -> pd.DataFrame:
        return self.to_frame()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary}>"

    def _repr_html_(self) -> str:
        frame, content = self._make_preview(), self._build_content()
        notes = "".join(f"<li>{html.escape(note.text)}</li>" for note in content.notes)
        table = frame.head(_PREVIEW_ROWS).to_html(max_cols=12, float_format="{:.3g}".format, na_rep="")
        return (
            f"<div><p><b>{type(self).__name__}</b> of {html.escape(content.subject)}</p>"
            f"<p>{html.escape(content.summary)}</p><ul>{notes}</ul>{table}"
            f"<p>{min(len(frame), _PREVIEW_ROWS)} of {len(frame):,} rows of <code>to_frame()</code></p></div>"
        )


class BiclusterResult(AnalysisResult):
    """The biclusters of one scan: its states, activations, episodes and steady networks, in the algorithm's order.

    Row `i` of `to_frame()`, `rows` and `columns` is bicluster `i`. A notebook displays the significant ones first.

    Attributes
    ----------
    scan : Scan
        The data that were searched.
    """

    _MAIN_TABLE = "biclusters"

    def __init__(self, scan: Scan, result: Result, settings: RunSettings) -> None:
        self.scan, self._result, self._settings = scan, result, settings

    def _build_content(self) -> ReportContent:
        from boldtile.components.report_content.run import build_run_content

        return build_run_content(self.scan, self._result)

    def __len__(self) -> int:
        return len(self._result.biclusters)

    @cached_property
    def _masks(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        return self._result.biclusters.to_masks(*self.scan.data.shape)

    @property
    def rows(self) -> NDArray[np.bool_]:
        """Boolean, of shape (n_biclusters, n_regions): each bicluster's regions."""
        return self._masks[0]

    @property
    def columns(self) -> NDArray[np.bool_]:
        """Boolean, of shape (n_biclusters, n_volumes): each bicluster's volumes."""
        return self._masks[1]

    def _get_states(self) -> States:
        if self._result.states is None:
            raise InputError(f"The algorithm {self._result.algorithm!r} fits no states. Use 'auto' or 'states'.")
        return self._result.states

    @property
    def state_labels(self) -> pd.Series:
        """Each volume's state, missing where it is censored. States count from 1 here, and from 0 in `to_dict()`."""
        self._get_states()
        return self.to_frame("state_labels").set_index("volume")["state"].astype("Int64")

    @property
    def state_measures(self) -> pd.DataFrame:
        """One row per state: its occupancy, dwell time, visits, head motion, global amplitude and flags."""
        self._get_states()
        return self.to_frame("states").set_index("state")

    @property
    def state_transitions(self) -> pd.DataFrame:
        """The number of switches from each row's state to each column's, within runs and uncensored stretches."""
        import pandas as pd

        counts = [measures.transitions for measures in self._get_states().measures]
        numbers = pd.RangeIndex(1, len(counts) + 1)
        return pd.DataFrame(counts, numbers.rename("from_state"), numbers.rename("to_state"))

    def compute_connectivity_difference(self, state: int) -> pd.DataFrame:
        """Return regions x regions: the correlation in a state, minus that in the other uncensored volumes.

        Parameters
        ----------
        state : int
            The state's number, from 1, as in `state_measures`. It must not be empty.
        """
        import pandas as pd

        states = self._get_states()
        for index, difference in iterate_connectivity_differences(self.scan, states):
            if index + 1 == state:
                return pd.DataFrame(difference, self.scan.names, self.scan.names)
        raise InputError(f"state={state!r} is not one of two or more non-empty states; n_states is {states.n_states}.")

    @property
    def task_statistics(self) -> pd.DataFrame:
        """One row per tested bicluster and contrast, with `effect`, `t` and `p_corrected`. Empty without events."""
        import pandas as pd

        from boldtile.components.report_content.run.tables import TASK_HEADER

        return self.to_frame("task") if "task" in self.table_names else pd.DataFrame(columns=TASK_HEADER)

    def _compute_response_frame(self, index: int, key: str) -> pd.DataFrame:
        from boldtile.components.report_content.run.tables import list_response_tables

        for table in list_response_tables(self.scan, self._result, range(len(self))[index]):
            if table.key == key:
                return _to_frame(table)
        raise InputError(f"The bicluster at index={index} was not tested against a task, which needs events and a TR.")

    def compute_response(self, index: int = 0) -> pd.DataFrame:
        """Return, for each volume, the mean `signal` of bicluster `index` and, with events, the `fitted` response."""
        return self._compute_response_frame(index, "response")

    def compute_event_average(self, index: int = 0) -> pd.DataFrame:
        """Return the mean signal of bicluster `index` around the onsets of its best contrast, with its 95% interval."""
        return self._compute_response_frame(index, "event-average")

    def to_frame(self, table: str | None = None) -> pd.DataFrame:
        frame = super().to_frame(table)
        if table == "states":
            return frame
        return frame.sort_values("bicluster", kind="stable", ignore_index=True) if "bicluster" in frame else frame

    def _make_preview(self) -> pd.DataFrame:
        frame = super().to_frame()  # in the dashboard's order
        if "p_task" in frame and not frame["kind"].isin(("state", "activation")).any():
            frame = frame.sort_values("p_task", key=lambda p: ~(p <= ALPHA), kind="stable")
        return frame.set_index(frame["bicluster"].to_numpy() - 1).filter(_PREVIEW_COLUMNS.split())

    def to_dict(self) -> dict[str, Any]:
        return orjson.loads(atomic_files.to_json(make_result_document(self.scan, self._result)))

    def to_image(self, index: int = 0) -> nibabel.Nifti1Image:
        """Return bicluster `index` on the atlas' grid: 1 in its regions, -1 in anticorrelated ones, 0 elsewhere."""
        biclusters, k = self._result.biclusters, range(len(self))[index]
        signs = dict(zip(biclusters.get_rows(k).tolist(), biclusters.get_signs(k).tolist(), strict=True))
        return _to_image(self.scan.regions, self.scan.atlas, signs)

    def save(self, output_directory: PathLike, *, overwrite: bool = False) -> None:
        analysis = replace(workflow.ANALYSIS, compute_results=lambda *_: iter([(self.scan, self._result)]))
        output = OutputOptions(Path(output_directory).expanduser(), overwrite=overwrite)
        with translate_flags():
            analysis.run(lambda: self.scan, self._settings, output)


class _DirectoryResult(AnalysisResult):
    """A result that is read from its directory on demand. `owner` keeps a temporary directory alive."""

    def __init__(self, directory: Path, owner: object = None) -> None:
        self.directory, self._owner = directory, owner

    def _build_content(self) -> ReportContent:
        from boldtile.components.report_content import load_content

        return load_content(self.directory)

    def to_dict(self) -> dict[str, Any]:
        return atomic_files.read_json(self.directory / "result.json")

    def save(self, output_directory: PathLike, *, overwrite: bool = False) -> None:
        kind = atomic_files.read_record(self.directory)["kind"]
        with translate_flags(), OutputTransaction(Path(output_directory).expanduser(), kind, overwrite) as output:
            for name in list_result_files(self.directory):
                (output.staging_directory / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(self.directory / name, output.staging_directory / name)

    def __getstate__(self) -> dict[str, Any]:
        if self._owner:
            raise TypeError("This result is in a temporary directory. Use save() and load_result() instead of pickle.")
        return vars(self)


class ComparisonResult(_DirectoryResult):
    """A comparison of algorithms. `to_frame()` has one row per algorithm, and `to_frame("runs")` one per run.

    If the scans have events, both have the column `task_agreement`, and the first also `task_rank`.
    """

    _MAIN_TABLE = "algorithms"


class GroupResult(_DirectoryResult):
    """The modules that recur across scans. `to_frame()` has one row per module."""

    _MAIN_TABLE = "modules"

    def to_image(self, index: int = 0) -> nibabel.Nifti1Image:
        """Return, on the atlas' grid, the fraction of the occurrences of module `index` that include each region."""
        return _to_image(*load_anatomy(self.directory), dict(enumerate(self.to_dict()["modules"][index]["joins"])))


class CohortResult(_DirectoryResult):
    """The co-clustering of a cohort. `to_frame()` has one row per clustered subject."""

    _MAIN_TABLE = "subjects"

    def to_image(self, index: int = 0) -> nibabel.Nifti1Image:
        """Return, on the atlas' grid, the fraction of each region's connections that are in cluster `index`."""
        from boldtile.engine.analyses.cohort.involvement import compute_region_fractions
        from boldtile.engine.analyses.cohort.persistence import load_analysis

        stored = load_analysis(self.directory)
        cluster = range(len(stored.result["clusters"]))[index]
        fractions = compute_region_fractions(stored, cluster).tolist() if stored.regions else []
        return _to_image(*load_anatomy(self.directory), dict(enumerate(fractions)))


def load_result(directory: PathLike) -> BiclusterResult | ComparisonResult | GroupResult | CohortResult:
    """Open a result of the API or the command line, or an unpacked `record.zip` from the dashboard.

    Parameters
    ----------
    directory : path
        It contains `record.json`.

    Returns
    -------
    BiclusterResult, ComparisonResult, GroupResult or CohortResult
        The last three read the directory on demand, so it must stay in place.
    """
    path = Path(directory).expanduser().resolve()
    match kind := atomic_files.read_record(path).get("kind"):
        case "run":
            with atomic_files.reject_damaged_files(path):
                scan, result = (
                    serialization.load_scan(path / "scan.npz"),
                    serialization.load_result(path / "result.npz"),
                )
                return BiclusterResult(scan, result, load_settings(path))
        case "compare":
            return ComparisonResult(path)
        case "group":
            return GroupResult(path)
        case "cohort":
            return CohortResult(path)
    raise InputError(f"{path} holds a result of kind {kind!r}; load_result reads run, compare, group and cohort.")
