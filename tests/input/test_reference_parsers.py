"""Compare the custom parsers with the library calls that were rejected for speed or accuracy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from charset_normalizer import from_bytes
from nilearn.interfaces.bids import parse_bids_filename

from boldtile.engine.io.discovery.associated_files import parse_entities
from boldtile.engine.io.tables.parsing import read_numeric_table
from boldtile.engine.io.tables.text import MISSING, read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_decoding_matches_charset_normalizer(encoding, write_file):
    text = "index\tname\n2\tPrécunéus\n5\tCuneus\n"
    content = text.encode(encoding)
    expected = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    assert read_text(write_file("labels.tsv", content)) == str(expected) == text


@pytest.mark.parametrize(("separator", "decimal", "thousands"), [(",", ".", ","), (";", ",", "."), ("\t", ".", ",")])
def test_cell_parsing_matches_pandas(separator, decimal, thousands, write_file):
    rows = [["A", "B", "C"], ["0.25", "-1.5e-3", "n/a"], ['"1,234.5"', "", "7"], ["NaN", "+2.75", "0.125"]]
    marks = str.maketrans(".,", decimal + thousands)
    path = write_file("scan.csv", "\n".join(separator.join(cell.translate(marks) for cell in row) for row in rows))
    expected = pd.read_csv(path, sep=separator, decimal=decimal, thousands=thousands, na_values=list(MISSING))
    actual = read_numeric_table(path)
    assert actual.header == list(expected.columns)
    np.testing.assert_array_equal(actual.values, expected.to_numpy(float))


@pytest.mark.parametrize(
    "name",
    [
        "sub-01_ses-2_task-rest_run-10_space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz",
        "sub-01_task-rest_hemi-L_bold.func.gii",
        "task-rest_events.tsv",
        "scan.csv",
    ],
)
def test_entities_match_nilearn(name):
    assert parse_entities(Path(name)) == parse_bids_filename(name)["entities"]
