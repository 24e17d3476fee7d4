"""Random calls, kills and signals on an oversubscribed machine, checked against Gymnasium.

    python -m tests.long.soak --faults 1000 --seed 0

Each round draws a vector env's options, and then calls and faults, from the seed. Every env has a
shadow, which is Gymnasium's own env, and every result must be the shadow's. An env that was
restarted draws a fresh seed, so until its next seeded reset only its time limit is checked.
"""

import argparse
import collections
import contextlib
import faulthandler
import logging
import multiprocessing
import os
import random
import signal
import sys
import threading
import time

import gymnasium
import numpy as np
import psutil

import shmvec
from shmvec.oracle import assert_same
from shmvec.transport import host

LIMIT = 12
ATTRIBUTES = {"CartPole-v1": "gravity", "Pendulum-v1": "g", "LunarLander-v3": None}
SECONDS_PER_ROUND = 120  # beyond this, it has hung


class Shadow:
    """What one env must give."""

    def __init__(self, id, mode):
        self.env = gymnasium.make(id, max_episode_steps=LIMIT, disable_env_checker=True)
        self.mode, self.exact, self.ended, self.steps = mode, False, False, 0

    def reset(self, seed, obs):
        self.exact, self.ended, self.steps = True, False, 0
        assert_same(obs, self.env.reset(seed=seed)[0], "obs at reset")

    def step(self, action, result, restarted):
        _, reward, terminated, truncated = result
        resets = self.ended and self.mode == "NextStep"
        self.steps = 0 if resets else self.steps + 1
        if restarted:
            assert truncated and not terminated and reward == 0, result
            self.exact = False
        else:
            assert truncated == (self.steps >= LIMIT), (self.steps, result)
        if self.exact:
            expected = (self.env.reset()[0], 0, False, False) if resets else self.env.step(action)
            obs = expected[0]
            if self.mode == "SameStep" and (expected[2] or expected[3]):
                obs = self.env.reset()[0]
            assert_same(result[0], obs, "obs")
            assert result[1:] == tuple(expected[1:4]), (result, expected)
        self.ended = terminated or truncated
        if self.ended and self.mode == "SameStep":
            self.steps = 0


class Round:
    def __init__(self, seed, tally):
        self.rng = rng = random.Random(seed)
        self.tally, self.id = tally, rng.choice(list(ATTRIBUTES))
        self.count = count = rng.randint(4, 20)
        mode = rng.choice(["NextStep", "SameStep", "Disabled"])
        self.options = {
            "backend": rng.choice(["kernel", "python"]),
            "num_workers": rng.choice([None, 1, 3, 6]),
            "autoreset_mode": mode,
            "on_worker_failure": rng.choice(["restart"] * 7 + ["raise"]),
            "batch_size": rng.choice([None, None if mode == "Disabled" else rng.randint(1, count)]),
            "ring_size": rng.randint(1, 4),
        }
        if self.options["backend"] == "kernel" and self.options["num_workers"] is None:
            self.id, self.count = "LunarLander-v3", 24  # dear enough to get workers
        self.shadows = [Shadow(self.id, mode) for _ in range(self.count)]
        self.kept = collections.deque(maxlen=6)
        self.kills, self.armed, self.interrupted = 0, False, False

    def run(self, faults):
        self.envs = shmvec.make_vec(self.id, self.count, max_episode_steps=LIMIT, **self.options)
        self.envs.single_action_space.seed(self.rng.getrandbits(32))
        signal.signal(signal.SIGINT, self.on_interrupt)
        with self.envs:
            self.restart_all()
            try:
                for _ in range(faults):
                    self.suffer()
            except shmvec.WorkerDiedError as error:
                allowed = self.options["on_worker_failure"] == "raise" or "crash loop" in str(error)
                assert self.kills and allowed
                self.tally["deaths raised"] += 1
        assert all(np.array_equal(array, copy) for array, copy in self.kept), "A result changed."

    def on_interrupt(self, *_):
        self.interrupted = True
        if self.armed:
            self.armed = False
            raise KeyboardInterrupt

    def suffer(self):
        """One fault, which strikes at some moment during a run of calls."""
        rng = self.rng
        kind = rng.choice(["SIGKILL"] * 3 + ["SIGSEGV", "SIGTERM", "SIGSTOP", "SIGINT", "SIGINT"])
        pids = self.envs.worker_pids
        targets = [*pids, os.getpid()] if kind == "SIGINT" else [rng.choice(pids)]
        self.kills += kind not in ("SIGSTOP", "SIGINT")
        self.tally[f"faults: {kind}"] += 1
        self.interrupted = False
        striker = threading.Thread(target=strike, args=(targets, kind, rng.uniform(0, 0.004)))
        striker.start()
        try:
            while striker.is_alive():
                self.call()
            if self.interrupted:
                self.restart_all()
            for _ in range(rng.randint(4, 12)):
                self.call()
        except (KeyboardInterrupt, multiprocessing.TimeoutError) as error:
            self.tally[f"calls ended by {type(error).__name__}"] += 1
            striker.join()
            self.restart_all()
        finally:
            striker.join()
        if rng.random() < 0.5:
            self.restart_all()

    @contextlib.contextmanager
    def interruptible(self):
        self.armed = True
        try:
            yield
        finally:
            self.armed = False

    def restart_all(self):
        seed = self.rng.getrandbits(31)
        if self.options["batch_size"]:
            self.envs.async_reset(seed=seed)
            self.sent = {env: ("reset", seed + env) for env in range(self.count)}
        else:
            for env, obs in enumerate(self.envs.reset(seed=seed)[0]):
                self.shadows[env].reset(seed + env, obs)

    def call(self):
        self.tally["calls"] += 1
        draw, name = self.rng.random(), ATTRIBUTES[self.id]
        timeout = self.rng.choice([None] * 19 + [0.001])
        if name and draw < 0.1:
            with self.interruptible():
                values = self.envs.get_attr(name)
            assert values == tuple(each.env.get_wrapper_attr(name) for each in self.shadows)
        elif self.options["batch_size"]:
            self.receive_and_send(timeout)
        elif name and draw < 0.15:
            env, value = self.rng.randrange(self.count), self.rng.uniform(5, 15)
            self.envs.set_attr(name, value, [env])
            self.shadows[env].env.set_wrapper_attr(name, value)
        else:
            self.step(timeout, halves=draw < 0.5)

    def actions(self, count):
        return np.array([self.envs.single_action_space.sample() for _ in range(count)])

    def step(self, timeout, halves):
        actions = self.actions(self.count)
        try:
            with self.interruptible():
                if halves:
                    self.envs.step_async(actions)
                result = self.envs.step_wait(timeout) if halves else self.envs.step(actions)
        except KeyboardInterrupt:
            with contextlib.suppress(gymnasium.error.NoAsyncCallError):
                self.envs.step_wait()  # it struck between the halves
            raise
        self.check(range(self.count), {env: ("step", a) for env, a in enumerate(actions)}, result)
        ended = result[2] | result[3]
        if self.options["autoreset_mode"] == "Disabled" and ended.any():
            seed = self.rng.getrandbits(31)
            obs, _ = self.envs.reset(seed=seed, options={"reset_mask": ended})
            for env in ended.nonzero()[0].tolist():
                self.shadows[env].reset(seed + env, obs[env])

    def receive_and_send(self, timeout):
        with self.interruptible():
            result = self.envs.recv(timeout)
        ids = result[4]["env_id"].tolist()
        self.check(ids, self.sent, result)
        actions = self.actions(len(ids))
        self.sent.update((env, ("step", a)) for env, a in zip(ids, actions, strict=True))
        with self.interruptible():
            self.envs.send(actions, ids)

    def check(self, ids, asked, result):
        restarted = result[4].get("restarted", np.zeros(len(ids), bool))
        assert self.kills or not restarted.any()
        for row, env in enumerate(ids):
            (what, value), shadow = asked[env], self.shadows[env]
            if what == "reset":
                shadow.reset(value, result[0][row])
            else:
                shadow.step(value, tuple(column[row] for column in result[:4]), restarted[row])
            self.tally["env results compared bit for bit"] += shadow.exact
        self.tally["envs restarted"] += int(restarted.sum())
        assert all(np.array_equal(array, copy) for array, copy in self.kept), "A result changed."
        if self.rng.random() < 0.3:
            self.kept.append((result[0], result[0].copy()))


def strike(pids, kind, delay):
    time.sleep(delay)
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):  # an earlier fault's victim
            process = psutil.Process(pid)
            if os.getpid() in (pid, process.ppid()):
                process.send_signal(signal.Signals[kind])
                if kind == "SIGSTOP":
                    time.sleep(10 * delay)
                    process.resume()


def burn(parent):
    while os.getppid() == parent:
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=3600, help="stop after this long")
    parser.add_argument("--burners", type=int, default=host.usable_cores(), help="busy processes")
    given = parser.parse_args()

    logging.getLogger("shmvec").setLevel(logging.ERROR)
    sys.setswitchinterval(1e-4)  # so that a fault can strike anywhere
    cores = host.usable_cores()
    host.usable_cores = lambda: max(4, 2 * cores)  # default workers oversubscribe too
    for _ in range(given.burners):
        multiprocessing.Process(target=burn, args=(os.getpid(),), daemon=True).start()
    own, tally, deadline = psutil.Process(), collections.Counter(), time.monotonic() + given.seconds
    before, faults = (own.num_fds(), own.children()), 0

    signal.signal(signal.SIGALRM, lambda *_: (faulthandler.dump_traceback(), os._exit(1)))
    while faults < given.faults and time.monotonic() < deadline:
        tally["rounds"] += 1
        round = Round(f"{given.seed}/{tally['rounds']}", tally)
        signal.alarm(SECONDS_PER_ROUND)
        try:
            round.run(min(10, given.faults - faults))
            assert (own.num_fds(), own.children()) == before, "Something leaked."
        except BaseException:
            print(f"Round {tally['rounds']}: {round.count} x {round.id}, {round.options}")
            raise
        faults = sum(count for name, count in tally.items() if name.startswith("faults"))
    signal.alarm(0)
    print(f"{faults} faults, and no wrong result, hang or leak.")
    for name, count in sorted(tally.items()):
        print(f"{count:>10,}  {name}")


if __name__ == "__main__":
    main()
