"""Text and Excel tables."""
