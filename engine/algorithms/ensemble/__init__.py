"""Combining the biclusters of several searches."""
