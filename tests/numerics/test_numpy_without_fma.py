"""Where NumPy runs without FMA, its float32 sine is libm's, and the kernels follow it."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

PROGRAM = """
import gymnasium, numpy as np, shmvec

ours = shmvec.make_vec("Acrobot-v1", 64, backend="kernel", num_workers=2)
theirs = gymnasium.make_vec("Acrobot-v1", 64, "sync")
for options in (None, {"low": -3.0, "high": 3.0}):
    first = [envs.reset(seed=0, options=options)[0].tobytes() for envs in (ours, theirs)]
    assert first[0] == first[1], options
print(np.sin(np.arange(256, dtype=np.float32)).tobytes().hex())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere NumPy always has FMA")
def test_acrobots_first_observation_is_gymnasiums():
    optional = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    if not {"FMA3", "X86_V3"} & set(optional):
        pytest.skip("this NumPy has no FMA that can be turned off")
    environment = {**os.environ, "NPY_DISABLE_CPU_FEATURES": " ".join(optional)}
    sines = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert sines.strip() != np.sin(np.arange(256, dtype=np.float32)).tobytes().hex()
