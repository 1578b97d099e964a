from dataclasses import asdict

from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine import algorithms
from boldtile.engine.analyses.compare.plan import Plan, make_plan
from boldtile.engine.analyses.compare.plan_arguments import recover_arguments
from boldtile.engine.storage import atomic_files


@given(
    names=st.lists(st.sampled_from(algorithms.list_names()), min_size=1, max_size=4, unique=True),
    preset=st.sampled_from(["default", "study", "sweep"]),
    min_rows=st.integers(2, 9),
    swept_min_columns=st.lists(st.integers(2, 9), min_size=1, max_size=3, unique=True),
)
def test_recovered_arguments_reproduce_the_stored_plan(tmp_path_factory, names, preset, min_rows, swept_min_columns):
    plan = make_plan(names, preset, {"min_rows": min_rows, f"{names[0]}.min_columns": swept_min_columns})
    atomic_files.write_json(path := tmp_path_factory.getbasetemp() / "plan.json", asdict(plan))
    arguments = recover_arguments(Plan.from_json(atomic_files.read_json(path)))
    assert make_plan(arguments.names, arguments.preset, arguments.values) == plan
    assert sum(isinstance(value, list) for value in arguments.values.values()) == (len(swept_min_columns) > 1)
