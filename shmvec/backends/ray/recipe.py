"""What a node needs in order to build the envs, in a form that gets there."""

import contextlib
import dataclasses
import io
import linecache
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
from gymnasium.envs.registration import EnvSpec, load_env_creator

from shmvec.envs.catalogue import Wrapper
from shmvec.kernels.user.registry import Registration


@dataclass(frozen=True)
class Recipe:
    spec: EnvSpec
    wrappers: tuple[Wrapper, ...]
    kwargs: dict[str, Any]
    registration: Registration | None

    def pickled(self, by_value: bool) -> bytes:
        """With `by_value`, it holds the code of the program's modules, for nodes that lack them.

        Code from `__main__` always goes by value.
        """
        recipe, entry = self, self.spec.entry_point
        if isinstance(entry, str) and (by_value or entry.startswith("__main__:")):
            creator: Any = load_env_creator(entry)
            spec = dataclasses.replace(self.spec, entry_point=creator)
            recipe = dataclasses.replace(self, spec=spec)
        with own_modules_by_value() if by_value else contextlib.nullcontext():
            pickler = _Pickler(file := io.BytesIO())
            pickler.dump(recipe)
        return pickle.dumps((pickler.sources, file.getvalue()))

    @staticmethod
    def unpickled(data: bytes) -> "Recipe":
        sources, own = pickle.loads(data)
        for name, lines in sources.items():
            linecache.cache[name] = 0, None, lines, name
        recipe: Recipe = pickle.loads(own)
        return recipe


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Collects the source of the functions that go by value, since the translator needs it."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType) and (lines := linecache.getlines(obj.co_filename)):
            self.sources[obj.co_filename] = lines
        return super().reducer_override(obj)


@contextlib.contextmanager
def own_modules_by_value() -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        for module in _own_modules():
            cloudpickle.register_pickle_by_value(module)
            restore.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _own_modules() -> Iterator[ModuleType]:
    """The loaded top-level modules that are neither Python's nor installed."""
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    skipped = {"__main__", "shmvec", *cloudpickle.list_registry_pickle_by_value()}
    for name in [name for name in list(sys.modules) if "." not in name]:
        module = sys.modules.get(name)
        found = vars(module) if isinstance(module, ModuleType) else {}
        if module is None or name in skipped or found.get("__name__") != name:
            continue
        place = found.get("__file__") or next(iter(found.get("__path__", ())), None)
        if place and not (place.startswith(installed) or "-packages/" in place):
            yield module
