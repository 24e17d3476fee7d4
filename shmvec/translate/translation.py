"""The way in: from the envs that factories have built to a program, and its compiled library."""

import contextlib
import ctypes
import dataclasses
import functools
import gc
import logging
import sys
import types
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from shmvec._binding import ffi
from shmvec.errors import CompileError, NoKernelError
from shmvec.kernels.abi.library import instruction_set
from shmvec.kernels.blueprint import Blueprint, keeper_of
from shmvec.kernels.user import compiler
from shmvec.translate import core, own_envs, sources, trial
from shmvec.translate.edges import require_fixed_size
from shmvec.translate.errors import Exit, Refusal
from shmvec.translate.moves import Moves
from shmvec.translate.program import Program, write_program
from shmvec.wrapping import layers_of

_FLAGS = (
    *("-shared", "-Wl,-z,defs", "-Wl,-z,now", "-fwrapv", "-fno-strict-aliasing", "-w"),
    "-frounding-math",  # without it, GCC 12 makes -0.0 of `0.0 - (double)0` and `0.0 - fabs(0.0)`
)
_WAYS_DOWN = frozenset({"unwrapped", "get_wrapper_attr", "set_wrapper_attr"})
_DEEPEST_PYTHON = 6000
_SHORTEST_EPISODE = 12  # steps in C that pay for a reset in Python


class Translation:
    """The envs are untouched until a backend takes them over."""

    def __init__(self, envs: list[Any], cores: list[Any], program: Program) -> None:
        self.envs, self.cores, self.program = envs, cores, program
        self.source = program.source
        """The C."""
        self.exits = program.exits
        """Where C hands a call to Python. Those that are gaps are worth showing to the user."""
        self.moves = Moves(program, envs, cores)
        self.unchanged = self.moves.unchanged
        """Whether all that the caller's code can reach, and that C relies on, is as it was."""

    @functools.cached_property
    def library(self) -> Any:
        """The compiled `shmvec_program *`. Raises `Refusal` if there is no way to compile."""
        files = compiler.Sources({"wrappers.c": self.source.encode()}, ("wrappers.c",), (), ())
        # Given FMA, GCC 12's loop vectorizer fuses a rotation in spite of -ffp-contract=off.
        wide = () if instruction_set() == "baseline" else ("-mavx2", "-mbmi2")
        try:
            loaded = ctypes.CDLL(str(compiler.build(files, (*_FLAGS, *wide))))
        except (CompileError, OSError) as error:
            reason = f"The translated code cannot be compiled. {error}"
            _warn_once(reason)
            raise Refusal(Exit("compiler", reason)) from error
        address = ctypes.addressof(ctypes.c_char.in_dll(loaded, "shmvec_translated"))
        return ffi.cast("const shmvec_program *", address)


@functools.cache
def _warn_once(reason: str) -> None:
    """Unlike other refusals, this one is for the user to cure, and with no change to the env."""
    logging.getLogger("shmvec").warning("The envs run in Python. %s", reason)


def translate(envs: Sequence[Any], blueprint: Blueprint, has_masks: bool = False) -> Translation:
    """Translates the wrappers of these envs, whose bare cores the blueprint stands for.

    An env whose wrappers differ from those of most will run them in Python. Nothing is compiled
    yet. Raises `Refusal` if C would not help, or could not be exact. Resets by a `reset_mask` run
    in Python unless the caller `has_masks`, as one without autoreset does.
    """
    stacks = [layers_of(env) for env in envs]
    kinds = [tuple(map(type, layers)) for layers in stacks]
    usual = max(Counter(kinds).items(), key=lambda each: (each[1], -len(each[0])))[0]
    alike = [layers for layers, own in zip(stacks, kinds, strict=True) if own == usual]
    if len({id(layer) for layers in stacks for layer in layers}) < sum(map(len, stacks)):
        raise Refusal(Exit("shared", "Two of the envs are, or wrap, the same object."))
    for own in dict.fromkeys(kinds):
        _require_served(stacks[kinds.index(own)], blueprint)
    resets = ["none", "empty"] if has_masks else ["none"]
    try:
        with _room_to_work():
            if own_envs.is_whole(blueprint):
                program = _whole_program(own_envs.specimens(alike), blueprint, resets)
            else:
                outermost, cores = [each[0] for each in alike], [each[-1] for each in alike]
                program = write_program(outermost, cores, blueprint, resets)
    except NoKernelError:
        raise
    except Exception as error:  # what cannot be understood must stay in Python
        raise Refusal(f"The code could not be translated ({error!r}).") from error
    return Translation(list(envs), [layers[-1] for layers in stacks], program)


@contextlib.contextmanager
def _room_to_work() -> Iterator[None]:
    """The translator recurses deeply, and makes so many objects that collecting them is slow."""
    with contextlib.ExitStack() as stack:
        stack.callback(sys.setrecursionlimit, limit := sys.getrecursionlimit())
        sys.setrecursionlimit(max(limit, _DEEPEST_PYTHON))
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        yield


def _whole_program(stacks: list[list[Any]], blueprint: Blueprint, resets: list[str]) -> Program:
    """For envs as they are once they have run, which is the only way that C ever gets them."""
    envs, cores = [each[0] for each in stacks], [each[-1] for each in stacks]
    own_envs.require_possible(cores[0])
    require_fixed_size(envs[0].observation_space, envs[0].action_space)
    found = trial.findings(envs)
    with found.applied():
        program = write_program(envs, cores, blueprint, resets, found.fresh)
        moves = Moves(program, envs, cores)
        for env in range(len(envs)):
            moves.state_in(env, memoryview(bytearray(program.survey.state.size)))
    if not program.resets_in_c and found.steps < _SHORTEST_EPISODE * (found.ends - 1):
        cause = next((each for each in program.exits if each.is_gap), program.exits[0])
        reason = f"The episodes are short, and `reset` needs Python. {cause.reason}"
        raise Refusal(dataclasses.replace(cause, reason=reason))
    return program


def _users_code(layers: list[Any]) -> Iterator[types.CodeType]:
    for layer in layers[:-1]:
        functions = [each for base in type(layer).__mro__ for each in sources.methods_of(base)]
        functions += [each for each in vars(layer).values() if isinstance(each, types.FunctionType)]
        for function in functions:
            if function.__name__ != "__init__" and not sources.is_library(function.__module__):
                yield from sources.nested_code(function.__code__)


def _require_served(layers: list[Any], blueprint: Blueprint) -> None:
    """Code that stays in Python must not miss a part of the core either."""
    for code in _users_code(layers):
        if _WAYS_DOWN.isdisjoint(code.co_names):
            continue
        for name in (*code.co_names, *(each for each in code.co_consts if isinstance(each, str))):
            is_wrappers = any(
                hasattr(type(each), name) or name in vars(each) for each in layers[:-1]
            )
            if not is_wrappers and keeper_of(blueprint, type(layers[-1]), name) == "nobody":
                reason = core.lacking(blueprint, name).reason
                raise Refusal(Exit("core", reason, code.co_filename, code.co_firstlineno))
