"""A user's stored scans and atlases.

A scan is ready when its directory has `scan.npz`. An imported scan also stores its original files, and has the
metadata `runs` (those files), `options` (the scan options) and `reading` (`reading.ReadResult.metadata`).
"""

from boldtile.engine.workspace.library.scans import is_ready, is_simulated, list_ready_scans

__all__ = ["is_ready", "is_simulated", "list_ready_scans"]
