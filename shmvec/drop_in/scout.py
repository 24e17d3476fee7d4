"""Looks at many factories' envs in one process, where Gymnasium would start one for each.

That is the same thing only if no factory leaves a trace that a later one could see, such as a
counter. The scout looks for traces, and gives each factory the global generators as it found them.
"""

import contextlib
import itertools
import multiprocessing
import random
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import cloudpickle
import gymnasium

from shmvec import gate
from shmvec.backends import python as python_envs
from shmvec.backends.python import streams
from shmvec.backends.python.setup import Env, Factory, build_env
from shmvec.drop_in.footprints import footprint
from shmvec.options import Options
from shmvec.transport import host
from shmvec.wrapping import layers_of

_LEAST_SHARE = 64  # envs for which one more scout is worth starting

Findings = list[gate.Finding]
Start = Literal["the caller", "entropy", "one another"]
"""Where each factory finds the global generators: as after a fork, as in a new interpreter, or
as the last factory left them."""


class _Placeholder(gymnasium.Env[Any, Any]):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, share: slice) -> None:
        self.share = share


def survey_all(
    factories: Sequence[Factory], options: Options, context: str | None, daemon: bool
) -> Findings | None:
    """Gives nothing if each env needs a process of its own, be it only to raise its error."""
    inherits = multiprocessing.get_context(context).get_start_method() == "fork"
    look = _Look(list(factories), options, inherits)
    count = max(1, min(host.usable_cores(), len(factories) // _LEAST_SHARE))
    bounds = [len(factories) * each // count for each in range(count + 1)]
    shares = [partial(_Placeholder, slice(*pair)) for pair in itertools.pairwise(bounds)]
    try:
        scouts = python_envs.PythonBackend(
            shares, Options(count), count, context=context, daemon=daemon, survey=look
        )
    except MemoryError:
        raise
    except Exception:
        return None
    scouts.close(None)
    return None if None in scouts.surveys else [each for own in scouts.surveys for each in own]


@dataclass
class _Look:
    factories: Sequence[Factory]
    options: Options
    inherits: bool
    """Whether Gymnasium's workers would all start with the same global generators."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (cloudpickle.dumps(vars(self)),)

    def __call__(self, placeholder: Any) -> Findings | None:
        factories = self.factories[placeholder.share]
        before, surveyor, findings = footprint(factories), gate.Surveyor(), []
        start: Start = "the caller" if self.inherits else "one another"
        untouched = None if self.inherits else streams.Streams.of_caller()
        with contextlib.ExitStack() as built:
            for env in build_each(factories, self.options, start):
                built.callback(env.close)
                findings.append(surveyor(env))
                if isinstance(findings[-1], str):
                    return None
                if len(findings) == 1:  # an id hides its class from the first walk
                    classes = [type(layer) for layer in layers_of(env)]
                    classes_before = footprint(classes)
                elif isinstance(findings[-1], gate.Wrapped):
                    break  # the caller has to build them all anyway
            if type(gate.survey(env)) is not type(findings[-1]):  # with a full search for patches
                return None
            if untouched and untouched != streams.Streams.of_caller():
                return None
            after = footprint(factories), footprint(classes)
        return findings if after == (before, classes_before) else None


def _unpickle(pickled: bytes) -> _Look:
    return _Look(**cloudpickle.loads(pickled))


def build_each(factories: Sequence[Factory], options: Options, start: Start) -> Iterator[Env]:
    """Builds the envs. Unless they `start` from "one another", the global generators are left as
    they were."""
    from shmvec.backends.python.forecast import Forecast, TooManyEnvsError

    forecast, rewind = Forecast(options, len(factories)), streams.bookmark()
    for index, factory in enumerate(factories):
        with contextlib.ExitStack() as afterwards:
            if start != "one another":
                afterwards.callback(rewind)
                random.seed(secrets.randbits(64))  # as any new process does
            if start == "entropy":
                streams.Streams.fresh().install()
            env = build_env(factory, index)
        try:
            forecast.check_growth(index + 1)
        except TooManyEnvsError as error:
            raise MemoryError(*error.args) from None
        yield env
        del env  # this frame may outlive the loop, in a traceback that a library keeps
