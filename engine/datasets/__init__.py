"""Simulated data with known ground truth."""
