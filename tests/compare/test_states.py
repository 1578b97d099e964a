"""The test for states in a comparison's findings and verdict."""

import pytest

from boldtile.engine.algorithms.contract import AlphaFractions
from boldtile.engine.analyses.compare.digest import Digest, Evidence, Subject, _collect_evidence
from boldtile.engine.analyses.compare.plan import make_plan
from boldtile.engine.analyses.compare.summary import summarise_comparison
from boldtile.engine.core.model import Biclusters, Result


def summarise_runs(**fields_by_algorithm):
    digests = [Digest(0, index, **fields) for index, fields in enumerate(fields_by_algorithm.values())]
    return summarise_comparison(make_plan(list(fields_by_algorithm), surrogates=99), [Subject("scan")], digests)


def make_episode(p):
    return {"evidence": {"transient": Evidence(9.0, p, [1.0] * 99, False)}}


@pytest.mark.parametrize(
    ("p_episodes", "p_states", "expected"),
    [(0.5, 0.01, "states"), (0.01, 0.01, "states"), (0.01, 0.5, "episodes"), (0.5, 0.04, None)],
)
def test_states_compete_with_episodes_and_activations_are_untested(p_episodes, p_states, expected):
    summary = summarise_runs(episodes=make_episode(p_episodes), states={"p_states": p_states}, activations={})
    assert summary["verdict"]["winner"] == expected
    assert ("it finds states beyond steady connectivity" in summary["verdict"]["sentence"]) == (expected == "states")
    rates = [entry["findings"]["transient"] for entry in summary["algorithms"]]
    assert [(rate["count"], rate["n"]) for rate in rates] == [(p_episodes < 0.05, 1), (p_states < 0.05, 1), (0, 0)]


def test_the_correction_within_auto_is_not_applied_twice():
    for fields in (make_episode(0.03), {"p_states": 0.03}):
        assert (
            summarise_runs(auto=fields | {"alpha_fractions": AlphaFractions(*[1 / 3] * 4)})["verdict"]["winner"]
            == "auto"
        )
    assert make_plan(["auto", "ccc"]).resolve_inputs(5, has_events=False).surrogates == 26


def test_the_evidence_of_auto_comes_from_the_kind_that_each_null_tested():
    fields = {"activation": [1, 0], "score_transient": [50.0, 7.0], "p_transient": [float("nan"), 0.3]}
    biclusters = Biclusters.from_lists([[0, 1]] * 2, [[0, 1]] * 2, **fields)
    evidence = _collect_evidence(Result("auto", {}, 0, biclusters, 2, null={"transient": [8.0]}))
    assert evidence == {"transient": Evidence(7.0, 0.3, [8.0], False)}
