"""Write the same region series in every supported format, for tests, benchmarks and fuzzing."""

import shutil
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import cifti2, gifti
from numpy.typing import NDArray

from boldtile.engine.core.model import Scan
from boldtile.engine.io.loading import read_scan
from boldtile.engine.io.options import ScanOptions

TR = 2.0


@dataclass
class Sample:
    paths: list[Path]
    options: dict[str, Any] = field(default_factory=dict)

    def load(self, **options: Any) -> Scan:
        options = self.options | options
        values = {key: str(value) if isinstance(value, Path) else value for key, value in options.items()}
        return read_scan(self.paths, ScanOptions.resolve({"clean": "none", **values}))


def make_series(n_regions: int, n_volumes: int, seed: int = 0) -> NDArray[np.float64]:
    """Return values around 1,000 in steps of 1/8, which every format represents exactly."""
    return 1000 + np.rint(80 * np.random.default_rng(seed).standard_normal((n_regions, n_volumes))) / 8


def make_region_names(n_regions: int) -> list[str]:
    return [f"Area_{i + 1}" for i in range(n_regions)]


def save_image(
    path: Path, values: NDArray, affine: Any = None, image_class: Any = nibabel.Nifti1Image, tr: float = TR
) -> Path:
    image = image_class(values, np.diag([3.0, 3, 3, 1]) if affine is None else affine)
    if values.ndim == 4:
        image.header.set_zooms((*image.header.get_zooms()[:3], tr))
        image.header.set_xyzt_units("mm", "sec")
    nibabel.save(image, path)
    return path


def fill_regions(labels: NDArray, data: NDArray, ids: Sequence[int] | None = None) -> NDArray[np.float32]:
    """Return a 4D array in which each region's voxels contain its series, and the background is 0."""
    lookup = np.zeros((int(labels.max()) + 1, data.shape[1]), np.float32)
    lookup[list(ids or range(1, len(data) + 1))] = data
    return lookup[labels.astype(int)]


def _make_voxels_and_atlas(
    directory: Path, data: NDArray, per_region: int
) -> tuple[NDArray[np.float32], dict[str, Any]]:
    side = int(np.ceil((len(data) * per_region) ** (1 / 3)))
    labels = (np.arange(side**3) * len(data) // side**3 + 1).reshape((side,) * 3, order="F").astype(np.int32)
    rows = (f"{id}\t{name}\n" for id, name in enumerate(make_region_names(len(data)), 1))
    (directory / "atlas.tsv").write_text("index\tname\n" + "".join(rows))
    values = fill_regions(labels, data)
    if per_region > 100:  # add noise, for the compression ratio of a real scan
        values += np.random.default_rng(0).standard_normal(values.shape, np.float32)
    return values, {"atlas": save_image(directory / "atlas.nii", labels)}


def _make_image_writer(name: str, image_class: Any) -> Writer:
    def write(directory: Path, data: NDArray, per_region: int) -> Sample:
        values, options = _make_voxels_and_atlas(directory, data, per_region)
        return Sample([save_image(directory / name, values, image_class=image_class)], options)

    return write


def _write_3d_files(directory: Path, data: NDArray, per_region: int) -> Sample:
    values, options = _make_voxels_and_atlas(directory, data, per_region)
    return Sample([save_image(directory / f"vol{t}.nii", values[..., t]) for t in range(data.shape[1])], options)


def _write_afni(directory: Path, data: NDArray, per_region: int) -> Sample:
    values, options = _make_voxels_and_atlas(directory, data, per_region)
    attributes: dict[str, Any] = {
        "DATASET_RANK": [3, data.shape[1]],
        "DATASET_DIMENSIONS": [*values.shape[:3]],
        "BRICK_TYPES": [3] * data.shape[1],
        "TAXIS_NUMS": [data.shape[1], 0, 77002],
        "TAXIS_FLOATS": [0.0, TR],
        "DELTA": [-3.0, -3.0, 3.0],
        "IJK_TO_DICOM_REAL": np.diag([-3.0, -3, 3, 1])[:3].ravel().tolist(),
    }
    parts = [
        f"type = {'float' if isinstance(row[0], float) else 'integer'}-attribute\nname = {name}\n"
        f"count = {len(row)}\n {' '.join(map(str, row))}\n"
        for name, row in attributes.items()
    ]
    parts.append("type = string-attribute\nname = BYTEORDER_STRING\ncount = 10\n'LSB_FIRST~\n")
    (directory / "scan+tlrc.HEAD").write_text("\n" + "\n".join(parts))
    (directory / "scan+tlrc.BRIK").write_bytes(values.astype("<f4").tobytes("F"))
    return Sample([directory / "scan+tlrc.HEAD"], options)


def _make_cortex_axis(vertices: Any, size: int) -> Any:
    return cifti2.BrainModelAxis.from_surface(np.array(vertices), size, "CortexLeft")


def save_dlabel(path: Path, labels: NDArray, titles: dict[int, str]) -> Path:
    table = {id: (name, (1.0, 1.0, 1.0, 1.0)) for id, name in {0: "???", **titles}.items()}
    axes = cifti2.LabelAxis(["atlas"], [table]), _make_cortex_axis(range(len(labels)), len(labels))
    cifti2.Cifti2Image(labels[None].astype(np.float32), axes).to_filename(path)
    return path


def save_dtseries(path: Path, values: NDArray, vertices: Any, size: int) -> Path:
    axes = cifti2.SeriesAxis(0, TR, values.shape[1]), _make_cortex_axis(vertices, size)
    cifti2.Cifti2Image(values.T.astype(np.float32), axes).to_filename(path)
    return path


def save_ptseries(path: Path, data: NDArray, titles: Sequence[str]) -> Path:
    models = [(name, _make_cortex_axis([i], len(data))) for i, name in enumerate(titles)]
    parcels = cifti2.ParcelsAxis.from_brain_models(models)
    cifti2.Cifti2Image(data.T.astype(np.float32), (cifti2.SeriesAxis(0, TR, data.shape[1]), parcels)).to_filename(path)
    return path


def _write_dtseries(directory: Path, data: NDArray, per_region: int) -> Sample:
    labels = np.arange(len(data)).repeat(per_region) + 1
    atlas = save_dlabel(directory / "atlas.dlabel.nii", labels, dict(enumerate(make_region_names(len(data)), 1)))
    scan = save_dtseries(directory / "scan.dtseries.nii", data[labels - 1], range(len(labels)), len(labels))
    return Sample([scan], {"atlas": atlas})


def _write_gifti(directory: Path, data: NDArray, per_region: int) -> Sample:
    half = len(data) // 2
    for side, rows in (("L", range(half)), ("R", range(half, len(data)))):
        labels, table = np.arange(len(rows), dtype=np.int32).repeat(per_region) + 1, gifti.GiftiLabelTable()
        for id, row in enumerate(rows, 1):
            table.labels.append(label := gifti.GiftiLabel(id))
            label.label = f"Area_{row + 1}"
        atlas = gifti.GiftiImage(labeltable=table, darrays=[gifti.GiftiDataArray(labels, "NIFTI_INTENT_LABEL")])
        atlas.to_filename(directory / f"atlas.{side}.label.gii")
        values = data[rows][labels - 1].T.astype(np.float32)
        if per_region > 100:
            values += np.random.default_rng(0).standard_normal(values.shape, np.float32)
        arrays = [gifti.GiftiDataArray(row, "NIFTI_INTENT_TIME_SERIES", meta={"TimeStep": "2000"}) for row in values]
        gifti.GiftiImage(darrays=arrays).to_filename(directory / f"scan_hemi-{side}_bold.func.gii")
    return Sample(sorted(directory.glob("*.func.gii")), {"atlas": directory / "atlas.L.label.gii"})


def _make_text_writer(name: str, separator: str, header: bool = True, by_region: bool = False) -> Writer:
    def write(directory: Path, data: NDArray, _: int) -> Sample:
        header_line = separator.join(make_region_names(len(data))) if header else ""
        np.savetxt(directory / name, data if by_region else data.T, "%.3f", separator, header=header_line, comments="")
        return Sample([directory / name])

    return write


def _write_zip(directory: Path, data: NDArray, per_region: int) -> Sample:
    [table] = _make_text_writer("scan.tsv", "\t")(directory, data, per_region).paths
    with zipfile.ZipFile(directory / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(table, "study/scan.tsv")
    table.unlink()
    return Sample([directory / "scan.zip"])


def _write_excel(directory: Path, data: NDArray, _: int) -> Sample:
    import openpyxl

    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in (make_region_names(len(data)), *data.T.tolist()):
        sheet.append(row)
    book.save(directory / "scan.xlsx")
    return Sample([directory / "scan.xlsx"])


def _write_npy(directory: Path, data: NDArray, _: int) -> Sample:
    np.save(directory / "scan.npy", data)
    return Sample([directory / "scan.npy"], {"layout": "regions-in-rows"})


def _write_matlab(directory: Path, data: NDArray, _: int) -> Sample:
    from scipy.io import savemat

    savemat(directory / "scan.mat", {"ROISignals": data.T, "TR": TR}, do_compression=True)
    return Sample([directory / "scan.mat"])


def _write_conn(directory: Path, data: NDArray, _: int) -> Sample:
    from scipy.io import savemat

    cells = {name: np.empty((1, len(data) + 1), object) for name in ("data", "names")}
    names = ["CSF", *make_region_names(len(data))]
    for k, (name, row) in enumerate(zip(names, [data.mean(axis=0), *data], strict=True)):
        cells["names"][0, k], cells["data"][0, k] = name, row[:, None]
    savemat(directory / "ROI_Subject001.mat", cells)
    return Sample([directory / "ROI_Subject001.mat"])


def _write_matlab73(directory: Path, data: NDArray, _: int) -> Sample:
    import h5py

    with h5py.File(directory / "scan.mat", "w", userblock_size=512) as file:
        file.create_dataset("ROISignals", data=data, compression="gzip").attrs["MATLAB_class"] = b"double"
    return Sample([directory / "scan.mat"])


Writer = Callable[[Path, NDArray, int], Sample]
WRITERS: dict[str, Writer] = {
    "nii": _make_image_writer("scan.nii", nibabel.Nifti1Image),
    "nii.gz": _make_image_writer("scan.nii.gz", nibabel.Nifti1Image),
    "nifti-2": _make_image_writer("scan.nii", nibabel.Nifti2Image),
    "hdr-img": _make_image_writer("scan.hdr", nibabel.Nifti1Pair),
    "3d-files": _write_3d_files,
    "afni": _write_afni,
    "dtseries": _write_dtseries,
    "gifti": _write_gifti,
    "ptseries": lambda directory, data, _: Sample(
        [save_ptseries(directory / "scan.ptseries.nii", data, make_region_names(len(data)))]
    ),
    "csv": _make_text_writer("scan.csv", ","),
    "tsv": _make_text_writer("scan.tsv", "\t"),
    "1d": _make_text_writer("scan.1D", "  ", header=False),
    "netts": _make_text_writer("scan.netts", "\t", header=False, by_region=True),
    "zip": _write_zip,
    "xlsx": _write_excel,
    "npy": _write_npy,
    "mat-v5": _write_matlab,
    "mat-conn": _write_conn,
    "mat-v7.3": _write_matlab73,
}


def write_sample(format: str, directory: Path, data: NDArray, per_region: int = 8) -> Sample:
    """Empty `directory` and write a sample into it, with `per_region` voxels or vertices in each region."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return WRITERS[format](directory, data, per_region)
