"""Runs the benchmark programs and turns what they say into tables, targets and charts."""


class BenchError(Exception):
    """A failure whose message tells the user all they need."""
