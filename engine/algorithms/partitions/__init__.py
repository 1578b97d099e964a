"""Dividing one axis into clusters: for Spectral and for the baselines."""
