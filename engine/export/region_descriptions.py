"""Descriptions of a set of regions that can be read without an atlas."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from boldtile.engine.core.model import Region

MAJORITY = 0.6
"""The fraction of the regions that "mostly" stands for."""
_ADJECTIVES = {"Insula": "insular", "Subcortex": "subcortical", "Cerebellum": "cerebellar", "Brainstem": "brainstem"}
_AREA_PATTERN = re.compile(r"\((?:primary )?(\w+ cortex)\)")
_SIDES = {"L": "left", "R": "right"}


def join_with_and(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def to_sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def _find_dominant_groups(regions: Sequence[Region]) -> list[str]:
    """Return the smallest set of lobes or networks (at most 3) that covers `MAJORITY`. Ties are not split."""
    counts = Counter(region.group for region in regions if region.group).most_common()
    for n in range(1, min(len(counts), 3) + 1):
        next_count = counts[n][1] if n < len(counts) else 0
        if sum(count for _, count in counts[:n]) >= MAJORITY * len(regions) and next_count < 0.6 * counts[n - 1][1]:
            return [group for group, _ in counts[:n]]
    is_majority = sum(count for _, count in counts[:3]) >= MAJORITY * len(regions)
    return [group for group, _ in counts[:3]] if is_majority else []


def _format_adjectives(groups: Sequence[str]) -> str:
    """Return "frontal and parietal", or "" unless all `groups` are anatomical."""
    if not all(group.endswith(" lobe") or group in _ADJECTIVES for group in groups):
        return ""
    return join_with_and([_ADJECTIVES.get(group) or group.removesuffix(" lobe").lower() for group in groups])


def _format_nouns(groups: Sequence[str]) -> str:
    if all(group.endswith(" network") for group in groups):
        networks = join_with_and([group.removesuffix(" network").lower() for group in groups])
        return f"the {networks} network{'s' * (len(groups) > 1)}"
    return join_with_and(groups)


def describe_location(regions: Sequence[Region]) -> str:
    """Return "mostly frontal and parietal" or "all in the visual network"; "" if no groups dominate."""
    if not (groups := _find_dominant_groups(regions)):
        return ""
    quantifier = "all" if all(region.group in groups for region in regions) else "mostly"
    return f"{quantifier} {_format_adjectives(groups) or f'in {_format_nouns(groups)}'}"


def _group_by_area(regions: Sequence[Region]) -> list[tuple[str, list[Region]]]:
    """Return the sensory and motor areas with their member regions, largest first."""
    areas: dict[str, list[Region]] = {}
    for region in regions:
        if match := _AREA_PATTERN.search(region.title):
            areas.setdefault(match[1], []).append(region)
    return sorted(areas.items(), key=lambda item: -len(item[1]))


def format_heading(regions: Sequence[Region]) -> str:
    """Return a heading such as "Frontal and parietal regions" or "Auditory regions"."""
    for area, members in _group_by_area(regions):
        if len(members) >= MAJORITY * len(regions):
            return f"{to_sentence_case(area.removesuffix(' cortex'))} regions"
    if not (groups := _find_dominant_groups(regions)):
        return f"{len(regions):,} regions"
    adjectives = _format_adjectives(groups)
    return f"{to_sentence_case(adjectives)} regions" if adjectives else f"Regions of {_format_nouns(groups)}"


def _get_sides(regions: Iterable[Region]) -> list[str]:
    return sorted({_SIDES[region.hemisphere] for region in regions if region.hemisphere})


def list_landmarks(regions: Sequence[Region]) -> list[str]:
    """Return phrases such as "the auditory cortex of both sides"."""
    return [
        f"the {area} of both sides" if len(sides := _get_sides(members)) == 2 else " ".join(["the", *sides, area])
        for area, members in _group_by_area(regions)
    ]


def list_full_names(regions: Sequence[Region], max_lines: int = 8) -> list[str]:
    """Return a line per region or left-right pair: sensory and motor areas first, then pairs."""
    pairs: dict[str, list[Region]] = {}
    for region in regions:
        pairs.setdefault(re.sub("^(left|right) ", "", region.title) or region.name, []).append(region)
    ranked = sorted(pairs.items(), key=lambda item: (not _AREA_PATTERN.search(item[0]), -len(item[1])))
    shown = ranked if len(ranked) <= max_lines else ranked[: max_lines - 1]
    lines = [
        f"{to_sentence_case(title)}, both sides"
        if len(_get_sides(members)) == 2
        else to_sentence_case(members[0].title) or title
        for title, members in shown
    ]
    n_omitted = sum(len(members) for _, members in ranked[len(shown) :])
    return lines + [f"and {n_omitted:,} more"] * bool(n_omitted)
