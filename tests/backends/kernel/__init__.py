import os

# Before NumPy loads. OpenBLAS starts its pool anew after a fork, and the idle threads would spin
# on the cores that the workers need. The pool keeps its size, so the tests of that still see it.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
