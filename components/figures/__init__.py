"""Pure functions from results to figures, shared by pages and reports."""
