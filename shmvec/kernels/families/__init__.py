"""One module per env family. Each has a tuple `TWINS`."""
