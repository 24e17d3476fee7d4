"""Sizes a kernel for one vector env, and gives it the level's missions."""

import dataclasses
import itertools
from typing import Any

import numpy as np
from gymnasium.envs.registration import load_env_creator

from shmvec.errors import NoKernelError
from shmvec.kernels.abi.library import Kernel
from shmvec.kernels.blueprint import Blueprint
from shmvec.kernels.twin import Attribute, Fields, Twin
from shmvec.transport.arena import Array


def open_level(blueprint: Blueprint) -> tuple[Kernel, Twin]:
    twin, first = blueprint.twin, blueprint.plans[0]
    fixed = _fixed(first.fields)
    for env, plan in enumerate(blueprint.plans):
        own = _fixed(plan.fields)
        if differing := [name for name in {**fixed, **own} if own.get(name) != fixed.get(name)]:
            raise NoKernelError(f"Envs 0 and {env} differ in their `{differing[0]}`.")

    make: Any = load_env_creator(twin.entry_point)
    space = make(**first.kwargs).observation_space["mission"]
    # A level numbers its mission by the words that fill the blanks, in this order.
    wordings = itertools.product(*space.ordered_placeholders or ())
    missions = [space.mission_func(*words) for words in wordings]
    if 0 < fixed.get("mission_letters", 0) < max(map(len, missions)):
        raise NoKernelError("A mission may be longer than the maxStrLen of FlatObsWrapper.")

    arguments = ", ".join(f"{name}={value}" for name, value in sorted(fixed.items()))
    links = {"missions": _text("\n".join(missions)), "fingerprint": _text(arguments)}
    mission = Attribute(lambda fields: missions[fields["mission"]])
    attributes = {**twin.attributes, "mission": mission}
    opened = dataclasses.replace(twin, text_space=space, attributes=attributes)
    return blueprint.kernel.opened(first.fields, links), opened


def _fixed(fields: Fields) -> Fields:
    """What all envs must share, with each other and with a snapshot's."""
    return {name: value for name, value in fields.items() if name != "max_steps"}


def _text(text: str) -> Array:
    return np.frombuffer(text.encode() + b"\0", np.uint8)
