"""Where each env's wrappers are at home for now: in C's state, or in their Python objects."""

import contextlib
import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

from shmvec._binding import lib
from shmvec.backends.kernel.stack.isolation import Isolation
from shmvec.backends.kernel.stack.memory import StackMemory
from shmvec.backends.kernel.stack.stand_in import Residing
from shmvec.errors import NoKernelError
from shmvec.translate import Exit, Translation
from shmvec.translate.moves import Shared

logger = logging.getLogger(__name__)

_SOON = 8  # steps in C that are needed to pay for the two moves
_LONGEST_REST = 255
_WINDOW = 256  # steps
# What these cost, in steps of a light Python env that has no kernel beneath it
_STEP_IN_PYTHON, _BOTH_MOVES = 2, 4
_BROKEN = (None, (), None, 1)  # guards that do not hold
_WARNED = Exit("rare", "The arithmetic overflows, or has no result.")


class Residence:
    """Only to be used on envs that no worker is stepping."""

    def __init__(
        self,
        translation: Translation,
        memory: StackMemory,
        links: list[Residing],
        isolation: Isolation | None,
    ) -> None:
        self._apart, self._watches = isolation or contextlib.nullcontext, isolation is None
        self._translation, self._moves, self._links = translation, translation.moves, links
        self.left = memory.arrays["left"]
        self.left[:] = lib.SHMVEC_LEAVES
        self._states = [row.data for row in memory.arrays["state"]]
        self.out = set(range(len(links)))
        """The envs whose Python objects are ahead of C."""
        self.clock = 0
        """Counts the steps."""
        self.departures: Counter[Exit | str] = Counter()
        """How often envs have left C, or failed to return to it, by the reason."""
        self.guards: tuple[Any, ...] = self._moves.guards if self._watches else (None,)
        """While they hold and no env is out, a step needs no `prepare`, but only the `clock`."""
        self.is_losing = False
        """Whether Python envs would have been quicker over the last stretch of steps."""
        self._since = self._cost = 0
        self._outdated: set[int] = set()
        self._entered = [-_SOON] * len(links)
        self._rest, self._due = [0] * len(links), [0] * len(links)

    def look(self, env: int) -> None:
        """Brings the objects up to date, to be read."""
        if env not in self.out:
            if self.left[env] != lib.SHMVEC_LEAVES_ABORTED:  # else the state is half written
                with self._apart(env):
                    self._moves.state_out(env, self._states[env])
            self._links[env].pull()

    def flush(self, env: int) -> None:
        """Gives the kernel what Python has done to an env's core in place."""
        if env in self.out:
            self._links[env].push()

    def refresh(self, env: int) -> None:
        """The reverse, after the kernel's env has been replaced."""
        self._links[env].pull()

    def bring_out(self, env: int) -> None:
        """From now on the objects are the env, until `bring_in`."""
        if env in self.out:
            return
        self.look(env)
        why = self.left.item(env)
        if why >= lib.SHMVEC_LEAVES_AT or why == lib.SHMVEC_LEAVES_WARNED:
            exits = self._translation.exits
            self._note(
                exits[why - lib.SHMVEC_LEAVES_AT] if why >= lib.SHMVEC_LEAVES_AT else _WARNED
            )
        self.left[env] = why or lib.SHMVEC_LEAVES
        self.out.add(env)
        self._cost += _BOTH_MOVES
        self._rest_if(env, self.clock - self._entered[env] < _SOON)

    def bring_in(self, env: int) -> None:
        """Raises `NoKernelError` if the objects no longer fit the program."""
        if env in self.out:
            if self._links[env].is_patched:
                raise NoKernelError("A method of an env has been replaced.")
            self._links[env].push()
            if self._links[env].is_python:
                raise NoKernelError("The env was asked for what is beyond its kernel.")
            with self._apart(env):
                self._moves.state_in(env, self._states[env])
            self.out.remove(env)  # first: after Ctrl-C here, C must not run an env that is out
            self.left[env] = 0
            self._entered[env] = self.clock

    def prepare(self, envs: Iterable[int] | None = None) -> None:
        """Before a job for these envs, or for all: brings in those that can and should be in C."""
        self.clock += 1
        if self._watches and not self._moves.unchanged():
            self._outdated = set(range(len(self._links)))
            self._moves.watch()
        self._return(envs)
        if self._watches:
            self.guards = _BROKEN if self._outdated else self._moves.guards

    def count_redone(self, count: int) -> None:
        """After Python has stepped or reset so many envs."""
        self._cost += count * _STEP_IN_PYTHON
        if (steps := self.clock - self._since) >= _WINDOW:
            self.is_losing = self._cost > steps * len(self._links)
            self._since, self._cost = self.clock, 0

    def _return(self, envs: Iterable[int] | None) -> None:
        if not (self.out or self._outdated):
            return
        chosen = self.out | self._outdated if envs is None else set(envs)
        for env in chosen & self._outdated:
            self.bring_out(env)
        self._outdated -= chosen
        for env in sorted(chosen & self.out):
            if self._due[env] <= self.clock:
                self._try(env, envs is None)

    def _try(self, env: int, all_idle: bool) -> None:
        try:
            self.bring_in(env)
        except NoKernelError as misfit:
            self._note(str(misfit))
            self._rest_if(env, True)
            if isinstance(misfit, Shared):  # they must take turns with the object, in Python
                for other in misfit.others if all_idle else ():
                    self.bring_out(other)
                self._outdated |= set() if all_idle else misfit.others

    def _rest_if(self, env: int, is_restless: bool) -> None:
        """An env that keeps leaving stays in Python for ever longer, since the moves cost more."""
        rest = self._rest[env] = min(2 * self._rest[env] + 1, _LONGEST_REST) if is_restless else 0
        self._due[env] = self.clock + rest // 4 * 4

    def _note(self, reason: Exit | str) -> None:
        if reason not in self.departures:
            logger.info("An env's wrappers go on in Python: %s", reason)
        self.departures[reason] += 1
