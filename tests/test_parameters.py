from typing import Literal

import pytest

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.parameters import Parameters, make_field


class Example(Parameters):
    count: int = make_field(3, "Count", "How many.", low=1, high=9, study=5)
    cut: float | None = make_field(None, "Cut", "Where.", study=0.5)
    axis: Literal["regions", "time"] = make_field("regions", "Axis", "Which.")
    signed: bool = make_field(False, "Signed", "Whether.")


def test_string_values_override_the_preset():
    parameters = Example.resolve({"cut": "auto", "signed": "true", "axis": "time"}, "study")
    assert parameters.model_dump() == {"count": 5, "cut": None, "axis": "time", "signed": True}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"count": "10"}, "count must be a whole number from 1 to 9, not '10'"),
        ({"count": 2.5}, "count must be a whole number"),
        ({"cut": "nan"}, "cut must be a number, or auto, not 'nan'"),
        ({"axis": "rows"}, "axis must be one of regions, time, not 'rows'"),
        ({"counts": 1}, "no setting 'counts' here. The settings are: count, cut, axis, signed"),
    ],
)
def test_the_error_names_the_setting_its_value_and_the_allowed_values(values, message):
    with pytest.raises(InputError, match=message):
        Example.resolve(values)
