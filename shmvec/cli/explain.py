"""`shmvec explain`."""

import argparse
import functools
import runpy
import sys
import types
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import shmvec
from shmvec.cli import values
from shmvec.cli.benchmark import work
from shmvec.front import access
from shmvec.translate import Exit
from shmvec.wrapping import layers_of

HELP = "Say what of an env runs in C and what in Python, and what to change."

_ENVS = 2  # enough to show what envs share


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        help="an env id, or a function that makes an env: `module:factory` or `file.py:factory`",
    )
    parser.add_argument("--c", action="store_true", help="print only the generated C")
    parser.add_argument(
        "--steps",
        type=values.count,
        default=500,
        help="how many random steps show which paths leave C (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    """The status is 1 if the envs stay in Python altogether."""
    factories = [functools.partial(_env_from, _factory_of(arguments.target))] * _ENVS
    with shmvec.AsyncVectorEnv(factories, shared_memory=False, context="fork") as envs:
        stack = access.translated(envs)
        if arguments.c and stack:
            print(stack.translation.source)
        elif arguments.c:
            print(f"Nothing is translated. {envs.backend_reason}", file=sys.stderr)
            return 1
        else:
            print(f"Runs in {'C' if envs.backend == 'kernel' else 'Python'}. {envs.backend_reason}")
            if stack:
                print(*_details(envs, stack, arguments.steps), sep="\n")
        return int(envs.backend != "kernel")


def _env_from(factory: Callable[[], Any]) -> Any:
    """CleanRL's `make_env` gives a function that gives the env."""
    made = factory()
    return made() if isinstance(made, types.FunctionType | functools.partial) else made


def _factory_of(target: str) -> Callable[[], Any]:
    file, _, name = target.rpartition(":")
    if not file.endswith(".py"):
        sys.path.insert(0, "")
        return work.find_factory(target) or functools.partial(shmvec.make, target)
    sys.path.insert(0, str(Path(file).resolve().parent))
    factory: Callable[[], Any] | None = runpy.run_path(file).get(name)
    if not callable(factory):
        raise ValueError(f"{file} has no function {name!r} that makes an env.")
    return factory


def _details(envs: Any, stack: Any, steps: int) -> Iterator[str]:
    layers = [type(layer).__name__ for layer in layers_of(stack.envs[0])]
    yield f"\nFrom the outside in: {', '.join(layers)}"
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(steps):
        envs.step(envs.action_space.sample())
    taken: Counter[Exit | str] = stack.residence.departures
    paths = dict.fromkeys([*taken, *(each for each in stack.translation.exits if each.is_gap)])
    total = f"{steps * _ENVS:,} random steps"
    if not paths:
        yield f"\nNo path needs Python, and none of {total} left C."
        return
    yield f"\nOn these paths Python redoes the call. The counts are of {total}."
    for path in paths:
        yield f"{taken[path]:>7,}  {path}"
