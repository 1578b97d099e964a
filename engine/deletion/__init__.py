"""Deletion of items, and the summary that the confirmation dialog shows."""
