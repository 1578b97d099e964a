import gzip
import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boldtile.components.brain import grids
from boldtile.components.brain.geometry import FILE_PATTERN, NO_LOCATION_MESSAGE, Anatomy
from boldtile.components.figures.brain_overlay import BrainOverlay
from boldtile.engine.core.model import Atlas, Region
from boldtile.engine.io.atlases.registry import load_default_atlas


def unpack_geometry(content):
    line, payload = gzip.decompress(content).split(b"\n", 1)
    header, arrays, offset = json.loads(line), {}, 0
    for name, spec in header["arrays"].items():
        arrays[name] = np.frombuffer(payload, spec["type"], np.prod(spec["shape"]), offset).reshape(spec["shape"])
        offset += arrays[name].nbytes
    assert offset == len(payload)
    return header, arrays


@given(st.permutations(range(3)), st.lists(st.sampled_from([-3, -1, 2]), min_size=3, max_size=3), st.integers(0, 99))
def test_voxel_coordinates_are_preserved_for_every_orientation(axes, steps, seed):
    volume = np.random.default_rng(seed).integers(0, 4, (3, 4, 5))
    affine = np.eye(4)
    affine[:3] = np.column_stack([np.diag(steps)[:, axes], (10, -20, 5)])
    expected = {(*(affine @ (*voxel, 1))[:3], volume[tuple(voxel)]) for voxel in np.argwhere(volume)}
    points, values = grids.resample_to_ras(volume, affine).get_points()
    assert {(*point, value) for point, value in zip(points.round(6), values, strict=True)} == expected


def test_each_hemisphere_has_its_cortex_and_no_deep_region():
    atlas = load_default_atlas()
    anatomy = Anatomy(atlas.regions, atlas)
    arrays, region = unpack_geometry(anatomy.get_geometry())[1], dict(zip(anatomy.labels, atlas.regions, strict=True))
    for hemisphere, side, sign in (("left", "L", -1), ("right", "R", 1)):
        visible = [region[label] for label in np.unique(arrays[f"{hemisphere}.labels"]) if label]
        assert {entry.hemisphere for entry in visible} == {side} and sign * arrays[f"{hemisphere}.points"][
            :, 0
        ].mean() > 20
        assert f"Heschl_{side}" in {entry.name for entry in visible}
        assert not {entry.group for entry in visible} & {"Cerebellum"}


def test_rows_keep_their_regions_when_ids_are_sparse_and_some_are_dropped(tmp_path):
    volume = np.zeros((6, 6, 6), np.int32)
    volume[1], volume[2], volume[4] = 2035, 41, 2
    regions = (Region("a", 2), Region("b", 41), Region("c", 2035))
    atlas = Atlas("own", regions, volume, np.diag([-2.0, 2, 2, 1]), np.ones(volume.shape, np.float32))
    anatomy = Anatomy([regions[2], Region("nowhere"), regions[0]], atlas)
    header, arrays = unpack_geometry(anatomy.get_geometry(tmp_path))
    grid = header["grids"]["labels"]
    xs = [grid["origin"][0] + 2 * np.nonzero(arrays["labels"] == label)[0].mean() for label in anatomy.labels[::2]]
    assert xs == [-2, -8] and anatomy.labels[1] == 0
    assert header["native"] and "left.points" not in arrays
    assert len(list(tmp_path.glob(FILE_PATTERN))) == 1  # cached with the user's data, so it is deleted with it


def test_regions_without_a_location_give_a_message():
    assert Anatomy([Region("R1")], None).to_dict() == {"message": NO_LOCATION_MESSAGE}


def test_values_map_onto_the_ramp_and_nan_rows_have_no_colour():
    overlay = BrainOverlay.from_values([-2, np.nan, 0, 1], "r", diverging=True, ramp=("#0000ff", "#ffffff", "#ff0000"))
    assert overlay.colours == {0: "#0000ff", 2: "#ffffff", 3: "#ff8080"}
    assert BrainOverlay.from_values([np.nan], "r") == BrainOverlay()
