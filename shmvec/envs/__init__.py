"""One package per family of built-in envs. Each has `TWINS` and a `verified.json`."""
