"""The example scan: the oddball task on the default atlas, with three episodes planted on well-known networks."""

import re
from collections.abc import Sequence

import numpy as np

from boldtile.engine.core.model import Biclusters, Note, Region, Scan, Step
from boldtile.engine.datasets import oddball
from boldtile.engine.datasets.episodes import inject_episodes, make_ar1_noise, standardise_rows
from boldtile.engine.io.atlases.registry import load_default_atlas

N_VOLUMES = 240
DEFAULT_NOISE = 1.0
STRENGTH = 0.85

_SOURCE_REGIONS = {
    "auditory left": "(Heschl|Temporal_Sup|Rolandic_Oper)_L",
    "auditory right": "(Heschl|Temporal_Sup|Rolandic_Oper)_R",
    "frontal": "Cingul.*_Mid",
    "frontal left": "Insula_L",
    "frontal right": "Insula_R",
    "dorsal attention": "Parietal_Sup",
    "precuneus": "Precuneus",
    "motor left": "(Precentral|Postcentral|Supp_Motor_Area|Paracentral_Lobule)_L",
    "motor right": "(Precentral|Postcentral|Supp_Motor_Area|Paracentral_Lobule)_R",
    "hippocampus left": "(Hippocampus|ParaHippocampal)_L",
    "hippocampus right": "(Hippocampus|ParaHippocampal)_R",
    "default mode": "Cingul.*_Post",
}
"""Name prefixes of the regions that carry each source. Other regions mix the task-independent sources."""

_EPISODES = {
    "frontoparietal": ("Frontal_Mid_(2_)?[LR]|Frontal_Inf_(Oper|Tri)|Parietal_(Inf|Sup)|SupraMarginal", 96, 146),
    "default mode": ("Frontal_Sup_Medial|Frontal_Med_Orb|Cingul.*_Post|Precuneus|Angular|Temporal_Mid", 172, 216),
    "visual": ("Calcarine|Cuneus|Lingual|Occipital_(Sup|Mid|Inf)", 24, 60),
}
"""Region name pattern, start volume and stop volume (exclusive)."""


def match_regions(regions: Sequence[Region], pattern: str) -> list[int]:
    return [row for row, region in enumerate(regions) if re.match(pattern, region.name)]


def make_example_episodes() -> Biclusters:
    """Return the ground truth of the example scan."""
    regions = load_default_atlas().regions
    return Biclusters.from_lists(
        [match_regions(regions, pattern) for pattern, _, _ in _EPISODES.values()],
        [range(start, stop) for _, start, stop in _EPISODES.values()],
    )


def make_example_scan(noise: float = DEFAULT_NOISE, seed: int = 0) -> Scan:
    """Simulate eight minutes. `noise` is each region's independent noise, relative to the SD of its source."""
    atlas, rng = load_default_atlas(), np.random.default_rng(seed)
    task = oddball.simulate_oddball(rng, N_VOLUMES, all_sources=True)
    sources = standardise_rows(task.courses)
    others = sources[[name.startswith("other") for name in task.names]]
    signal = standardise_rows(rng.laplace(size=(len(atlas.regions), len(others))) @ others)
    for name, pattern in _SOURCE_REGIONS.items():
        signal[match_regions(atlas.regions, pattern)] = sources[task.names.index(name)]

    # Half of the noise variance is added before planting and half after, so that noise also weakens the episodes.
    before, after = (noise * np.sqrt(0.5) * make_ar1_noise(rng, signal.shape) for _ in range(2))
    data = standardise_rows(inject_episodes(signal + before, make_example_episodes(), STRENGTH, rng) + after)
    description = f"episodes were planted on the {', '.join(_EPISODES)} networks"
    name = "Simulated example" if noise == DEFAULT_NOISE else f"Simulated example, noise {noise:g}"
    notes = (Note(f"Simulated, not a person: an auditory oddball task in which {description}."),)
    sentence = (
        f"They were placed on the regions of the {atlas.name} atlas, noise of {noise:g} times their standard "
        f"deviation was added, and {description}."
    )
    steps = oddball.STEP, Step(sentence, (atlas.reference,) if atlas.reference else ())
    return Scan.from_array(
        data, name, regions=atlas.regions, tr=oddball.TR, atlas=atlas, events=task.events, notes=notes, steps=steps
    )
