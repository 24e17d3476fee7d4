"""The two moves between a kernel's envs and the Python objects that `SyncVectorEnv` has built."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from shmvec import internals
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.backends.kernel.stack.stand_in import Link, stand_in
from shmvec.errors import NoKernelError
from shmvec.wrapping import layers_of

if TYPE_CHECKING:
    from shmvec.backends.kernel.stack.backend import StackBackend

_SETTABLE = {internals.ELAPSED_STEPS: 0, internals.MAX_EPISODE_STEPS: 1}
"""With the least value of each."""
_NOTES = (internals.CACHED_SPEC, internals.PREVIOUS_DATA, "close_called", "checked_")


class TranslatedTeller:
    """The backend has both moves, and takes its envs back by itself."""

    def __init__(self, backend: Any) -> None:
        self._backend: StackBackend = backend
        self._backend.detach = lambda value: value

    def look(self, env: int) -> None:
        self._backend.residence.look(env)

    def state_out(self, env: int) -> None:
        self._backend.state_out(env)

    refresh = state_out

    def state_back(self, env: int, is_held: bool) -> None:
        """There is nothing to do."""

    def changing(self, parts: Sequence[set[int]]) -> list[int]:
        changed = self._backend.translation.moves.unwatched_objects() if any(parts) else set()
        return [env for env, own in enumerate(parts) if own & changed]

    def references(self, env: int) -> Iterable[Any]:
        return self._backend.translation.moves.references(env)

    def python_env(self, env: int) -> Any:
        return self._backend.python_env(env)

    @contextlib.contextmanager
    def closing(self, is_whole: bool) -> Iterator[None]:
        whole = filter(self._backend.objects.can_fill, range(self._backend.num_envs * is_whole))
        envs = list(map(self.python_env, whole))
        yield
        for env in envs:
            env.close()


class StockTeller:
    """For stock wrappers, whose work the runtime does. Each core is a front for its kernel."""

    def __init__(self, backend: Any, envs: Sequence[Any]) -> None:
        self._backend: KernelBackend = backend
        self._stacks = [layers_of(env) for env in envs]
        self._links: list[Link] = stand_in(backend, [stack[-1] for stack in self._stacks])
        self._out: dict[int, list[dict[str, Any]]] = {}
        """By env, what its wrappers held when they were brought up to date."""

    def look(self, env: int) -> None:
        if env not in self._out:
            self._backend.objects.fill_wrappers(env, self._stacks[env][0])
            self._links[env].pull()

    def state_out(self, env: int) -> None:
        if env not in self._out:
            self.look(env)
            self._out[env] = list(map(_contents, self._stacks[env][:-1]))

    def refresh(self, env: int) -> None:
        self._out.pop(env, None)
        self.state_out(env)

    def changing(self, parts: Sequence[set[int]]) -> list[int]:
        queues = ((env, each) for env, own in enumerate(parts) if own for each in self._queues(env))
        return [env for env, queue in queues if id(queue) in parts[env]]

    def _queues(self, env: int) -> list[Any]:
        return [v for each in self._stacks[env] for v in vars(each).values() if type(v) is deque]

    def state_back(self, env: int, is_held: bool) -> None:
        wrappers = self._stacks[env][:-1]
        if self._links[env].is_python or self._links[env].is_patched:
            raise NoKernelError(f"Env {env} has been changed in a way that a kernel cannot follow.")
        self._links[env].push()
        for wrapper, before in zip(wrappers, self._out[env], strict=True):
            for name, now in _contents(wrapper).items():
                then = before.get(name)
                if now is then or name.startswith(_NOTES) or (type(now) is list and now == then):
                    continue
                if name in _SETTABLE and type(now) is int and now >= _SETTABLE[name]:
                    self._backend.attributes.set([env], name, [now])
                elif name == internals.HAS_RESET and now is bool(self._backend.has_reset[env]):
                    continue
                elif name in before or hasattr(type(wrapper), name):
                    kind = type(wrapper).__name__
                    raise NoKernelError(f"The `{name}` of env {env}'s {kind} has been changed.")
        del self._out[env]
        if is_held:
            self.state_out(env)

    def references(self, env: int) -> Iterable[Any]:
        return (each for held in self._out.get(env, ()) for each in held.values())

    def python_env(self, env: int) -> Any:
        """Where the core cannot take its kernel's state, it stays a front for the kernel."""
        self.state_out(env)
        if self._backend.objects.can_fill(env):
            self._links[env].become_python(self._stacks[env][-1])
        else:
            self._links[env].cores.keep(self._backend)
        return self._stacks[env][0]

    @contextlib.contextmanager
    def closing(self, is_whole: bool) -> Iterator[None]:
        yield
        for env, stack in enumerate(self._stacks):
            if is_whole:
                self.python_env(env)
            else:
                self._links[env].step_down(stack[-1])
            stack[0].close()


def _contents(wrapper: Any) -> dict[str, Any]:
    return {
        name: list(each) if type(each) is deque else each for name, each in vars(wrapper).items()
    }
