import numpy as np
import pytest

from boldtile.engine.core.model import Scan
from boldtile.engine.core.parameters import PRESETS
from boldtile.engine.evaluation.metrics import compute_metrics
from tests.patterns.helpers import list_blocks, run_algorithm
from tests.patterns.test_bicpam import COHERENCES
from tests.patterns.test_ccc import VARIANTS
from tests.support.inputs import simulate_ar1

NOISE = simulate_ar1(7, 12)
SCANS = [
    Scan.from_array(np.outer(NOISE[:, 0], NOISE[0])),
    Scan.from_array(np.tile(NOISE[:2], (33, 1))),
    Scan.from_array(np.eye(7, 12)),
    Scan.from_array(NOISE[:, :2]),
    Scan.from_array(NOISE[:2]),
    Scan.from_array(1e-13 * NOISE),
    Scan.from_array(NOISE, censored=np.arange(12) % 2 == 0),
    Scan.from_array(NOISE, run_starts=(0, 1, 11)),
]
ON_SYMBOLS = [*(("ccc", variant) for variant in VARIANTS), *(("bicpam", {"coherence": name}) for name in COHERENCES)]
ON_STEPS = [(name, values | {"discretisation": "variation", "symbols": 3}) for name, values in ON_SYMBOLS]
SETTINGS = [("bimax", {}), *ON_SYMBOLS, *ON_STEPS]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(("name", "values"), SETTINGS, ids=str)
def test_degenerate_scans_give_a_result_without_duplicates(name, values, preset):
    for scan in SCANS:
        result = run_algorithm(name, scan, preset, **values)
        lags = [tuple(result.biclusters.get_lags(k).tolist()) for k in range(len(result.biclusters))]
        assert result.complete and len(set(zip(list_blocks(result.biclusters), lags, strict=True))) == len(
            result.biclusters
        )
        assert not scan.censored[result.biclusters.columns].any()
        assert np.isfinite(compute_metrics(scan.data, result.biclusters)["msr"]).all()
        assert all(np.isfinite(values).all() for values in result.biclusters.fields.values())
