"""The two ways to step envs, behind the one interface in `base`."""
