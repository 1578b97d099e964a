"""The figures of a group analysis. Each takes the content of its `result.json`."""
