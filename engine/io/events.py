"""Read task events from a BIDS table or an FSL three-column file."""

import math
from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import truncate_text
from boldtile.engine.core.model import Event
from boldtile.engine.io.file_names import strip_format_suffixes
from boldtile.engine.io.tables.cells import read_cells
from boldtile.engine.io.tables.text import MISSING, parse_number


def read_events(path: Path) -> list[Event]:
    """Return the events sorted by onset, in seconds from the run's first volume."""
    rows = read_cells(path)
    header_row = next((i for i, row in enumerate(rows[:10]) if "onset" in map(str.lower, row)), None)
    if header_row is not None:
        header, rows = [cell.lower().replace(" ", "_") for cell in rows[header_row]], rows[header_row + 1 :]
    elif len(rows[0]) == 3 and None not in map(parse_number, rows[0]):
        header = ["onset", "duration", "weight"]
    else:
        raise InputError(f"{path.name} has no column called onset, and is not an FSL three-column file.")
    events = []
    for row in rows:
        cells = dict(zip(header, row, strict=True))
        onset, duration = parse_number(cells["onset"]), parse_number(cells.get("duration", "0"))
        if onset is None or duration is None or duration < 0 or math.isinf(onset + duration):
            row_text = truncate_text(" ".join(row))
            raise InputError(f"{path.name} has an event with an invalid onset or duration: {row_text}.")
        condition = next((cells[key] for key in ("trial_type", "condition") if key in cells), None)
        if condition is None or condition.lower() in MISSING - {"none", "null"}:
            condition = strip_format_suffixes(path) if header_row is None else "event"
        if not math.isnan(onset) and (header_row is not None or parse_number(cells["weight"])):
            events.append(Event(onset, 0.0 if math.isnan(duration) else duration, condition))
    return sorted(events, key=lambda event: event.onset)
