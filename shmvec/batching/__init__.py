"""Many envs' infos and nested values, as batches."""
