"""The iteration behind ISA."""
