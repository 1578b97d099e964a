"""Data types, errors, settings and threading that every other layer uses."""
