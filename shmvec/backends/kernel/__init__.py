"""Steps the envs of a C kernel."""
