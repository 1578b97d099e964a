"""Compare algorithms over scans: the 2022 study's pooled analyses, and per-scan analyses with significance tests."""
