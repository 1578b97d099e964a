"""The parts of the `states` algorithm."""
