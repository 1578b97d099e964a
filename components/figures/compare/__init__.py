"""The charts of a comparison. Each is built from its summary, never from the biclusters themselves."""
