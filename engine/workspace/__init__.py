"""Per-user storage on the server."""
