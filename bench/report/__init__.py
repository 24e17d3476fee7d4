"""The comparison behind docs/performance.md. Run it with `python -m bench.report`."""
