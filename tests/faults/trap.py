"""An env that crashes or hangs on request. trap.c is the same env as a kernel."""

import ctypes
import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
import threadpoolctl

import shmvec
from shmvec.oracle import Oracle

GO, SEGFAULT, EXIT, HANG, DAWDLE = range(5)
DRAW, STEPS, GAIN, MARK = range(4)
ID = "Trap-v0"
BACKENDS = ["kernel", "python"]
MODES = ["NextStep", "SameStep", "Disabled"]


class Trap(gymnasium.Env):
    def __init__(self):
        self.observation_space = gymnasium.spaces.Box(0, 100, (4,), np.float64)
        self.action_space = gymnasium.spaces.Discrete(5)
        self.gain, self.mark, self.steps = 1.0, 0.0, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.draw = self.np_random.random()
        self.die_if((options or {}).get("victim"))
        self.steps = 0
        return self._observe(), {}

    def step(self, action):
        self.steps += 1
        if action == SEGFAULT:
            signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # no traceback from pytest's handler
            ctypes.string_at(1, 2)
        elif action == EXIT:
            os._exit(7)
        elif action == HANG:
            Path("/proc/self/comm").write_text("stuck")
            while True:
                ctypes.PyDLL(None).pause()  # keeps the GIL
        elif action == DAWDLE:
            time.sleep(0.03)
        return self._observe(), 1.0, self.steps >= 8, False, {}

    def _observe(self):
        return np.array([self.draw, self.steps, self.gain, self.mark])

    def die_if(self, victim):
        if victim == os.getpid():
            os.kill(victim, signal.SIGKILL)
        return self.gain

    def pool_sizes(self):
        return [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]


def register():
    if ID not in shmvec.list_kernels():
        shmvec.register(ID, source=Path(__file__).with_suffix(".c"))


def make(how, num_envs=4, **options):
    """`how` is a backend or a start method. Unless told otherwise, two workers have two envs."""
    options = {"num_workers": 2, **options}
    if how == "kernel":
        register()
        return shmvec.make_vec(ID, num_envs, backend="kernel", **options)
    context = "fork" if how == "python" else how
    return shmvec.AsyncVectorEnv([Trap] * num_envs, context=context, backend="python", **options)


def oracle(num_envs=4, autoreset_mode="NextStep"):
    return Oracle([Trap] * num_envs, autoreset_mode=autoreset_mode)


def orders(order=GO, env=3, num_envs=4):
    """One env gets the order, and the others step as usual."""
    actions = np.zeros(num_envs, np.int64)
    actions[env] = order
    return actions
