"""`shmvec list`."""

import argparse

import shmvec

HELP = "List the env ids that have a kernel."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> int:
    print(*shmvec.list_kernels(), sep="\n")
    return 0
