"""Users' kernels: how they are compiled and found."""
