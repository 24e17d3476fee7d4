"""The parts of built-in envs' frames that come from image files, and toy text's "ansi" frames."""
