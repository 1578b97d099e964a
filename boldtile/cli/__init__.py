"""The `boldtile` command."""
