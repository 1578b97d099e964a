"""The on-disk job queue and its workers."""
