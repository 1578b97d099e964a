"""Figures of a cohort analysis. Each takes the stored analysis; `names=False` omits subject ids."""
