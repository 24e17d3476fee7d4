"""Recognises the wrappers of an env's own package that its kernel serves itself."""

import functools
import inspect
import sys
from typing import Any, NamedTuple

from gymnasium.envs.registration import WrapperSpec

from shmvec.errors import NoKernelError
from shmvec.kernels.blueprint import EnvPlan
from shmvec.kernels.twin import Twin


class Served(NamedTuple):
    entry_point: str
    kind: type
    arguments: dict[str, Any]

    def enter(self, twin: Twin, plan: EnvPlan) -> None:
        """Puts it around the wrappers that the plan has so far."""
        try:
            changes = twin.wrappers[self.entry_point](plan.fields, **self.arguments)
        except NoKernelError as refusal:
            name = self.kind.__name__
            raise NoKernelError(f"The wrapper {name} needs Python envs. {refusal}") from None
        plan.fields = {**plan.fields, **changes}
        plan.wrappers = {**plan.wrappers, self.kind: self.arguments}

    def spec(self) -> WrapperSpec:
        return WrapperSpec(self.kind.__name__, self.entry_point, None)


def recognise(twin: Twin, wrapper: Any) -> Served | None:
    """Reads a class, a `functools.partial` of it, or an instance. Anything else gives `None`."""
    keywords = {}
    if type(wrapper) is functools.partial and not wrapper.args:
        wrapper, keywords = wrapper.func, wrapper.keywords
    for entry_point, function in twin.wrappers.items():
        module, _, name = entry_point.partition(":")
        kind: Any = getattr(sys.modules.get(module), name, None)
        if type(wrapper) is kind:
            names = list(inspect.signature(function).parameters)[1:]
            return Served(entry_point, kind, {name: getattr(wrapper, name) for name in names})
        if kind and wrapper is kind:
            inspect.signature(kind).bind(None, **keywords)
            return Served(entry_point, kind, dict(keywords))
    return None
