"""The files that the docs' commands name."""

import nibabel
import numpy as np

from benchmarks.timing.files import write_image, write_subjects
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.analyses.run import workflow
from boldtile.engine.io.atlases.registry import load_default_atlas
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.storage import atomic_files
from tests.support.inputs import write_table

VOLUMES = 80


def write_inputs(directory):
    rng, atlas = np.random.default_rng(0), load_default_atlas()

    def write(name, header, rows):
        (directory / name).write_bytes(atomic_files.to_tsv(header, rows))

    write_image(directory / "bold.nii.gz", 6, VOLUMES)
    nibabel.save(nibabel.Nifti1Image(atlas.volume, atlas.affine), directory / "atlas.nii.gz")
    write("labels.tsv", ["index", "name"], [[region.id, region.name] for region in atlas.regions])
    motion = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    write("confounds.tsv", [*motion, "white_matter", "csf"], rng.normal(0, 1e-4, (VOLUMES, 8)).tolist())
    write("events.tsv", ["onset", "duration", "trial_type"], [[40, 40, "listen"]])
    write_table(directory / "regions.tsv", volumes=VOLUMES)
    workflow.run_files(
        [directory / "regions.tsv"], ScanOptions(), RunSettings(surrogates=9), OutputOptions(directory / "record")
    )
    scans = sorted(write_subjects(directory / "scans", 12, 20, VOLUMES).iterdir())
    subjects = [
        [scan.stem, ("control", "patient")[index % 2], rng.normal(), int(rng.integers(20, 60)), "AB"[index // 6]]
        for index, scan in enumerate(scans)
    ]
    write("participants.tsv", ["participant_id", "group", "score", "age", "site"], subjects)
