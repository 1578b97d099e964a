"""Across subjects: connectivity features, Bayesian co-clustering, and tests of subtypes and scores."""
