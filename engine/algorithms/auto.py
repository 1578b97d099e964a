"""The default: states, activations and episodes, which divide the error rate between them."""

from dataclasses import replace

import numpy as np

from boldtile.engine.algorithms import activations, episodes, states
from boldtile.engine.algorithms.contract import Algorithm, AlphaFractions, Search, SurrogateTest
from boldtile.engine.core.model import Biclusters, Kind
from boldtile.engine.core.parameters import make_field

ALPHA_FRACTIONS = AlphaFractions(states=0.25, task=0.5, surrogates_with_task=0.25, surrogates=0.75)
"""Without events, episodes have the task's fraction. That of states is constant, since it decides their number."""
MIN_EPISODE_ROWS = episodes.EpisodeParameters.model_fields["min_rows"].default


class AutoParameters(episodes.EpisodeParameters, activations.ActivationParameters, states.StateParameters):
    min_rows: int = make_field(
        2,
        "Fewest regions",
        f"Smaller biclusters are dropped. Episodes and steady networks have at least {MIN_EPISODE_ROWS}.",
        low=1,
        high=100_000,
    )
    min_columns: int = make_field(8, "Fewest volumes", "Shorter biclusters are dropped.", low=1, high=100_000)


def _to_episode_parameters(parameters: AutoParameters) -> AutoParameters:
    return parameters.model_copy(update={"min_rows": max(parameters.min_rows, MIN_EPISODE_ROWS)})


def _search_episodes(search: Search, parameters: AutoParameters) -> Biclusters:
    return episodes.search_transient_episodes(search, _to_episode_parameters(parameters))


def _search_networks(search: Search, parameters: AutoParameters) -> Biclusters:
    return episodes.search_steady_networks(search, _to_episode_parameters(parameters))


def search_all(search: Search, parameters: AutoParameters) -> Biclusters:
    """Return states, episodes, activations and steady networks. A field is NaN in the kinds that lack it."""
    found_episodes, networks = _search_episodes(search, parameters), _search_networks(search, parameters)
    found_states = states.search_states(search, parameters, ALPHA_FRACTIONS.states)
    parts = [found_states, found_episodes, activations.search_activations(search, parameters), networks]
    names = dict.fromkeys(name for part in parts for name in part.fields)
    return Biclusters.concatenate(
        [replace(part, fields={name: part.get_field(name).astype(np.float64) for name in names}) for part in parts]
    )


def _describe_method(parameters: AutoParameters) -> str:
    sentences = (
        states.describe_states(parameters),
        activations.ALGORITHM.describe(parameters),
        episodes.ALGORITHM.describe(_to_episode_parameters(parameters)),
        f"The error rate was divided by a weighted Bonferroni correction: {ALPHA_FRACTIONS.states:.0%} for states, "
        f"{ALPHA_FRACTIONS.task:.0%} for task tests, if any, and the rest for episodes; steady networks were "
        "corrected like episodes.",
    )
    return " ".join(sentences)


ALGORITHM = Algorithm(
    title="Auto",
    help="Connectivity states, activations and episodes in one run, with false alarms controlled over all three.",
    parameters=AutoParameters,
    search=search_all,
    describe=_describe_method,
    references=states.ALGORITHM.references + activations.ALGORITHM.references,
    surrogate_tests=(
        SurrogateTest("transient", _search_episodes, Kind.EPISODE),
        SurrogateTest("coupled", _search_networks, Kind.STEADY),
    ),
    alpha_fractions=ALPHA_FRACTIONS,
    precompile_settings=({"n_states": 2},),
)
