"""Random calls, kills and signals, with the results checked against the Python envs."""
