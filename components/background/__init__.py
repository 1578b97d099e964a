"""Dash background callbacks on the on-disk job queue."""
