"""Serves `call`, `get_attr` and `set_attr` from the arena, under Gymnasium's names."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.error import DependencyNotInstalled

from shmvec import internals
from shmvec.backends.kernel.generators import Generators
from shmvec.backends.kernel.memory import Memory
from shmvec.batching.columns import Column, rows_of
from shmvec.errors import KernelAttributeError, NoKernelError, add_note
from shmvec.kernels import sources
from shmvec.kernels.abi.library import did_you_mean
from shmvec.kernels.abi.records import KINDS, Field
from shmvec.kernels.blueprint import Blueprint
from shmvec.kernels.twin import Fields
from shmvec.options import whole_number
from shmvec.transport.arena import Array

Commit = Callable[[], None]
_LONGEST_LIMIT = 2**32 - 1
_ADVICE = 'Pass backend="python" to keep Python envs.'


class _LazyFields(dict[str, Any]):
    """`Fields` that decodes only what is asked for."""

    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read = read

    def __missing__(self, name: str) -> Any:
        return self._read(name)


class Attributes:
    """Only to be used while no worker is stepping."""

    def __init__(
        self,
        blueprint: Blueprint,
        memory: Memory,
        generators: Generators,
        has_reset: Array,
        constants: dict[str, Any],
    ) -> None:
        self._blueprint, self._memory, self._generators = blueprint, memory, generators
        self._twin = blueprint.twin
        self._params = blueprint.kernel.params.by_name
        self._fields = {**self._params, **blueprint.kernel.state.by_name}
        self._own: dict[str, dict[int, Any]] = {}  # the user's, by name and env
        self._python_twins: dict[tuple[int, str], Any] = {}

        arrays = memory.arrays
        wrappers: dict[str, Callable[[int], Any]] = {
            internals.HAS_RESET: lambda env: bool(has_reset[env]),
            internals.MAX_EPISODE_STEPS: lambda env: int(arrays["time_limit"][env]) or None,
            internals.ELAPSED_STEPS: lambda env: (
                int(arrays["elapsed"][env]) if has_reset[env] else None
            ),
            **(memory.recorder.attributes(arrays) if memory.recorder else {}),
        }
        self.of_wrappers = wrappers.keys()
        """The names of what the stock wrappers hold."""
        self._runtime: dict[str, Callable[[int], Any]] = {
            "np_random": generators.get,
            internals.GENERATOR: generators.get,
            "np_random_seed": generators.seed_of,
            internals.SEED: generators.seed_of,
            "has_reset": lambda env: bool(has_reset[env]),
            **wrappers,
            "spec": lambda env: copy.deepcopy(blueprint.plan(env).spec),
            **{name: _copier(blueprint, name, value) for name, value in constants.items()},
        }

    def call(
        self, envs: Sequence[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, ...]:
        if name == "get_wrapper_attr":
            return tuple(map(self._reader(*args, **kwargs), envs))
        if name == "has_wrapper_attr":
            return tuple(self._has(env, *args, **kwargs) for env in envs)
        if name == "set_wrapper_attr" and len(args) == 2 and not kwargs:
            self.set(envs, args[0], [args[1]] * len(envs))
            return (True,) * len(envs)
        if (field := self._plain_field(name)) and not field.shape and not field.is_text:
            stored = self._column(name)[rows_of(envs)].tolist()
            return tuple([KINDS[kind](x) for x, kind in stored] if field.is_number else stored)
        values = map(self._reader(name), envs)
        return tuple([value(*args, **kwargs) if callable(value) else value for value in values])

    def read(self, env: int, name: str) -> Any:
        return self._reader(name)(env)

    def column(self, envs: Sequence[int], name: str) -> Array | None:
        field = self._plain_field(name)
        if not field or field.is_text:
            return None
        found = self._column(name)[rows_of(envs)]
        return np.array(found["value"] if field.is_number else found)

    def of_core(self, env: int) -> list[str]:
        """The names of all that may differ from a Python env that has just been built."""
        names = [*filter(self._plain_field, self._fields), *self._twin.attributes]
        names += [name for name, values in self._own.items() if env in values]
        return names

    def set(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None:
        """Checks every value before it stores any."""
        field = self._plain_field(name)
        alike = len(envs) == self._memory.pool.envs.count and all(v is values[0] for v in values)
        if alike and field and name in self._params and isinstance(envs, range):
            stored, memory = self._encode(field, values[0]), self._memory
            rows = memory.arrays["shared_params"] if memory.params_are_shared else memory.params()
            field.column(rows)[:] = stored
            return
        if field and (stored := self._encode_all(field, values)) is not None:
            self._prepare_store(rows_of(envs), {name: stored})()
            return
        commits = []
        for env, value in zip(envs, values, strict=True):
            try:
                commits.append(self._prepare(env, name, value))
            except (TypeError, ValueError) as error:
                add_note(error, f"That value was for env {env}. No env was changed.")
                raise
        for commit in commits:
            commit()

    def write_fields(self, envs: Any, fields: Fields) -> None:
        """Stores field values, hidden ones too, in an env or a slice of envs."""
        self._prepare_fields(envs, fields)()

    def fields(self, env: int) -> Fields:
        return _LazyFields(lambda name: self._fields[name].decode(self._column(name)[env]))

    def _column(self, name: str) -> Array:
        raw = self._memory.params() if name in self._params else self._memory.arrays["state"]
        return self._fields[name].column(raw)

    def _plain_field(self, name: str) -> Field | None:
        field = self._fields.get(name)
        return None if not field or field.hidden or name in self._twin.attributes else field

    def _is_twins(self, name: str) -> bool:
        first, wrappers = name.partition(".")[0], self._blueprint.plan(0).wrappers
        classes = (self._twin.entry_point, *(f"{w.__module__}:{w.__name__}" for w in wrappers))
        return self._blueprint.has_twin and any(first in sources.own_names(c) for c in classes)

    def _has(self, env: int, name: str) -> bool:
        known = (self._runtime, self._twin.attributes, self._twin.static)
        return (
            any(name in names for names in known)
            or bool(self._plain_field(name))
            or env in self._own.get(name, ())
            or self._is_twins(name)
        )

    def _reader(self, name: str) -> Callable[[int], Any]:
        if attribute := self._twin.attributes.get(name):
            return lambda env: attribute.read(self.fields(env))
        if field := self._plain_field(name):
            column = self._column(name)
            return lambda env: field.decode(column[env])
        if name in self._runtime:
            return self._runtime[name]
        if name in self._twin.static:
            return lambda env: _detached(getattr(self._python_twin(env, name), name))
        if name in self._own:
            return lambda env: self._own_value(env, name)
        visible = [*self._twin.attributes, *filter(self._plain_field, self._fields), *self._own]
        if self._is_twins(name):
            text = f"The {self._blueprint.name} kernel has no {name!r}. {_ADVICE}"
            raise KernelAttributeError(text)
        raise AttributeError(
            f"{self._blueprint.name} has no attribute {name!r}.{did_you_mean(name, visible)} "
            f"It runs as a kernel. {_ADVICE if self._blueprint.has_twin else ''}".strip()
        )

    def _own_value(self, env: int, name: str) -> Any:
        if env not in self._own[name]:
            raise AttributeError(f"Env {env} has no attribute {name!r}.")
        return _detached(self._own[name][env])

    def _python_twin(self, env: int, wanted: str) -> Any:
        plan = self._blueprint.plan(env)
        recalled = self._twin.recall(self.fields(env))
        key = id(plan), repr(recalled)
        if key not in self._python_twins:
            try:
                make = load_env_creator(self._twin.entry_point)
                self._python_twins[key] = make(**{**plan.kwargs, **recalled})
            except DependencyNotInstalled as error:
                raise AttributeError(
                    f"{wanted!r} comes from Gymnasium's own env. {error}"
                ) from error
        return self._python_twins[key]

    def _encode(self, field: Field, value: Any) -> Any:
        if field.read_only:
            raise self._read_only(field.name)
        self._blueprint.check_exact(field.name, value)
        return field.encode(value)

    def _encode_all(self, field: Field, values: Sequence[Any]) -> Array | None:
        """`None` leaves it to each env in turn, where a fault can be named."""
        if isinstance(values, Column):
            array = values.array
        elif all(type(value) is float for value in values):
            array = np.array(values)
        else:
            return None
        stored = None if field.read_only or not array.size else field.encode_column(array)
        if stored is not None and array.ndim == 1 and array.dtype.kind != "f":
            for value in {array.min().item(), array.max().item(), int(array.all())}:
                self._blueprint.check_exact(field.name, value)
        return stored

    def _read_only(self, name: str) -> AttributeError:
        advice = f" {_ADVICE}" if self._blueprint.has_twin else ""
        text = f"The {self._blueprint.name} kernel cannot change {name!r}.{advice}"
        return KernelAttributeError(text)

    def _prepare(self, env: int, name: str, value: Any) -> Commit:
        arrays = self._memory.arrays
        if (attribute := self._twin.attributes.get(name)) and attribute.write:
            return self._prepare_fields(env, attribute.write(value))
        if field := self._plain_field(name):
            return self._prepare_store(env, {name: self._encode(field, value)})
        if name in ("np_random", internals.GENERATOR):
            encoded = self._generators.encode(value)
            return lambda: self._generators.put(env, encoded)
        if name in (internals.MAX_EPISODE_STEPS, internals.ELAPSED_STEPS):
            array, least = (
                ("time_limit", 1) if name == internals.MAX_EPISODE_STEPS else ("elapsed", 0)
            )
            if not arrays["time_limit"][env]:
                raise NoKernelError(f"Env {env} has no time limit, so it has no {name!r}.")
            number = min(whole_number(name, value, least), _LONGEST_LIMIT - 1 + least)
            return lambda: arrays[array].__setitem__(env, number)
        reserved = (self._runtime, self._twin.static, sources.wrapper_names())
        if attribute or any(name in names for names in reserved) or self._is_twins(name):
            raise self._read_only(name)
        kept = _detached(value)
        return lambda: self._own.setdefault(name, {}).__setitem__(env, kept)

    def _prepare_fields(self, envs: Any, fields: Fields) -> Commit:
        stored = {name: self._fields[name].encode(value) for name, value in fields.items()}
        return self._prepare_store(envs, stored)

    def _prepare_store(self, envs: Any, stored: dict[str, Any]) -> Commit:
        if not self._params.keys().isdisjoint(stored):
            self._memory.own_params()

        def commit() -> None:
            for name, value in stored.items():
                self._column(name)[envs] = value
                if name not in self._params:
                    self._memory.keep_state(self._fields[name], envs, value)

        return commit


def _detached(value: Any) -> Any:
    """Values cross to and from a Python worker as copies, and so they do here."""
    return value if callable(value) else copy.deepcopy(value)


def _copier(blueprint: Blueprint, name: str, shared: Any) -> Callable[[int], Any]:
    return lambda env: copy.deepcopy(blueprint.plan(env).constants.get(name, shared))
