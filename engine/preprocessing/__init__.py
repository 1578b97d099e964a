"""Preprocessing of region time series: cleaning, scaling and discretisation."""
