import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.evaluation.task.expressions import parse_contrast

NAMES = ["go/left", "go-left", "go", "2 back", "1", "left", "a[1]_x", "a[1]_y"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("go/left - go", {"go/left": 1, "go": -1}),
        ('"go-left" - go', {"go-left": 1, "go": -1}),
        ("go - left", {"go": 1, "left": -1}),
        ("2 back-1", {"2 back": 1, "1": -1}),
        ("-1", {"1": -1}),
        ("2 * 1 - 0.5*go - 1.5 * '2 back'", {"1": 2, "go": -0.5, "2 back": -1.5}),
        ("go?left - a[1]_*", {"go/left": 0.5, "go-left": 0.5, "a[1]_x": -0.5, "a[1]_y": -0.5}),
    ],
)
def test_any_condition_name_can_be_contrasted(expression, expected):
    assert parse_contrast(expression, NAMES).tolist() == [expected.get(name, 0) for name in NAMES]


def test_a_name_with_an_operator_needs_no_quotes_unless_it_is_ambiguous():
    assert parse_contrast("go-left - go", NAMES[:3]).tolist() == [0, 1, -1]
    with pytest.raises(InputError, match="ambiguous"):
        parse_contrast("go-left", NAMES)


@pytest.mark.parametrize("expression", ["stop", "go -", "-", "x* - go", "go * 2", "__import__('os')", "-" * 300])
def test_an_invalid_expression_lists_the_conditions(expression):
    with pytest.raises(InputError, match="The conditions are: go/left"):
        parse_contrast(expression, NAMES)


def test_a_contrast_that_cancels_is_rejected():
    with pytest.raises(InputError, match="weight of 0"):
        parse_contrast("go - go", NAMES)


@given(st.lists(st.text("ab1 +-*/[", min_size=1, max_size=5), min_size=2, max_size=4, unique=True))
def test_quoted_names_are_literal(names):
    weights = parse_contrast(f'"{names[0]}" - "{names[1]}"', names)
    assert np.array_equal(weights, [1, -1, 0, 0][: len(names)])


@pytest.mark.parametrize("contrasts", ["a - b", [1], [" "], ["a" * 301], ["a"] * 21, None])
def test_malformed_contrasts_are_rejected_with_the_settings(contrasts):
    with pytest.raises(InputError, match=r"^contrasts "):
        RunSettings(contrasts=contrasts).resolve_parameters()
