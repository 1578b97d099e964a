import tracemalloc

import numpy as np
import pytest

from benchmarks import fuzz, oversized
from boldtile.engine.core.errors import InputError
from tests.input.helpers import read
from tests.support import samples


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", oversized.CASES)
def test_oversized_input_is_rejected_before_allocation(name, tmp_path):
    path = oversized.write_case(name, tmp_path)

    def assert_rejected():
        with pytest.raises(InputError, match=r"limit|points outside|cut short"):
            read(path)

    assert measure_peak_bytes(assert_rejected) < 100e6
    assert not list(tmp_path.parent.glob("**/outside.csv"))


@pytest.mark.parametrize("shape", [(5000, 4), (3, 20_000)])
def test_limits_allow_realistic_sizes(shape, tmp_path):
    assert samples.write_sample("tsv", tmp_path, samples.make_series(*shape)).load().data.shape == shape


@pytest.mark.parametrize("format", ["nii.gz", "dtseries"])
def test_memory_does_not_grow_with_an_images_length(format, tmp_path, monkeypatch):
    monkeypatch.setattr("boldtile.engine.io.atlases.surfaces._BLOCK_VALUES", 10_000)
    short, long = (samples.write_sample(format, tmp_path / str(n), samples.make_series(4, n), 1000) for n in (20, 200))
    short.load()
    assert measure_peak_bytes(long.load) < 1.3 * measure_peak_bytes(short.load)


def test_corrupt_file_gives_a_scan_or_an_input_error(tmp_path):
    corpus = fuzz.write_corpus(tmp_path)
    outcomes = [fuzz.run_case(corpus, case_id) for case_id in range(8 * len(corpus))]
    assert 0.1 < np.mean(np.array(outcomes) == "read") < 0.9
