"""Random sampling for XMotifs."""
