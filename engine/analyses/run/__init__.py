"""Bicluster one scan."""
