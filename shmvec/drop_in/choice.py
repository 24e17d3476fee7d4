"""Finds the backend for `AsyncVectorEnv`, with as few processes and factory calls as can be."""

import contextlib
import functools
import importlib
import logging
import multiprocessing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gymnasium.vector.utils import batch_space

from shmvec import gate
from shmvec.backends import python as python_envs
from shmvec.backends.python import spaces
from shmvec.backends.python.setup import Env, Factory, build_env
from shmvec.drop_in import scout
from shmvec.drop_in.footprints import footprint
from shmvec.errors import NoKernelError, add_note
from shmvec.options import Options
from shmvec.transport import host

_CROWD = 8  # envs per core
_TRACES = (
    "The factories change something that they share, such as a counter, so each env is built in "
    "a process of its own. There its wrappers cannot be translated."
)


@functools.cache
def _advise_packing() -> None:
    logging.getLogger("shmvec").warning(
        "Each Python env has a process, and they far outnumber the cores. Unless they wait on I/O, "
        "num_workers=%d packs them and is faster.",
        host.usable_cores(),
    )


@dataclass
class Chooser:
    factories: Sequence[Factory]
    options: Options
    shared_memory: bool
    context: str | None
    daemon: bool
    observation_mode: Any
    max_concurrency: int | None
    as_gymnasium: bool
    """If not, no env is built first, and a worker's global generators are its own."""
    first: Env | None = None
    """The env that is built in the caller and closed, as in Gymnasium."""

    def choose(self) -> gate.Choice:
        asked = self.options.backend
        builds_first = self.as_gymnasium and self.options.num_workers is None
        try:
            if asked != "python":
                return self._kernel_if_any(builds_first)
            if builds_first:
                self._build_first()
            reason = 'backend="python" was asked for.'
        except NoKernelError as refusal:
            if asked == "kernel":
                raise
            reason = str(refusal)
        return self._in_python(self._workers(None), reason)

    def _kernel_if_any(self, builds_first: bool) -> gate.Choice:
        """Where workers have had to build the envs, they run them if no kernel can."""
        has_scouted = False
        if builds_first:
            before = footprint(self.factories)
            found = self._build_first()
            if isinstance(found, str):
                raise NoKernelError(found)
            has_scouted = isinstance(found, gate.Wrapped) or before == footprint(self.factories)
            if has_scouted and (choice := self._scouted()):
                return choice
        if self.options.num_workers != 0 and self.first is None:
            importlib.import_module("shmvec.translate")  # once, for forked workers to inherit
        python = self._workers(functools.partial(gate.survey, verdicts={}))
        with contextlib.ExitStack() as on_leaving:
            on_leaving.callback(python.close, None)
            try:
                return gate.admit_envs(python.surveys, self.options, python)
            except NoKernelError as refusal:
                is_wrapped = isinstance(refusal, gate.NeedsTranslationError)
                reason = _TRACES if is_wrapped else str(refusal)
                if is_wrapped and (here := python.local_envs):
                    try:
                        choice = gate.admit_objects([*here.values()], self.options, python, None)
                    except NoKernelError as untranslated:
                        is_wrapped, reason = False, str(untranslated)
                    else:
                        here.clear()  # or they would be closed
                        return choice
                if has_scouted or not is_wrapped:
                    if self.options.backend == "kernel":
                        raise NoKernelError(reason) from None
                    on_leaving.pop_all()
                    return self._in_python(python, reason)
        if choice := self._scouted():
            return choice
        raise NoKernelError(_TRACES)

    def _in_python(self, python: "python_envs.PythonBackend", reason: str) -> gate.Choice:
        choice, count = gate.Choice(python.opened(), reason), self.options.num_envs
        if self.options.num_workers is None and count > _CROWD * host.usable_cores():
            _advise_packing()
        return choice

    def _scouted(self) -> gate.Choice | None:
        """Gives nothing if the envs must be looked at in a process each."""
        findings = scout.survey_all(self.factories, self.options, self.context, self.daemon)
        if findings is None:
            return None
        try:
            if self.first is not None:
                return gate.admit_envs(findings, self.options, self._look([self.first]))
        except gate.NeedsTranslationError:
            pass
        except NoKernelError:
            return None  # with a process each, envs that share an object have a copy each
        return self._translated()

    def _translated(self) -> gate.Choice:
        forks = multiprocessing.get_context(self.context).get_start_method() == "fork"
        start: scout.Start = "the caller" if forks and self.as_gymnasium else "entropy"
        before = footprint(self.factories)
        with contextlib.ExitStack() as on_refusal:
            envs = []
            for env in scout.build_each(self.factories, self.options, start):
                envs.append(env)
                on_refusal.callback(env.close)
            if footprint(self.factories) != before and self.first is not None:
                raise NoKernelError(_TRACES)
            choice = gate.admit_objects(envs, self.options, self._look(envs), self.factories)
            on_refusal.pop_all()
        return choice

    def _build_first(self) -> gate.Finding:
        """Gymnasium builds the same envs in the caller, and forked workers inherit what that does:
        the imports, and the state of any counter or generator that the factories use."""
        with contextlib.closing(self._build(0)) as self.first:
            for index in range(len(self.factories)) if self.observation_mode == "different" else ():
                self._build(index).close()
            return "" if self.options.backend == "python" else gate.survey(self.first)

    def _build(self, index: int) -> Env:
        try:
            return build_env(self.factories[index], index)
        except Exception as error:
            add_note(error, f"Raised by env {index}, while it was built.")
            raise

    def _look(self, envs: list[Env]) -> spaces.Look:
        """That of a vector env of these envs, or of so many like this one."""
        each = envs * (self.options.num_envs // len(envs))
        return spaces.look_of(each, self.observation_mode, self.first)

    def _workers(self, survey: Any) -> "python_envs.PythonBackend":
        options = self.options
        python = python_envs.PythonBackend(
            list(self.factories),
            options,
            options.num_envs if options.num_workers is None else options.num_workers,
            context=self.context,
            daemon=self.daemon,
            observation_mode=self.observation_mode,
            max_concurrency=self.max_concurrency,
            survey=survey,
        )
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(python.close, None)
            if self.first is not None:  # with the caller's seed, if the factory set one
                python.single_action_space = self.first.action_space
                python.action_space = batch_space(self.first.action_space, options.num_envs)
            if self.shared_memory:
                spaces.refuse_custom(python.single_observation_space)
            on_failure.pop_all()
        return python
