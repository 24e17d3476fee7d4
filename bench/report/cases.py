"""What the report times. In each case, the first contender is the one that shmvec is judged by."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from bench.report import envs
from shmvec.cli.benchmark import contenders as field
from shmvec.cli.benchmark.contenders import SHMVEC, Contender, ours
from shmvec.cli.benchmark.figures import TIMES
from shmvec.cli.benchmark.race import Schedule
from shmvec.cli.benchmark.work import Work
from shmvec.transport import host

CORES = host.usable_cores()
THOROUGH = Schedule(rounds=7, seconds=0.08, warm_up_seconds=2.5)
BRISK = Schedule(rounds=3, seconds=0.06, warm_up_seconds=1.0)

CARTPOLE, LAKE = "CartPole-v1", "FrozenLake-v1"
LANDER, WALKER, CAR = "LunarLander-v3", "BipedalWalker-v3", "CarRacing-v3"
# Enough for the first landers to crash, the first walkers to fall, and the car's camera to zoom in.
_WARM_UP = {LANDER: 160, WALKER: 128, CAR: 56}

PACKED, PROCESS_EACH, TWO_PROGRAMS = "packed", "a process each", "default, two programs at once"


@dataclass(frozen=True)
class Case:
    title: str
    work: Work
    contenders: list[Contender]
    schedule: Schedule = THOROUGH

    @property
    def label(self) -> str:
        return label(self.title, self.work.num_envs)


def label(title: str, num_envs: int) -> str:
    env, comma, how = title.partition(", ")
    return f"{env} {TIMES} {num_envs:,}{comma}{how}"


def _work(env: str, count: int) -> Work:
    return Work(env, count, _WARM_UP.get(env, 32))


def _kernel(count: int) -> list[Contender]:
    """By default, and with all the stepping in workers."""
    return [ours(), *(ours(num_workers=n) for n in sorted({1, min(CORES, count)}))]


def _python_peers(count: int) -> list[Contender]:
    return [
        *field.gymnasium_async(),
        *field.gymnasium_sync(),
        *field.pufferlib(count),
        *field.sb3(),
    ]


def _peers(env: str, count: int) -> list[Contender]:
    """Python envs take part only up to the counts at which they fit the time for the report."""
    peers = [*field.envpool(count), *field.gymnasium_numpy()]
    if count <= {CAR: 8, WALKER: 64}.get(env, 512):
        peers += field.gymnasium_sync()
    if count <= {CAR: 8}.get(env, 64):
        peers += field.gymnasium_async()
    return peers


def _drop_in(setting: str, **options: object) -> Contender:
    return Contender(SHMVEC, setting, "shmvec", partial(envs.drop_in, **options))


def kernels() -> Iterator[Case]:
    for env, count in ((CARTPOLE, 8), (LANDER, 16)):
        peers = [*field.envpool(count), *field.gymnasium_numpy(), *_python_peers(count)]
        yield Case(env, _work(env, count), [*_kernel(count), *peers])
    yield Case(CARTPOLE, _work(CARTPOLE, 1_000_000), [ours(), *field.gymnasium_numpy()])
    for env in (CARTPOLE, "Pendulum-v1", "Acrobot-v1", LAKE):
        sync = [] if env == CARTPOLE else field.gymnasium_sync()
        yield Case(env, _work(env, 4096), [*_kernel(4096), *_peers(env, 4096), *sync])
    for env, count in ((LANDER, 256), (WALKER, 64), (CAR, 8), (LANDER, 1), (WALKER, 1)):
        yield Case(env, _work(env, count), [*_kernel(count), *_peers(env, count)])
    yield Case(
        f"{LANDER}, landing heuristic",
        Work(LANDER, 256, warm_up=400, policy=envs.landing),
        [*_kernel(256), *field.envpool(256)],
        replace(THOROUGH, seconds=0.12, warm_up_seconds=6.0),
    )
    yield Case(
        "CartPole-v1 with statistics, import changed",
        _work(f"{envs.__name__}:cartpole_with_statistics", 64),
        [*_kernel(64), *_python_peers(64)],
    )
    yield Case(
        "The tutorial's thermostat",
        _work("thermostat:PyThermostat-v0", 64),
        [
            Contender(SHMVEC, "default", "shmvec", envs.thermostat_kernel),
            *field.gymnasium_async(),
            *field.gymnasium_sync(),
        ],
    )


def python() -> Iterator[Case]:
    each = _drop_in(PROCESS_EACH, backend="python")
    packed = _drop_in(PACKED, backend="python", num_workers=CORES)
    two = _drop_in("num_workers=2", backend="python", num_workers=2)
    for count in (1, 8):
        yield Case(
            "Python CartPole", _work(CARTPOLE, count), [packed, each, *_python_peers(count)], BRISK
        )
    yield Case("Python CartPole", _work(CARTPOLE, 64), [packed, each, two, *_python_peers(64)])
    yield Case(
        "HalfCheetah-v5",
        _work("HalfCheetah-v5", 16),
        [packed, each, *_python_peers(16), *field.envpool(16)],
    )
    yield Case(
        "ALE/Pong-v5",
        _work(f"{envs.__name__}:pong", 8),
        [packed, each, *_python_peers(8), *field.envpool(8, "Pong-v5")],
    )
    yield Case(
        "Sleeping 10 ms a step",
        Work(f"{envs.__name__}:sleeper", 16, warm_up=4),
        [each, *field.gymnasium_async(), *field.sb3()],
        replace(THOROUGH, seconds=0.15),
    )


def rendering() -> Iterator[Case]:
    for env in (CARTPOLE, LANDER):
        yield Case(
            f"Rendering {env}",
            replace(_work(env, 64), render=True),
            [*_kernel(64), *field.envpool(64), *field.gymnasium_sync()],
            replace(THOROUGH, rounds=3),
        )
    for env, count in ((CARTPOLE, 4096), (LANDER, 256)):
        yield Case(f"Stepping {env}", _work(env, count), [ours(), ours(render_mode="rgb_array")])


def scaling() -> Iterator[Case]:
    counts = (1, 8, 64, 512, 4096, 65_536)
    for env, most in ((CARTPOLE, 65_536), (LAKE, 65_536), (LANDER, 4096), (WALKER, 512), (CAR, 64)):
        for count in counts[: counts.index(most) + 1]:
            yield Case(env, _work(env, count), [*_kernel(count), *_peers(env, count)], BRISK)
    yield Case(LANDER, Work(LANDER, 65_536, 100), [ours()], replace(BRISK, warm_up_seconds=15))


def workers() -> Iterator[Case]:
    sweep = [ours(num_workers=n) for n in (0, *field.worker_counts(256, 4 * CORES))]
    doubled = replace(ours(), setting=TWO_PROGRAMS, programs=2)
    for env, count in ((CARTPOLE, 4096), (LANDER, 256)):
        yield Case(env, _work(env, count), [ours(), *sweep, doubled])


def latency() -> Iterator[Case]:
    for count in (8, 4096):
        contenders = [*_kernel(count), *_peers(CARTPOLE, count)]
        for title, pause, seconds in (("busy", 0.0, 0.1), ("after a 1 ms pause", 0.001, 0.32)):
            work = replace(_work(CARTPOLE, count), pause=pause)
            yield Case(f"{CARTPOLE}, {title}", work, contenders, Schedule(5, seconds, 1.0))


def floors() -> Iterator[Case]:
    yield Case(
        "One step",
        _work(CARTPOLE, 1),
        [
            Contender(SHMVEC, "one CartPole, default", "shmvec", ours().make),
            Contender(SHMVEC, "one CartPole, num_workers=1", "shmvec", ours(num_workers=1).make),
            Contender(
                "Floor", "an empty Python method, in the timing loop", "shmvec", envs.EmptyStep
            ),
            Contender("Floor", "a bare Python step around one C call", "shmvec", envs.BareStep),
        ],
    )


def footprints() -> Iterator[Case]:
    """For start-up time and memory."""
    yield Case(
        "Python CartPole",
        _work(CARTPOLE, 64),
        [
            _drop_in(PACKED, backend="python", num_workers=CORES),
            _drop_in(PROCESS_EACH, backend="python"),
            *_python_peers(64),
        ],
    )
    yield Case(
        CARTPOLE, _work(CARTPOLE, 64), [ours(), _drop_in("import changed"), *field.envpool(64)[-1:]]
    )
    for env, count in ((CARTPOLE, 4096), (LANDER, 256), (CAR, 8)):
        peers = [*field.envpool(count)[-1:], *field.gymnasium_numpy()]
        yield Case(env, Work(env, count, warm_up=8), [ours(), *peers])


MEMORY_PER_ENV = {CARTPOLE: (4096, 1_000_000), LANDER: (256, 2048), WALKER: (64, 512), CAR: (8, 40)}
"""The growth between two counts leaves out what the interpreter and the libraries take."""
