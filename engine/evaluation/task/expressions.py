"""Parsing of contrast expressions, such as `2bk_* - 0bk_*` or `0.5 * faces + 0.5 * houses - "go-left"`.

A condition's name may contain operators, spaces and digits. So every way to split an expression into terms is tried,
and the expression is valid if all that succeed give the same weights.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_list, truncate_text

MAX_CONTRASTS = 20
MAX_LENGTH = 300
_SCALED_TERM = re.compile(r"(\d{1,9}(?:\.\d*)?|\.\d+)\s*\*(.+)", re.DOTALL)


def check_expressions(expressions: object) -> None:
    """Raise InputError unless `expressions` is a tuple of strings within the limits. It needs no events."""
    if not (isinstance(expressions, tuple) and all(isinstance(item, str) for item in expressions)):
        raise InputError(f"contrasts must be a list of strings, not {truncate_text(repr(expressions))}.")
    if len(expressions) > MAX_CONTRASTS:
        raise InputError(f"contrasts has {len(expressions):,} expressions, above the maximum of {MAX_CONTRASTS}.")
    if not all(0 < len(expression.strip()) <= MAX_LENGTH for expression in expressions):
        raise InputError(f"contrasts must each have 1 to {MAX_LENGTH} characters.")


def _match_conditions(text: str, conditions: Sequence[str]) -> NDArray[np.float64] | None:
    """Return the weights of the mean of the conditions that a name, a quoted name or a wildcard pattern matches."""
    if text not in conditions and len(text) > 2 and text[0] == text[-1] and text[0] in "\"'":
        matches = [name == text[1:-1] for name in conditions]
    elif text in conditions or not {"*", "?"} & set(text):
        matches = [name == text for name in conditions]
    else:
        matches = [fnmatchcase(name, text.replace("[", "[[]")) for name in conditions]
    return np.array(matches) / sum(matches) if any(matches) else None


def _parse_term(text: str, conditions: Sequence[str]) -> Iterator[NDArray[np.float64]]:
    """Yield the weights of each interpretation of `text`: without a coefficient, then with one."""
    readings = [(1.0, text)]
    if scaled := _SCALED_TERM.fullmatch(text):
        readings.append((float(scaled[1]), scaled[2].strip()))
    for coefficient, pattern in readings:
        if (weights := _match_conditions(pattern, conditions)) is not None:
            yield coefficient * weights


def parse_contrast(expression: str, conditions: Sequence[str]) -> NDArray[np.float64]:
    """Return the weight of each of `conditions`. Raise InputError if `expression` is invalid, ambiguous or zero."""
    text = "+" + expression.strip()
    bounds = [*(index for index, character in enumerate(text) if character in "+-"), len(text)]
    # The distinct weights of `text[:bound]`; two are enough to prove ambiguity.
    parses: dict[int, list[NDArray]] = {0: [np.zeros(len(conditions))]}
    if bounds[1] == 1:
        parses[1] = parses[0]  # a leading sign
    for stop in bounds[1:]:
        for start in [start for start in parses if start < stop]:
            for term in _parse_term(text[start + 1 : stop].strip(), conditions):
                for prefix in parses[start]:
                    weights, known = prefix + (-term if text[start] == "-" else term), parses.setdefault(stop, [])
                    if len(known) < 2 and not any(np.allclose(weights, other) for other in known):
                        known.append(weights)
    subject, results = f"The contrast {truncate_text(expression)!r}", parses.get(len(text), [])
    if not results:
        raise InputError(
            f"{subject} is not a sum of conditions, such as 'a - b', 'a_* - b_*' or '2 * a - b - c'. "
            f"The conditions are: {format_list(map(truncate_text, conditions), 30)}."
        )
    if len(results) > 1:
        raise InputError(f"{subject} is ambiguous. Put each condition's name in quotes, or spaces around operators.")
    if np.allclose(results[0], 0):
        raise InputError(f"{subject} gives every condition a weight of 0.")
    return results[0]
