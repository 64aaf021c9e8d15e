"""A module for each engine, with the members of `benchmarks.engine.Engine`."""
