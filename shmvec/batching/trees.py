"""Takes values of nested Dict and Tuple spaces apart into leaves, and puts them together again."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from gymnasium import spaces
from gymnasium.vector.utils import batch_space

Space = spaces.Space[Any]
Path = tuple[Any, ...]
FIXED_SIZE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def _leaves(space: Space, path: Path) -> Iterator[tuple[Path, Space]]:
    if isinstance(space, spaces.Dict):
        for key, child in space.spaces.items():
            yield from _leaves(child, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for position, child in enumerate(space.spaces):
            yield from _leaves(child, (*path, position))
    else:
        yield path, space


def _builder(space: Space, positions: Iterator[int]) -> Callable[[Sequence[Any]], Any]:
    if isinstance(space, spaces.Dict):
        named = [(key, _builder(child, positions)) for key, child in space.spaces.items()]
        return lambda leaves: {key: build(leaves) for key, build in named}
    if isinstance(space, spaces.Tuple):
        ordered = [_builder(child, positions) for child in space.spaces]
        return lambda leaves: tuple([build(leaves) for build in ordered])
    return itemgetter(next(positions))


class Tree:
    """The structure of a space. It serves for one env's values and for batches alike."""

    def __init__(self, space: Space) -> None:
        self._space = space
        found = list(_leaves(space, ()))
        self.paths = [path for path, _ in found]
        self.spaces = [leaf for _, leaf in found]
        self.is_leaf = self.paths == [()]
        self.discrete = [isinstance(leaf, spaces.Discrete) for leaf in self.spaces]
        self.build = _builder(space, iter(range(len(found))))

    def split(self, value: Any) -> list[Any]:
        leaves = []
        for path in self.paths:
            leaf = value
            for key in path:
                leaf = leaf[key]
            leaves.append(leaf)
        return leaves

    def label(self, position: int) -> str:
        """How a leaf is reached, such as `['arm'][0]`, for error messages."""
        return "".join(f"[{key!r}]" for key in self.paths[position])

    def has_plain_containers(self, value: Any) -> bool:
        """Whether `build` would give the value's own tuples and dicts back, in their order."""
        return _is_plain(self._space, value)


def _is_plain(space: Space, value: Any) -> bool:
    if isinstance(space, spaces.Dict):
        matches = type(value) is dict and [*value] == [*space.spaces]
        return matches and all(_is_plain(child, value[key]) for key, child in space.spaces.items())
    if isinstance(space, spaces.Tuple):
        matches = type(value) is tuple and len(value) == len(space.spaces)
        return matches and all(map(_is_plain, space.spaces, value))
    return True


def in_batch_order(space: Space) -> Space:
    """Gymnasium orders an env's Dict action as the batched space does, which may sort the keys."""
    if isinstance(space, spaces.Dict):
        batched: Any = batch_space(space, 1)
        ordered = spaces.Dict()  # whether its constructor sorts depends on Gymnasium's version
        ordered.spaces = {key: in_batch_order(space[key]) for key in batched}
        return ordered
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple([*map(in_batch_order, space.spaces)])
    return space
