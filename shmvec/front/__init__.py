"""The vector env as its caller sees it: the order of calls, and their arguments."""
