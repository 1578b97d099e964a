"""Accuracy and speed of the algorithms that find states."""
