"""Atlases: bundled, downloaded or read from files."""
