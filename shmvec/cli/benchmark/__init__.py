"""Side-by-side timing of vector envs, for `shmvec bench` and the performance report."""
