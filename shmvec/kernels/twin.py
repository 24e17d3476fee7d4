"""What ties a built-in kernel to its twin, the Gymnasium env whose numbers it reproduces."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shmvec.kernels import sources

if TYPE_CHECKING:
    from shmvec.kernels.abi.library import Kernel
    from shmvec.kernels.blueprint import Blueprint

Fields = dict[str, Any]
"""Values of one env's described params and state members, hidden ones too, by Python name.

A scalar is a Python `bool`, `int`, `float` or `str`, an array is an `ndarray`, and a
`shmvec_number` is a `float`, `int`, `np.float32` or `np.float64`, by its kind.
"""
Method = Callable[..., Any]
"""Takes an env's `Fields` and then its own arguments, and changes no field.

Translated wrappers have it translated too, so it keeps to what the translator knows. Where it
raises `NoKernelError`, the Python env takes over.
"""
Frame = NDArray[np.uint8]
"""Rows of pixels, each red, green and blue."""


@dataclass(frozen=True)
class Picture:
    """What Python adds to a kernel's `draw`, or does in its place."""

    compose: Callable[[Fields, Frame], Fields | None] | None = None
    """Finishes a frame with pygame-ce, after `draw`. It may give fields to change."""
    size: Callable[[Fields], tuple[int, int]] | None = None
    """For a kernel with no `draw`: the width and height of a frame that is all composed."""
    text: Callable[[Fields], str] | None = None
    """The render mode "ansi"."""
    sprites: tuple[str, ...] = ()
    """Images of Gymnasium's that show it to be a version with these frames."""
    other_modes: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Render modes that are "rgb_array" with another width and height."""
    by_twin: Callable[[Any], Any] | None = None
    """For an engine with its own renderer: draws a Python env that has been given the state."""


@dataclass(frozen=True)
class Attribute:
    """An attribute whose Python form is not simply that of one field."""

    read: Callable[[Fields], Any]
    write: Callable[[Any], Fields] | None = None
    """Gives the fields to change, or raises `TypeError` or `ValueError`. `None`: read-only."""


@dataclass(frozen=True)
class Seeded:
    """What a class makes of the seed of a reset."""

    generator_seed: int
    fields: Fields
    """Of the state, to be set before the kernel's `reset`."""
    info: dict[str, Any]
    """What that reset's info has besides the kernel's."""


@dataclass(frozen=True)
class Trial:
    """The short lockstep in which the gate sees whether the twin and the kernel agree here."""

    num_envs: int = 2
    steps: int = 40
    """Episodes are cut off after half as many."""
    variants: tuple[Mapping[str, Any], ...] = ({},)
    """Constructor arguments that between them reach all of the env's arithmetic."""
    watched: tuple[str, ...] = ()
    """Attributes that show a difference before an observation's float32 does."""
    probe: Callable[[], None] | None = None
    """Runs first. Raises `NoKernelError` for a cause that it can name, or that is rarely met."""


def attributes_suffice(env: Any, fields: Fields) -> None:
    """The `restore` of a twin whose attributes hold all of its state."""


def _no_options(options: Mapping[str, Any]) -> Fields:
    return {}


def _no_arguments(env: Any) -> dict[str, Any]:
    return {}


def _nothing_random(kwargs: Mapping[str, Any]) -> dict[str, Any] | None:
    return None


@dataclass(frozen=True)
class Twin:
    """One Gymnasium env class. Time limits and per-id arguments come from Gymnasium's registry."""

    kernel: str
    """The stem of the kernel's C file."""
    entry_point: str
    """The module that defines the class, a colon and the class."""
    ids: tuple[str, ...]
    metadata: Mapping[str, Any]
    arguments: Callable[..., Fields]
    """Has the class's signature less `render_mode`; raises and warns as the class does.

    It gives the fields to set before `configure` runs. Where the class accepts a value that the
    kernel cannot reproduce, it raises `shmvec.errors.NoKernelError`, and the Python env runs.
    """
    options: Callable[[Mapping[str, Any]], Fields] = _no_options
    """Turns reset options into the kernel's option fields; raises as the class's `reset` does."""
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    methods: Mapping[str, Method] = field(default_factory=dict)
    """For wrappers: methods of the objects that the env holds, by names such as "ale.lives"."""
    observe: Method | None = None
    """Gives the observation. Translated wrappers then make only those that they use, and the
    kernel's `obs` is NULL beneath them."""
    static: frozenset[str] = frozenset()
    """Attributes and pure methods that stepping never changes. A Python twin serves them."""
    inert: frozenset[str] = frozenset()
    """Instance attributes that can neither be compared nor change a result before a reset."""
    float32_safe: frozenset[str] = frozenset()
    """Fields where an `np.float32` acts as its exact float64 value. Elsewhere it is refused."""
    observed: str | None = None
    """The attribute that `step` returns as its observation, with no copy."""
    negated: frozenset[str] = frozenset()
    """Fields whose negative can reach a result, where the integer 0 gives another sign than 0.0."""
    recover: Callable[[Any], dict[str, Any]] = _no_arguments
    """Constructor arguments read off a live env, where its spec may not tell them."""
    recall: Callable[[Fields], dict[str, Any]] = _no_arguments
    """The arguments that `static` depends on, read off the fields, which a snapshot can replace."""
    restore: Callable[[Any, Fields], None] | None = None
    """Completes a Python env that has been given the attributes of a kernel's env after a reset.

    `None` if no Python env can be given that state. See also `attributes_suffice`.
    """
    seeded: Callable[[int], Seeded] | None = None
    """For a class whose `reset` does more with a seed than to seed its generator."""
    draw_arguments: Callable[[Mapping[str, Any]], dict[str, Any] | None] = _nothing_random
    """Where the class's constructor is random: draws fixed arguments for one env."""
    picture: Picture = field(default_factory=Picture)
    step_after_end: str | None = None
    """The class's warning when it terminates again, which only disabled autoreset allows."""
    libraries: tuple[str, ...] = ()
    """The packages besides NumPy that the class computes with."""
    trial: Trial = field(default_factory=Trial)
    needs: tuple[str, ...] = ()
    """The packages without which the kernel cannot run, besides the class's own."""
    caches: frozenset[str] = frozenset()
    """Members of classes, as `Class.member`, in which the package keeps what it has worked out."""
    wrappers: Mapping[str, Callable[..., Fields]] = field(default_factory=dict)
    """By entry point, the package's own observation wrappers that the kernel serves itself.

    A function takes the fields so far and the wrapper's arguments, which that must keep as its
    attributes. It gives the fields to change, or raises `NoKernelError`.
    """
    text_space: Any = None
    """The class's own space for an observation that is text, in place of `Text`."""
    open: "Callable[[Blueprint], tuple[Kernel, Twin]] | None" = None
    """For a kernel on an engine: opens it with links to that, and completes the plans' fields.

    It also gives the twin for these envs, whose metadata and attributes may depend on the engine.
    """
    engine_objects: frozenset[str] = frozenset()
    """The attributes that hold the engine's objects. `restore` sees to them before a reset too."""
    adopt: Callable[[Any, Mapping[str, Any]], Fields] | None = None
    """Reads those of a live env into fields, given the attributes of a stock env."""

    @property
    def method_owners(self) -> frozenset[str]:
        return frozenset(name.partition(".")[0] for name in self.methods)

    @property
    def module(self) -> str:
        return self.entry_point.partition(":")[0]

    @property
    def modules(self) -> tuple[str, ...]:
        """All whose source the kernel reproduces. Raises `OSError` if one cannot be read."""
        homes = {self.module, *(each.partition(":")[0] for each in self.wrappers)}
        return tuple(sorted({module for home in homes for module in sources.modules_of(home)}))

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def class_name(self) -> str:
        return self.entry_point.partition(":")[2]
