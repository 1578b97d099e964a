"""User options for reading and cleaning a scan."""

from typing import Literal

from boldtile.engine.core.parameters import Parameters, make_field

Layout = Literal["regions-in-rows", "regions-in-columns"]


class ScanOptions(Parameters):
    atlas: str | None = make_field(
        None,
        "Atlas",
        "aal (the default for images), aal3, schaefer100 to schaefer1000, harvard-oxford and others; ica or ward "
        "for regions of the scan's own; none; or a file: a label image, a dlabel or a table of coordinates.",
    )
    labels: str | None = make_field(None, "Region names", "A file with the names of the atlas' regions.")
    layout: Layout | None = make_field(None, "Layout", "Which way a table lies. Auto: from its labels or its format.")
    variable: str | None = make_field(None, "Variable", "The MATLAB variable or the sheet that holds the time series.")
    tr: float | None = make_field(
        None, "TR", "Seconds between volumes. Auto: from the sidecar, else the header.", low=0.01, high=100
    )
    confounds: str | None = make_field(None, "Confounds", "An fMRIPrep table, an SPM or FSL motion file, or any table.")
    events: str | None = make_field(None, "Events", "A BIDS events table or an FSL three-column file.")
    assume_mni: bool = make_field(False, "Assume MNI", "Go on although the scan does not seem to fit the atlas.")
    components: int | None = make_field(
        None, "Regions", "How many ICA components or Ward parcels. Auto: 20 or 100.", low=2, high=1000
    )
    clean: Literal["none", "standardise", "detrend", "standard"] | None = make_field(
        None, "Cleaning", "`standard` detrends and standardises. Auto: that for images, and none for tables."
    )
    regress: Literal["none", "motion", "tissue", "simple", "scrubbing", "compcor", "all"] | None = make_field(
        None,
        "Regress out",
        "Which confounds to remove; simple, scrubbing and compcor are nilearn's fMRIPrep strategies. "
        "Auto: none, unless a confounds file is named.",
    )
    high_pass: float | None = make_field(
        None, "High-pass", "Remove waves slower than this, in Hz.", low=0.0001, high=50
    )
    low_pass: float | None = make_field(None, "Low-pass", "Remove waves faster than this, in Hz.", low=0.0001, high=50)
    max_fd: float | None = make_field(
        None, "Motion limit", "Censor volumes whose framewise displacement is above this, in mm.", low=0.01, high=100
    )
    drop_first: int = make_field(0, "Drop first", "Censor this many volumes at the start of a run.", low=0, high=10_000)
