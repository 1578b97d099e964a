"""The command line's `--out`: which directories may be written, and how their contents are replaced."""
