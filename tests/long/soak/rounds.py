"""One vector env's life: its options, calls and faults are all drawn from a seed."""

import collections
import contextlib
import copy
import functools
import multiprocessing
import os
import random
import signal
import threading
import time

import gymnasium
import numpy as np
import psutil

import shmvec
from shmvec.oracle import assert_same
from tests.long.soak.shadows import Shadow, row_of, take

KILLS = ["SIGKILL"] * 3 + ["SIGSEGV", "SIGTERM"]
NUISANCES = ["SIGSTOP", "SIGINT", "SIGINT"]
MOST_CALLS_BEFORE_A_FAULT = 8


class Round:
    def __init__(self, seed, subjects, tally):
        self.rng = rng = random.Random(seed)
        self.subject = subject = rng.choices(subjects, [each.weight for each in subjects])[0]
        self.tally, self.count = tally, rng.randint(2, subject.most_envs)
        mode = rng.choice(["NextStep", "SameStep", "NextStep", "SameStep", "Disabled"])
        backend, restarts = rng.choice(subject.backends), rng.random() < 0.75
        self.options = {
            "backend": backend,
            "num_workers": rng.choice([1, 2, 3, 5] + [None, None] * subject.is_dear),
            "autoreset_mode": mode,
            "on_worker_failure": "restart" if restarts else "raise",
            "worker_timeout": 2 if restarts and rng.random() < 0.1 else None,
            "ring_size": rng.randint(1, 4),
        }
        if self.options["num_workers"] is None:
            self.count = subject.most_envs
        is_first_ready = mode != "Disabled" and rng.random() < 0.35
        self.options["batch_size"] = rng.randint(1, self.count) if is_first_ready else None
        self.constructor = rng.choice(
            ["make_vec", "AsyncVectorEnv"] + ["SyncVectorEnv"] * (backend == "kernel")
        )
        self.rolls = mode != "Disabled" and not subject.parallel_env
        self.kept = collections.deque(maxlen=6)
        self.checks = []  # put off, so that a fault strikes in shmvec and not in a shadow
        self.may_die = bool(self.options["worker_timeout"])
        self.doing, self.armed = None, False

    def __str__(self):
        wrapper = getattr(self.subject.wrapper, "__name__", "bare")
        return f"{self.constructor} of {self.count} x {self.subject.id}, {wrapper}, {self.options}"

    def build(self):
        self.envs = envs = self.subject.vector(self.count, self.constructor, **self.options)
        if self.subject.parallel_env:
            space = {agent: envs.action_space(agent) for agent in envs.possible_agents}
            space = gymnasium.spaces.Dict(list(space.items()))
        else:
            space = envs.action_space
        space.seed(self.rng.getrandbits(32))
        self.batches = [space.sample() for _ in range(16)]

    def count_fault(self, kind):
        self.tally["faults", kind] += 1
        self.tally["faults by env", f"{self.subject.kind}, {self.options['backend']}"] += 1

    def run(self, faults):
        self.build()
        mode = self.options["autoreset_mode"]
        self.shadows = [Shadow(self.subject, mode) for _ in range(self.count)]
        signal.signal(signal.SIGINT, self.on_interrupt)
        raises = self.options["on_worker_failure"] == "raise"
        with self.envs:
            try:
                self.reset_all()
                for left in reversed(range(faults // 3 + 1 if raises else faults)):
                    self.suffer(self.next_fault(may_kill=not raises or left < 2))
            except shmvec.WorkerDiedError as error:
                assert self.may_die and (raises or "crash loop" in str(error))
                self.tally["events", "deaths raised" if raises else "crash loops raised"] += 1
            self.catch_up()
            assert self.envs.backend == self.options["backend"]
        self.check_kept()
        for shadow in self.shadows:
            shadow.close()

    def step_for_ever(self, connection):
        """In a process that is there to be killed."""
        self.build()
        self.reset_all()
        connection.send(self.envs.worker_pids)
        while True:
            with contextlib.suppress(multiprocessing.TimeoutError):
                self.call(may_time_out=False)
            self.checks.clear()

    # Faults

    def next_fault(self, may_kill):
        if not self.envs.worker_pids:
            return "SIGINT"
        hangs = ["SIGSTOP for good"] * bool(self.options["worker_timeout"])
        return self.rng.choice(NUISANCES + (KILLS + hangs) * may_kill)

    def on_interrupt(self, *_):
        if self.armed:
            self.armed = False
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def during(self, call, interruptible=True):
        self.doing, self.armed = call, interruptible
        try:
            yield
        finally:
            self.doing, self.armed = None, False

    def strike(self, pids, kind, delay):
        time.sleep(delay)
        for pid in pids:
            with contextlib.suppress(psutil.NoSuchProcess):  # an earlier fault's victim
                process = psutil.Process(pid)
                if os.getpid() in (pid, process.ppid()):
                    doing = self.doing
                    process.send_signal(signal.Signals[kind.split()[0]])
                    if pid == pids[-1]:
                        self.count_fault(kind)
                        self.tally["faults by moment", doing or "between calls"] += 1
                    if kind == "SIGSTOP":
                        time.sleep(20 * delay)
                        process.resume()

    def suffer(self, kind):
        """One fault, which strikes at some moment during a run of calls."""
        rng, pids = self.rng, self.envs.worker_pids
        targets = [*pids, os.getpid()] if kind == "SIGINT" else [rng.choice(pids)]
        self.may_die |= kind not in NUISANCES
        striker = threading.Thread(target=self.strike, args=(targets, kind, rng.uniform(0, 0.001)))
        striker.start()
        try:
            for _ in range(MOST_CALLS_BEFORE_A_FAULT):
                if striker.is_alive():
                    self.call()
            striker.join()
            for _ in range(rng.randint(2, 5)):
                self.call()
            self.receive_and_send(None) if self.options["batch_size"] else self.step(None, False)
        except (KeyboardInterrupt, multiprocessing.TimeoutError) as error:
            self.tally["events", f"calls ended by {type(error).__name__}"] += 1
            self.reset_all()
        finally:
            striker.join()
        self.catch_up()
        astray = np.array([shadow.is_astray for shadow in self.shadows])
        if astray.any() and rng.random() < 0.9:
            self.reset_all() if self.options["batch_size"] else self.reset_some(astray)

    # Calls

    def call(self, may_time_out=True):
        draw, name = self.rng.random(), self.subject.attribute
        timeout = 0.001 if may_time_out and self.rng.random() < 0.03 else None
        if name and draw < 0.08:
            with self.during("get_attr"):
                values = self.envs.get_attr(name)
            self.later(self.check_attribute, name, values)
        elif self.options["batch_size"]:
            self.receive_and_send(timeout)
        elif name and draw < 0.12:
            env, value = self.rng.randrange(self.count), self.rng.uniform(5, 15)
            with self.during("set_attr", interruptible=False):
                self.envs.set_attr(name, value, [env])
            self.later(lambda: self.shadows[env].env.set_wrapper_attr(name, value))
        elif self.rolls and draw > 0.8:
            self.roll()
        else:
            self.step(timeout, halves=draw < 0.4)

    def reset_all(self):
        seed = self.rng.getrandbits(31)
        if self.options["batch_size"]:
            self.envs.async_reset(seed=seed)
            self.sent = {env: seed + env for env in range(self.count)}
        else:
            self.later(self.check_reset, range(self.count), seed, self.envs.reset(seed=seed))

    def reset_some(self, mask):
        seed = self.rng.getrandbits(31)
        with self.during("reset", interruptible=False):
            result = self.envs.reset(seed=seed, options={"reset_mask": mask})
        self.later(self.check_reset, mask.nonzero()[0].tolist(), seed, result)

    def seeds(self, info):
        """Under a deadline a second restart could come before they are read."""
        if "restarted" not in info or self.options["worker_timeout"]:
            return None
        return self.envs.get_attr("np_random_seed") if self.subject.follows_its_seed else None

    def asking(self, actions, ids):
        return {env: take(actions, [row]) for row, env in enumerate(ids)}

    def step(self, timeout, halves):
        actions, ids = self.rng.choice(self.batches), range(self.count)
        try:
            with self.during("step"):
                if halves:
                    self.envs.step_async(actions)
                result = self.envs.step_wait(timeout) if halves else self.envs.step(actions)
        except KeyboardInterrupt:
            with contextlib.suppress(gymnasium.error.NoAsyncCallError):
                self.envs.step_wait()  # it struck between the halves
            raise
        self.keep(result[0])
        self.later(self.check_step, ids, self.asking(actions, ids), result, self.seeds(result[4]))
        if self.options["autoreset_mode"] == "Disabled":
            ended = self.envs.ended if self.subject.parallel_env else result[2] | result[3]
            if ended.any():
                self.reset_some(ended)

    def roll(self):
        given = np.stack(self.rng.choices(self.batches, k=self.rng.randint(1, 8)))
        rows, has_policy = iter(given), self.rng.random() < 0.25
        arguments = (lambda obs: next(rows), len(given)) if has_policy else (given,)
        with self.during("rollout"):
            rolled = self.envs.rollout(*arguments)
        self.keep(rolled.observations)
        names = ("observations", "rewards", "terminations", "truncations", "infos")
        results, ids = tuple(getattr(rolled, name) for name in names), range(self.count)
        seeds = self.seeds(rolled.infos)
        for row, actions in enumerate(given):
            self.later(self.check_step, ids, self.asking(actions, ids), take(results, row), seeds)

    def receive_and_send(self, timeout):
        with self.during("send or recv"):
            result = self.envs.recv(timeout)
        ids = result[4]["env_id"].tolist()
        self.keep(result[0])
        self.later(self.check_step, ids, {env: self.sent[env] for env in ids}, result)
        actions = take(self.rng.choice(self.batches), ids)
        self.sent.update(self.asking(actions, ids))
        with self.during("send or recv"):
            self.envs.send(actions, ids)

    # Checks

    def later(self, check, *arguments):
        """The copy lets go of the ring's slot."""
        self.checks.append(functools.partial(check, *copy.deepcopy(arguments)))

    def catch_up(self):
        checks, self.checks = self.checks, []
        for check in checks:
            check()
        self.check_kept()

    def keep(self, obs):
        if self.rng.random() < 0.15:
            self.kept.append((obs, copy.deepcopy(obs)))

    def check_kept(self):
        for held, then in self.kept:
            assert_same(held, then, "a result that was held")

    def check_attribute(self, name, values):
        assert_same(values, tuple(each.env.get_wrapper_attr(name) for each in self.shadows), name)

    def check_reset(self, ids, seed, result):
        for env in ids:
            self.shadows[env].reset(seed + env, *row_of(result, env))
            self.tally["results", "compared bit for bit"] += 1

    def check_step(self, ids, asked, result, seeds=None):
        """What was asked of an env is an action, or the seed of a first-ready reset."""
        restarted = result[4].get("restarted", np.zeros(len(ids), bool))
        assert self.may_die or not restarted.any()
        for row, env in enumerate(ids):
            shadow, own = self.shadows[env], row_of(result, row)
            if isinstance(asked[env], int):
                shadow.reset(asked[env], own[0], own[-1])
            else:
                shadow.step(asked[env], own, restarted[row], seeds and seeds[env])
            how = (
                "checked for a restart's form only" if shadow.is_astray else "compared bit for bit"
            )
            self.tally["results", how] += 1
        self.tally["events", "envs restarted"] += int(restarted.sum())
