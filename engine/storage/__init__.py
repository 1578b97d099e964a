"""File formats of stored scans, results and records."""
