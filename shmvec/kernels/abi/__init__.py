"""What a compiled kernel declares, read from Python."""
