"""The marker in the methods text that identifies simulated data, including copies."""

from collections.abc import Iterable

from boldtile.engine.core.model import Step

SIMULATED_PREFIX = "The data are simulated:"


def are_simulated(steps: Iterable[Step]) -> bool:
    """Return whether the preprocessing `steps` belong to one of the simulated examples."""
    return any(step.sentence.startswith(SIMULATED_PREFIX) for step in steps)
