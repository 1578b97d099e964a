"""Bicluster scores, null distributions and significance."""
