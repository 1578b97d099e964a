"""Assemble recordings into a `Scan`: resolve the TR, handle missing values, censor, clean and concatenate runs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Event, Note, Scan, Step
from boldtile.engine.io import limits
from boldtile.engine.io.confounds import Confounds, read_confounds, select_regressors, select_strategy, stack_regressors
from boldtile.engine.io.discovery.associated_files import RunFiles, read_sidecar_start_time, read_sidecar_tr
from boldtile.engine.io.events import read_events
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.recording import Recording
from boldtile.engine.preprocessing.cleaning import Cleaning, clean

MAX_MISSING_FRACTION = 0.1
"""A region with a larger fraction of missing values is dropped; otherwise the affected volumes are censored."""
_NILEARN_REFERENCE = "Abraham et al. (2014). Frontiers in Neuroinformatics 8, 14."
_POWER_REFERENCE = "Power et al. (2012). NeuroImage 59, 2142-2154."


def resolve_repetition_time(
    run: RunFiles, recording: Recording, options: ScanOptions
) -> tuple[float | None, str, list[Note]]:
    """Return the TR in seconds, its source, and notes about it."""
    sources = {
        "your setting": options.tr,
        "the sidecar": read_sidecar_tr(run.sidecar) if run.sidecar else None,
        "the file's header": recording.tr,
    }
    candidates = [(source, tr) for source, tr in sources.items() if tr]
    if not candidates:
        return None, "", []
    source, tr = candidates[0]
    text = f"The TR is {tr:g} s, from {source}."
    if conflicts := [f"{other} says {value:g} s" for other, value in candidates if abs(value - tr) > 0.001 * tr]:
        return tr, source, [Note(f"{text} But {' and '.join(conflicts)}.", "warning")]
    if tr == 1 and len(candidates) == 1 and recording.tr:
        return tr, source, [Note(f"{text} Some programs write 1 s whatever the true TR, so check it.", "warning")]
    return tr, source, [Note(text)]


def _resolve_start_time(run: RunFiles, tr: float | None) -> tuple[tuple[float, ...], list[Note]]:
    """Return `Scan.start_times` of one run, and notes about it."""
    if not (tr and run.sidecar and (seconds := read_sidecar_start_time(run.sidecar))):
        return (), []
    if not 0 < seconds <= tr:
        return (), [Note(f"The sidecar's StartTime of {seconds:g} s is not within the TR, and was ignored.", "warning")]
    return (seconds,), [Note(f"Each volume is sampled {seconds:g} s after its start, from the sidecar's StartTime.")]


def _mask_missing_values(name: str, recording: Recording) -> tuple[NDArray[np.bool_], NDArray[np.bool_], list[Note]]:
    """Return masks of the regions to keep and the volumes to censor so that no value is missing, and notes."""
    missing = ~(np.abs(recording.data) < 1e100)
    empty = missing.all(axis=0)
    usable = missing[:, ~empty].sum(axis=1) <= max(1, MAX_MISSING_FRACTION * (~empty).sum())
    censored, notes = missing[usable].any(axis=0), []
    if not usable.all():
        names = format_list((region.name for region in compress(recording.regions, ~usable)), 200)
        amount = format_count(int((~usable).sum()), "region")
        notes.append(Note(f"Dropped {amount} with missing values: {names}.", "warning"))
    if censored.any():
        amount, indices = format_count(int(censored.sum()), "volume"), format_list(np.flatnonzero(censored), 20)
        notes.append(Note(f"Censored {amount} with missing values: {indices}.", "warning"))
    if (n_usable := int(usable.sum())) < limits.MIN_REGIONS:
        cause = " with signal; the scan and the atlas hardly overlap" if recording.fit else ""
        amount = format_count(n_usable, "usable region")
        raise InputError(f"{name} has {amount}{cause}. Biclusters need several regions.")
    return usable, censored, notes


def _read_run_confounds(run: RunFiles, n_volumes: int, options: ScanOptions) -> tuple[Confounds | None, list[Note]]:
    """Read the run's associated confounds. An invalid file is an error only if `options` uses the confounds."""
    if run.confounds is None:
        return None, []
    try:
        confounds = _read_scan_confounds(run.confounds, n_volumes)
    except InputError as error:
        if options.max_fd or options.regress not in (None, "none"):
            raise
        return None, [Note(f"The confounds were left out. {error}", "warning")]
    return confounds, [Note(f"Confounds are from {run.confounds.name}.")]


def _read_scan_confounds(path: Path, n_volumes: int) -> Confounds:
    if len(confounds := read_confounds(path)) != n_volumes:
        raise InputError(
            f"{path.name} has {format_count(len(confounds), 'line')} of confounds, and the scan has "
            f"{format_count(n_volumes, 'volume')}. They must be from the same run."
        )
    return confounds


def _build_regressors(
    recording: Recording, confounds: Confounds | None, options: ScanOptions
) -> tuple[NDArray[np.float64] | None, NDArray[np.bool_] | bool, list[Note], list[str]]:
    """Return regressors (volumes x regressors), the strategy's censoring mask, notes, and methods phrases."""
    strategy: str | None = options.regress
    if strategy is None and confounds and options.confounds and options.clean != "none":
        strategy = select_strategy(confounds)
    if strategy is None or strategy == "none":
        return None, False, [], []
    censored: NDArray[np.bool_] | bool = False
    if recording.tissue and (strategy == "tissue" or (strategy == "all" and not confounds)):
        columns, source = recording.tissue, "The table"
    elif confounds:
        (columns, censored), source = select_regressors(confounds, strategy), confounds.path.name
    else:
        raise InputError(f"There are no confounds to regress out ({strategy}). Provide a confounds file (--confounds).")
    matrix, backfilled = stack_regressors(columns, source)
    notes = [Note(f"Regressed out {format_count(len(columns), 'confound')} ({strategy}): {format_list(columns, 8)}.")]
    if backfilled:
        notes.append(Note(f"The missing first value was filled with the second in {format_list(backfilled, 4)}."))
    return matrix, censored, notes, [f"cleared of {format_count(len(columns), 'confound')} (strategy: {strategy})"]


def _censor_volumes(motion: NDArray | None, n_volumes: int, options: ScanOptions) -> tuple[NDArray, list[Step]]:
    censored, steps = np.arange(n_volumes) < options.drop_first, []
    if options.drop_first:
        steps.append(Step(f"The first {format_count(options.drop_first, 'volume')} of each run were left out."))
    if options.max_fd:
        if motion is None:
            raise InputError("Censoring by motion needs framewise displacement or a motion file (--confounds).")
        censored |= ~(motion <= options.max_fd)
        sentence = f"Volumes with a framewise displacement over {options.max_fd:g} mm were censored."
        steps.append(Step(sentence, (_POWER_REFERENCE,)))
    return censored, steps


def _configure_cleaning(recording: Recording, tr: float | None, options: ScanOptions) -> tuple[Cleaning, list[str]]:
    level = options.clean or ("standard" if recording.is_image else "none")
    detrend, standardise = level in ("detrend", "standard"), level in ("standardise", "standard")
    cleaning = Cleaning(detrend, standardise, options.high_pass, options.low_pass, tr)
    if tr is None and (cleaning.has_filter or options.events):
        subject = "Filtering needs" if cleaning.has_filter else "Events need"
        message = f"{subject} the TR, and the file does not specify it. Enter it in seconds (--tr)."
        raise AmbiguousInputError(message, "tr")
    cleaning.validate()
    phrases = ["detrended"] * detrend
    for side, cutoff in (("high", options.high_pass), ("low", options.low_pass)):
        phrases += [f"{side}-pass filtered at {cutoff:g} Hz (Butterworth)"] if cutoff else []
    return cleaning, phrases


def _interpolate_censored(values: NDArray[np.float64], censored: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Expand `values` (regions x uncensored volumes) to all volumes by linear interpolation."""
    if not censored.any():
        return np.ascontiguousarray(values)
    uncensored, volumes = np.flatnonzero(~censored), np.arange(len(censored))
    return np.array([np.interp(volumes, uncensored, row) for row in values])


def _read_run_events(run: RunFiles, options: ScanOptions) -> tuple[list[Event], list[Note]]:
    if run.events is None or options.events:
        return [], []
    try:
        return read_events(run.events), [Note(f"Events are from {run.events.name}.")]
    except InputError as error:
        return [], [Note(f"The events were left out. {error}", "warning")]


def _prepare_run(run: RunFiles, recording: Recording, confounds: Confounds | None, options: ScanOptions) -> Scan:
    name, n_volumes, notes = run.files[0].name, recording.data.shape[1], list(recording.notes)
    if recording.alignment_warning:
        if not options.assume_mni:
            choices = {True: "It is in the atlas' space: go on"}
            raise AmbiguousInputError(recording.alignment_warning, "assume_mni", choices)
        cause = recording.alignment_warning.split(". ")[0]
        notes.append(Note(f"{cause}. You confirmed that it is in the atlas' space.", "warning"))
    limits.check_volume_count(run.files[0], n_volumes)
    usable, incomplete, missing_notes = _mask_missing_values(name, recording)
    tr, _, tr_notes = resolve_repetition_time(run, recording, options)
    confounds, confound_notes = (confounds, []) if confounds else _read_run_confounds(run, n_volumes, options)
    motion = confounds.compute_displacement() if confounds else None
    regressors, scrubbed, regressor_notes, regression = _build_regressors(recording, confounds, options)
    censored, steps = _censor_volumes(motion, n_volumes, options)
    if (censored := censored | scrubbed).any():
        notes.append(Note(f"Censored {censored.sum():,} of {n_volumes:,} volumes. The others keep their times."))
    censored = censored | incomplete
    if (n_valid := (~censored).sum()) < limits.MIN_VOLUMES:
        raise InputError(f"Only {n_valid} of the {n_volumes:,} volumes of {name} are complete and uncensored.")
    cleaning, phrases = _configure_cleaning(recording, tr, options)
    if phrases := phrases + regression + ["standardised"] * cleaning.standardise:
        values = clean(recording.data[usable], censored, cleaning, regressors)
        sentence = f"Signals were {', '.join(phrases[:-1])}{' and ' * (len(phrases) > 1)}{phrases[-1]}."
        steps.append(Step(sentence, (_NILEARN_REFERENCE,) if cleaning.has_filter or regression else ()))
        notes.append(Note(sentence))
    else:
        values = recording.data if usable.all() and not censored.any() else recording.data[np.ix_(usable, ~censored)]
    regions = tuple(compress(recording.regions, usable))
    if constant := [region.name for region, extent in zip(regions, np.ptp(values, axis=1), strict=True) if extent == 0]:
        notes.append(Note(f"Constant, so of no use in a bicluster: {format_list(constant)}.", "warning"))
    events, event_notes = _read_run_events(run, options)
    start_times, start_notes = _resolve_start_time(run, tr)
    notes += missing_notes + tr_notes + start_notes + confound_notes + regressor_notes + event_notes
    motion = None if motion is None else np.nan_to_num(motion)
    data = _interpolate_censored(values, censored)
    scan = Scan(name, data, regions, censored, tr, atlas=recording.atlas, motion=motion, start_times=start_times)
    return replace(scan, events=tuple(events), notes=tuple(notes), steps=(*recording.steps, *steps))


def _concatenate_events(
    scans: Sequence[Scan], starts: Sequence[int], tr: float
) -> tuple[tuple[Event, ...], list[Note]]:
    """Shift each run's events to the joined clock. An event's onset identifies its run, so none may lie in another."""
    events = []
    for index, (scan, start) in enumerate(zip(scans, starts, strict=True)):
        first, last = 0 if index else -np.inf, scan.n_volumes * tr if index < len(scans) - 1 else np.inf
        for event in scan.events:
            onset = max(event.onset, first)
            duration = event.duration - (onset - event.onset)
            if onset < last and (duration > 0 or onset == event.onset):
                events.append(Event(onset + start * tr, duration, event.condition))
    n_dropped = sum(len(scan.events) for scan in scans) - len(events)
    text = f"Left out {format_count(n_dropped, 'event')} outside the run. Check the TR, and that onsets are in seconds."
    return tuple(events), [Note(text, "warning")] if n_dropped else []


def _concatenate_runs(scans: Sequence[Scan]) -> Scan:
    """Concatenate `scans` in time, keeping the regions common to all of them, matched by name."""
    first = scans[0]
    rows = [{name: row for row, name in enumerate(scan.names)} for scan in scans]
    common = [region for region in first.regions if all(region.name in row for row in rows)]
    if 2 * len(common) <= len(first.regions) or len(common) < limits.MIN_REGIONS:
        amount = format_count(len(common), "region")
        raise InputError(f"These runs have only {amount} in common, so they cannot be joined.")
    trs = sorted({scan.tr for scan in scans if scan.tr})
    if trs and trs[-1] > 1.001 * trs[0]:
        raise InputError(f"Runs with different TRs ({format_list(f'{tr:g} s' for tr in trs)}) cannot be joined.")
    tr = trs[0] if trs else None
    if tr is None and any(scan.events for scan in scans[1:]):
        raise AmbiguousInputError("Joining runs with events needs the TR. Enter it in seconds (--tr).", "tr")
    starts = np.cumsum([0, *(scan.n_volumes for scan in scans)]).tolist()
    limits.check_scan_size(Path(first.name), len(common), starts.pop())
    notes = [Note(f"Joined {len(scans)} runs, each prepared on its own: {format_list(scan.name for scan in scans)}.")]
    if dropped := sorted({name for row in rows for name in row} - {region.name for region in common}):
        notes.append(Note(f"Dropped, since some run lacks them: {format_list(dropped, 200)}.", "warning"))
    motions = [scan.motion for scan in scans if scan.motion is not None]
    events, event_notes = _concatenate_events(scans, starts, tr or 0)
    notes += event_notes
    start_times = tuple(scan.start_times[0] if scan.start_times else 0.0 for scan in scans)
    return replace(
        first,
        data=np.hstack([scan.data[[row[r.name] for r in common]] for scan, row in zip(scans, rows, strict=True)]),
        regions=tuple(common),
        censored=np.concatenate([scan.censored for scan in scans]),
        tr=tr,
        run_starts=tuple(starts),
        start_times=start_times if any(start_times) else (),
        events=events,
        motion=np.concatenate(motions) if len(motions) == len(scans) else None,
        notes=tuple(dict.fromkeys([*notes, *(note for scan in scans for note in scan.notes)])),
        steps=(*first.steps, Step(f"{len(scans)} runs were prepared separately and joined.")),
    )


def assemble_scan(name: str, runs: Sequence[RunFiles], recordings: Sequence[Recording], options: ScanOptions) -> Scan:
    """Build one scan from `runs`. Confounds and events files set in `options` span the concatenated runs."""
    parts = [(run, part) for run, recording in zip(runs, recordings, strict=True) for part in recording.split_runs()]
    bounds = np.cumsum([0, *(part.data.shape[1] for _, part in parts)]).tolist()
    confounds = _read_scan_confounds(Path(options.confounds), bounds[-1]) if options.confounds else None
    scans = [
        _prepare_run(run, recording, confounds.slice_volumes(slice(*span)) if confounds else None, options)
        for (run, recording), span in zip(parts, pairwise(bounds), strict=True)
    ]
    scan = scans[0] if len(scans) == 1 else _concatenate_runs(scans)
    if options.events:
        scan = replace(scan, events=tuple(read_events(Path(options.events))))
    notes = list(scan.notes)
    if scan.events and scan.tr is None:
        notes.append(Note("The events cannot be placed without the TR.", "warning"))
    elif scan.tr and (n_late := sum(event.onset >= scan.n_volumes * scan.tr for event in scan.events)):
        text = f"The scan ends before {format_count(n_late, 'event')}. Check the TR, and that onsets are in seconds."
        notes.append(Note(text, "warning"))
    return replace(scan, name=name, notes=tuple(notes))
