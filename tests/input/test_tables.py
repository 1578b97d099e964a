import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.io.atlases.labels import is_label_table
from boldtile.engine.io.tables.text import parse_number, parse_numbers
from tests.input.helpers import format_table, join_notes, read
from tests.support.samples import make_series

DATA = make_series(6, 20) - 1000
NAMES = ["Précunéus", "Ínsula", "Area 3b", "V1", "Cuneus_L", "Größe"]
CLEAN = format_table(NAMES, DATA.T, ",")
TIMES = [f"T{t + 1}" for t in range(20)]


def format_with_index(corner, labels):
    return format_table([corner, *NAMES], ([label, *row] for label, row in zip(labels, DATA.T, strict=True)), ",")


def format_regions_in_rows(header):
    return format_table(header, ([name, *row] for name, row in zip(NAMES, DATA, strict=True)), ",")


VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": format_table(NAMES, ([f'"{x}"'.replace(".", ",") for x in row] for row in DATA.T), ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n") + ",,,,,\n",
    "title": "Subject 12, resting state\n\n" + CLEAN,
    "padded title": "Exported 2024,,,,,\n,,,,,\n" + CLEAN,
    "comments": "# made by a script\n# TR = 2\n" + CLEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "index from 0": format_with_index("", range(20)),
    "index from 1, by R": format_with_index("", (f'"{t + 1}"' for t in range(20))).removeprefix(","),
    "index of pandas": format_with_index("Unnamed: 0", range(20)),
    "seconds": format_with_index("Time (s)", np.arange(20) * 0.72),
    "a line a region": format_regions_in_rows(["region", *TIMES]),
    "a line a region, counted": format_regions_in_rows(["", *range(20)]),
    "a line a region, no header": format_regions_in_rows(None),
    "all at once": ("Título\r\n\r\n" + format_with_index("", range(20)).replace(",", ";").replace(".", ",")).encode(
        "utf-8-sig"
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_table_variant_gives_the_same_scan(variant, write_file):
    scan = read(write_file("scan.CSV", VARIANTS[variant]))
    assert scan.names == NAMES
    np.testing.assert_array_equal(scan.data, DATA)


@given(st.integers(2, 14), st.integers(3, 14), st.sampled_from([",.", ";,", ";.", "\t,", "\t.", " ."]), st.booleans())
def test_any_shape_round_trips_with_any_separator(tmp_path_factory, n_regions, n_volumes, marks, transposed):
    data = np.random.default_rng(n_regions * n_volumes).standard_normal((n_regions, n_volumes))
    names = [f"Area_{chr(65 + i)}" for i in range(n_regions)]
    rows = ([name, *row] for name, row in zip(names, data, strict=True))
    text = (
        format_table(["region", *TIMES[:n_volumes]], rows, marks[0])
        if transposed
        else format_table(names, data.T, marks[0])
    )
    (path := tmp_path_factory.mktemp("table") / "scan.txt").write_text(text.replace(".", marks[1]))
    scan = read(path)
    assert scan.names == names
    np.testing.assert_array_equal(scan.data, data)


@given(st.lists(st.text("0123456789.,-e _na/", max_size=6), min_size=1, max_size=4), st.sampled_from(".,"))
def test_row_parser_matches_cell_parser(cells, decimal):
    expected = [parse_number(cell, decimal) for cell in cells]
    np.testing.assert_equal(parse_numbers(cells, decimal), None if None in expected else expected)


@pytest.mark.parametrize("shape", [(6, 20), (20, 6), (8, 8)])
def test_shape_alone_never_decides_the_layout(shape, write_file):
    data = make_series(*shape)
    path = write_file("bare.tsv", format_table(None, data))
    with pytest.raises(AmbiguousInputError) as raised:
        read(path)
    assert raised.value.option == "layout"
    np.testing.assert_array_equal(read(path, layout="regions-in-rows").data, data)
    transposed = read(path, layout="regions-in-columns")
    np.testing.assert_array_equal(transposed.data, data.T)
    assert "one line a volume, because you chose so" in join_notes(transposed)


@pytest.mark.parametrize("transposed", [False, True])
def test_atlas_size_determines_layout_and_regions_match_by_position(transposed, write_file):
    data = make_series(116, 30)
    scan = read(write_file("bare.tsv", format_table(None, data.T if transposed else data)), atlas="aal")
    np.testing.assert_array_equal(scan.data, data)
    assert scan.names[0] == "Precentral_L"
    assert "because the atlas has 116 regions" in join_notes(scan)


def test_atlas_is_detected_by_names_and_never_by_size_alone(write_file):
    scan = read(write_file("named.tsv", format_table(["Heschl_R", "precentral l", "Heschl_L"], DATA[:3].T)))
    assert [np.sign(region.xyz[0]) for region in scan.regions] == [1, -1, -1]
    assert (scan.regions[0].group, scan.names[1]) == ("Temporal lobe", "precentral l")
    assert read(write_file("bare.1D", format_table(None, make_series(116, 30).T))).atlas is None


def test_tissue_columns_are_offered_as_confounds(write_file):
    path = write_file("scan.tsv", format_table(["WM", "CSF", *NAMES[2:]], DATA.T))
    assert read(path).names == NAMES[2:]
    residuals = read(path, regress="tissue").data
    np.testing.assert_allclose(np.corrcoef(residuals, DATA[:2])[:4, 4:], 0, atol=1e-10)


def test_text_cell_is_rejected_with_its_line_and_column(write_file):
    rows = DATA.T.tolist()
    rows[11][3] = "oops"
    with pytest.raises(InputError, match=r"'oops' .* line 13, column 4 \(V1\)"):
        read(write_file("scan.tsv", format_table(NAMES, rows)))


@pytest.mark.parametrize("column", [0, 3, 5])
@pytest.mark.parametrize("line", [0, 1, 19])
def test_one_cell_of_text_never_shifts_the_table(line, column, write_file):
    rows = DATA.T.tolist()
    rows[line][column] = "#DIV/0!"
    with pytest.raises(InputError, match="DIV/0"):
        read(write_file("scan.tsv", format_table(NAMES, rows)))


def test_a_constant_region_and_missing_values_are_noted(write_file):
    data = DATA.copy()
    data[1], data[2], data[4, 7] = 5, np.nan, np.nan
    scan = read(write_file("scan.tsv", format_table(NAMES, data.T)), clean="standard")
    assert scan.names == NAMES[:2] + NAMES[3:]
    assert np.flatnonzero(scan.censored).tolist() == [7]
    assert not scan.data[1].any()
    assert "Constant, so of no use in a bicluster: Ínsula" in join_notes(scan, "warning")
    assert "missing values: Area 3b" in join_notes(scan, "warning")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "is empty"),
        ("a\tb\tc\n" + "1,5\t2,25\t0.5\n" * 4, "mixes decimal points and commas"),
        ("just words\nand more\n", "no series|no table"),
        (b"\x00\x01\x02" * 99, "not a text file"),
        (format_table(["onset", "duration"], [[1.5, 2], [3, 2], [9, 2]]), "contains events"),
        (format_table(["trans_x", "csf", "a"], DATA[:3].T), "contains confounds"),
        (format_table(["participant_id", "age", "iq"], [[f"sub-{i}", 20.5 + i, 99] for i in range(5)]), "each subject"),
        (format_table(["name", "x", "y", "z"], [[n, 40.5, -20, i] for i, n in enumerate(NAMES)]), "or coordinates"),
        (format_table(None, np.corrcoef(make_series(12, 30)).round(6)), "symmetric"),
    ],
)
def test_non_series_table_is_rejected_with_the_reason(content, reason, write_file):
    with pytest.raises(InputError, match=reason):
        read(write_file("scan.tsv", content))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("header", [None, ["region", *TIMES[:5]], ["name", *range(1, 6)]])
def test_small_integer_table_is_not_classified_as_labels(header, separator, write_file):
    symbols = np.random.default_rng(0).integers(0, 3, (6, 5))
    path = write_file(
        "scan.csv", format_table(header, ([n, *row] for n, row in zip(NAMES, symbols, strict=True)), separator)
    )
    assert not is_label_table(path)
    np.testing.assert_array_equal(read(path).data, symbols)
