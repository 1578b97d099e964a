"""Tests of biclusters against a task's events. `statistics` is the entry point, and `links` summarises its result."""
