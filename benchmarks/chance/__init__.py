"""Episode recovery and significance benchmarks: `python -m benchmarks.chance.NAME`. See docs/chance.md."""
