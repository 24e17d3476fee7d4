"""Random calls, kills and signals, with the results checked against the Python envs.

    python -m tests.long.soak --faults 1000 --seed 0

The seed decides the rounds, but not the moment at which a fault strikes. Runs with different seeds
share no round, so a long soak can be done in parts.
"""

import argparse
import collections
import ctypes
import faulthandler
import gc
import itertools
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import psutil

from shmvec.transport import host
from tests.long.soak.rounds import Round
from tests.long.soak.subjects import SUBJECTS

FAULTS_PER_ROUND = 40
SECONDS_PER_ROUND = 240  # beyond this, it has hung
SECONDS_FOR_ORPHANS = 10
PR_SET_CHILD_SUBREAPER = 36


def holdings():
    """What must be the same after a round as before it."""
    gc.collect()
    own = psutil.Process()
    return {
        "descriptors": own.num_fds(),
        "processes": own.children(recursive=True),
        "threads": threading.active_count(),
        "shared mappings": Path("/proc/self/maps").read_text().count("memfd:shmvec"),
    }


def kill_the_caller(round):
    """This process adopts the workers of the one that it kills, and so sees them end."""
    before = set(psutil.Process().children())
    reader, writer = multiprocessing.Pipe(duplex=False)
    with reader:
        with writer:
            if not (caller := os.fork()):
                try:
                    round.step_for_ever(writer)
                finally:
                    traceback.print_exc()
                    os._exit(1)
        reader.recv()
    time.sleep(round.rng.uniform(0, 0.01))
    os.kill(caller, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(caller, 0)[1]) == -signal.SIGKILL
    round.count_fault("SIGKILL of the caller")
    adopted = set(psutil.Process().children()) - before
    _, orphans = psutil.wait_procs(adopted, SECONDS_FOR_ORPHANS)
    assert not orphans, f"These outlived their caller: {orphans}"


def burn(parent):
    while os.getppid() == parent:
        pass


def total(tally):
    return sum(count for (topic, _), count in tally.items() if topic == "faults")


def soak(given, tally):
    subjects = [each for each in SUBJECTS if not given.only or each.kind in given.only]
    deadline, seen = time.monotonic() + given.seconds, set()
    for number in itertools.count(given.first_round):
        if total(tally) >= given.faults or time.monotonic() > deadline:
            return
        round = Round(f"{given.seed}/{number}", subjects, tally)
        name, begun = f"Round {number}: {round}", time.monotonic()
        signal.alarm(SECONDS_PER_ROUND)
        if given.verbose:
            print(f"{total(tally)} faults. {name}", flush=True)
        try:
            if round.subject not in seen:  # an engine's library stays open
                seen.add(round.subject)
                round.subject.vector(2, "make_vec", num_workers=0).close()
            before = holdings()
            if round.rng.random() < 0.15:
                kill_the_caller(round)
            else:
                round.run(min(FAULTS_PER_ROUND, given.faults - total(tally)))
            signal.signal(signal.SIGINT, signal.default_int_handler)
            del round
            assert (after := holdings()) == before, f"A leak: {before} became {after}."
        except BaseException:
            print(f"{name} failed after {time.monotonic() - begun:.0f} s.")
            raise
        tally["events", "vector envs"] += 1


def main():
    parser = argparse.ArgumentParser(
        "python -m tests.long.soak", description=__doc__.split("\n")[0]
    )
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first-round", type=int, default=1, help="to repeat one that failed")
    parser.add_argument("--seconds", type=float, default=3600, help="begin no round after this")
    parser.add_argument("--only", action="append", choices=sorted({s.kind for s in SUBJECTS}))
    parser.add_argument("--burners", type=int, default=0, help="busy processes to run beside it")
    parser.add_argument("--verbose", action="store_true", help="name each round")
    given = parser.parse_args()

    logging.getLogger("shmvec").setLevel(logging.ERROR)
    sys.setswitchinterval(1e-4)  # so that a fault can strike anywhere
    cores = host.usable_cores()
    host.usable_cores = lambda: max(4, 2 * cores)  # default workers oversubscribe too
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("This process cannot adopt orphans, so it would not see them.")
    for _ in range(given.burners):
        multiprocessing.Process(target=burn, args=(os.getpid(),), daemon=True).start()
    faulthandler.register(signal.SIGALRM, chain=True)  # shows where it hung, and ends it
    gc.freeze()  # the modules, which each round's collections would walk again

    tally = collections.Counter()
    try:
        soak(given, tally)
    finally:
        signal.alarm(0)
        for (topic, name), count in sorted(tally.items()):
            print(f"{count:>10,}  {topic}: {name}")
    print(f"{total(tally)} faults, and no wrong result, hang, orphan or leak.")


if __name__ == "__main__":
    main()
