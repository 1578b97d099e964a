"""Servers, clients and seeded inputs for the tests and the benchmarks."""
