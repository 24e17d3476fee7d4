"""Comparisons that take too long for pytest. Run one as `python -m tests.long.NAME`."""
