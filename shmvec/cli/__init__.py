"""The `shmvec` command. Each subcommand is a module with `HELP`, `add_arguments` and `run`."""

import argparse
import importlib
import sys
from collections.abc import Sequence

import gymnasium

from shmvec.cli.watchdog import HungError
from shmvec.errors import CompileError, WorkerDiedError

_COMMANDS = ("list", "explain", "bench", "new", "check")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="shmvec", description="Fast, exact vector envs.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.HELP, description=module.HELP)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    parsed = parser.parse_args(arguments)
    try:
        status: int = parsed.run(parsed)
    except KeyboardInterrupt:
        return 130
    except (
        gymnasium.error.Error,
        CompileError,
        HungError,
        WorkerDiedError,
        ImportError,
        MemoryError,
        OSError,
        TypeError,
        ValueError,
    ) as error:
        print(f"shmvec: {error}", file=sys.stderr)
        return 2
    return status
