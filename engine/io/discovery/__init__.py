"""Classify input files, and associate those that belong to one run."""
