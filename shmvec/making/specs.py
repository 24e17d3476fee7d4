"""Finds the spec of an id, and puts the ids under `shmvec/` into Gymnasium's registry."""

import contextlib
import copy
import dataclasses
import importlib

import gymnasium
from gymnasium.envs.registration import EnvSpec

from shmvec import internals
from shmvec.envs import catalogue
from shmvec.kernels.abi.library import did_you_mean

NAMESPACE = "shmvec"
VECTOR_ENTRY_POINT = "shmvec:make_vec"
_ENTRY_POINT = "shmvec.making.single:registered_core"


def find_spec(id: str | EnvSpec) -> EnvSpec:
    if isinstance(id, EnvSpec) and id.namespace == NAMESPACE:  # it has no entry point of its own
        stock = find_spec(id.id)
        kwargs = {**stock.kwargs, **copy.deepcopy(id.kwargs)}
        return dataclasses.replace(stock, vector_entry_point=VECTOR_ENTRY_POINT, kwargs=kwargs)
    if isinstance(id, EnvSpec):
        return copy.deepcopy(id)
    if not isinstance(id, str):
        raise TypeError(f"`id` must be a string or an EnvSpec, not {id!r}.")
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    name = name.removeprefix(f"{NAMESPACE}/")
    if (kernel := catalogue.user_kernel(name)) and name not in gymnasium.registry:
        return EnvSpec(name, max_episode_steps=kernel.c.max_episode_steps or None)
    catalogue.import_package_of(name)
    try:
        return copy.deepcopy(internals.find_spec(name))
    except gymnasium.error.UnregisteredEnv as error:
        if near := did_you_mean(name, catalogue.known_ids() - set(gymnasium.registry)):
            raise type(error)(f"Environment `{name}` doesn't exist.{near}") from None
        raise


def register_all_with_gymnasium() -> None:
    for id in sorted(catalogue.known_ids()):
        # An installed package's id that Gymnasium refuses is reported when it is used.
        with contextlib.suppress(gymnasium.error.Error):
            register_with_gymnasium(id)


def register_with_gymnasium(id: str, limit: int | None = None) -> None:
    """Lets `gymnasium.make` and `gymnasium.make_vec` reach the kernel by "shmvec:shmvec/<id>"."""
    stock = gymnasium.registry.get(id)
    # Gymnasium's ids have one namespace at most.
    if "/" not in id and f"{NAMESPACE}/{id}" not in gymnasium.registry:
        spec = EnvSpec(
            f"{NAMESPACE}/{id}",
            entry_point=_ENTRY_POINT,
            vector_entry_point=VECTOR_ENTRY_POINT,
            kwargs={"id": id},
            reward_threshold=stock.reward_threshold if stock else None,
            max_episode_steps=stock.max_episode_steps if stock else None,
        )
        # `register` looks at every other id, and has done so for the stock one.
        if stock:
            gymnasium.registry[spec.id] = spec
        else:
            names = ("entry_point", "vector_entry_point", "kwargs")
            gymnasium.register(spec.id, **{name: getattr(spec, name) for name in names})
    if limit and not stock and (own := gymnasium.registry.get(f"{NAMESPACE}/{id}")):
        own.max_episode_steps = limit  # an installed package's kernel tells it only when loaded
