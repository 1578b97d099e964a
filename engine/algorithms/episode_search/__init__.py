"""The stages of the episode search."""
