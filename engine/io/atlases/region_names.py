"""Derive a region's display title, lobe or network, and hemisphere from its name."""

import re
from functools import lru_cache
from typing import Literal

from boldtile.engine.core.model import Region

_AAL = {
    "Frontal lobe": {
        "Precentral": "precentral gyrus (motor cortex)",
        "Frontal_Sup": "superior frontal gyrus",
        "Frontal_Sup_Orb": "superior frontal gyrus, orbital part",
        "Frontal_Mid": "middle frontal gyrus",
        "Frontal_Mid_Orb": "middle frontal gyrus, orbital part",
        "Frontal_Inf_Oper": "inferior frontal gyrus, opercular part",
        "Frontal_Inf_Tri": "inferior frontal gyrus, triangular part",
        "Frontal_Inf_Orb": "inferior frontal gyrus, orbital part",
        "Rolandic_Oper": "Rolandic operculum",
        "Supp_Motor_Area": "supplementary motor area",
        "Olfactory": "olfactory cortex",
        "Frontal_Sup_Medial": "superior frontal gyrus, medial part",
        "Frontal_Med_Orb": "superior frontal gyrus, medial orbital part",
        "Rectus": "gyrus rectus",
        "OFCmed": "medial orbital gyrus",
        "OFCant": "anterior orbital gyrus",
        "OFCpost": "posterior orbital gyrus",
        "OFClat": "lateral orbital gyrus",
        "Paracentral_Lobule": "paracentral lobule",
    },
    "Insula": {"Insula": "insula"},
    "Limbic lobe": {
        "Cingulum_Ant": "anterior cingulate gyrus",
        "Cingulum_Mid": "middle cingulate gyrus",
        "Cingulum_Post": "posterior cingulate gyrus",
        "ACC_sub": "subgenual anterior cingulate cortex",
        "ACC_pre": "pregenual anterior cingulate cortex",
        "ACC_sup": "supracallosal anterior cingulate cortex",
        "Hippocampus": "hippocampus",
        "ParaHippocampal": "parahippocampal gyrus",
        "Amygdala": "amygdala",
    },
    "Occipital lobe": {
        "Calcarine": "calcarine cortex (primary visual cortex)",
        "Cuneus": "cuneus",
        "Lingual": "lingual gyrus",
        "Occipital_Sup": "superior occipital gyrus",
        "Occipital_Mid": "middle occipital gyrus",
        "Occipital_Inf": "inferior occipital gyrus",
        "Fusiform": "fusiform gyrus",
    },
    "Parietal lobe": {
        "Postcentral": "postcentral gyrus (somatosensory cortex)",
        "Parietal_Sup": "superior parietal lobule",
        "Parietal_Inf": "inferior parietal lobule",
        "SupraMarginal": "supramarginal gyrus",
        "Angular": "angular gyrus",
        "Precuneus": "precuneus",
    },
    "Subcortex": {
        "Caudate": "caudate nucleus",
        "Putamen": "putamen",
        "Pallidum": "globus pallidus",
        "Thalamus": "thalamus",
        "Thal_AV": "anteroventral thalamus",
        "Thal_LP": "lateral posterior thalamus",
        "Thal_VA": "ventral anterior thalamus",
        "Thal_VL": "ventral lateral thalamus",
        "Thal_VPL": "ventral posterolateral thalamus",
        "Thal_IL": "intralaminar thalamus",
        "Thal_Re": "nucleus reuniens",
        "Thal_MDm": "mediodorsal thalamus, medial part",
        "Thal_MDl": "mediodorsal thalamus, lateral part",
        "Thal_LGN": "lateral geniculate nucleus",
        "Thal_MGN": "medial geniculate nucleus",
        "Thal_PuI": "inferior pulvinar",
        "Thal_PuM": "medial pulvinar",
        "Thal_PuA": "anterior pulvinar",
        "Thal_PuL": "lateral pulvinar",
        "N_Acc": "nucleus accumbens",
    },
    "Brainstem": {
        "VTA": "ventral tegmental area",
        "SN_pc": "substantia nigra, pars compacta",
        "SN_pr": "substantia nigra, pars reticulata",
        "Red_N": "red nucleus",
        "LC": "locus coeruleus",
        "Raphe_D": "dorsal raphe nucleus",
        "Raphe_M": "median raphe nucleus",
    },
    "Temporal lobe": {
        "Heschl": "Heschl's gyrus (primary auditory cortex)",
        "Temporal_Sup": "superior temporal gyrus (auditory cortex)",
        "Temporal_Pole_Sup": "temporal pole, superior part",
        "Temporal_Mid": "middle temporal gyrus",
        "Temporal_Pole_Mid": "temporal pole, middle part",
        "Temporal_Inf": "inferior temporal gyrus",
    },
}
_BY_STEM = {stem.lower(): (title, lobe) for lobe, titles in _AAL.items() for stem, title in titles.items()}
_ROMAN = dict(enumerate(["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X"], 1))
NETWORKS = {
    "Vis": "Visual network",
    "SomMot": "Somatomotor network",
    "DorsAttn": "Dorsal attention network",
    "SalVentAttn": "Salience network",
    "Limbic": "Limbic network",
    "Cont": "Control network",
    "Default": "Default network",
    "TempPar": "Temporoparietal network",
}
_SCHAEFER = re.compile(rf"(?:\d+Networks_)?[LR]H_({'|'.join(NETWORKS)})(?:[ABC]|Cent|Peri)?_(.+)")
_HEMISPHERE = re.compile(r"^(?:\d+Networks_|ctx[-_])?(l|r|lh|rh|left|right)[-_. ]|[-_. ](l|r|lh|rh|left|right)$", re.I)
_TISSUE = re.compile(
    r"(wm|csf|gm|vent|ventricles?|brain|whole brain|global( signal)?|gs|(white|grey|gray) ?matter)"
    r"( ?(mean|signal|\d+))?"
)


def is_tissue(name: str) -> bool:
    """Return whether `name` denotes a tissue or global signal, and not a region."""
    return bool(_TISSUE.fullmatch(re.sub(r"[-_.]", " ", name.lower())))


def _look_up_anatomy(stem: str) -> tuple[str, str] | None:
    stem = stem.lower().replace("cingulate", "cingulum")
    if match := re.fullmatch(r"(cerebell?um|vermis)_(crus)?((?:\d|10)(?:_\d)?)(b?)", stem):
        lobule = "–".join(_ROMAN.get(int(digit), digit) for digit in match[3].split("_")) + match[4]
        part = "vermis" if match[1] == "vermis" else "cerebellum"
        return f"{part}, {'crus' if match[2] else 'lobule'} {lobule}", "Cerebellum"
    return _BY_STEM.get(stem.removesuffix("_2"))


@lru_cache(maxsize=4096)
def parse_region_name(name: str) -> Region:
    """Return a region with the attributes that `name` implies, without an id or coordinates."""
    match = _HEMISPHERE.search(name)
    side: Literal["L", "R", ""] = "" if not match else "L" if (match[1] or match[2])[0] in "lL" else "R"
    if match and match[1] in ("r", "R") and name[match.end() :].isdigit():
        side = ""  # R_12 is region 12
    prefix = {"L": "left ", "R": "right ", "": ""}[side]
    if parcel := _SCHAEFER.fullmatch(name):
        network = NETWORKS[parcel[1]]
        return Region(name, None, f"{prefix}{network.lower()}, parcel {parcel[2].replace('_', ' ')}", network, side)
    if anatomy := _look_up_anatomy(_HEMISPHERE.sub("", name)):
        return Region(name, None, prefix + anatomy[0], anatomy[1], side)
    return Region(name, hemisphere=side)
