"""Everything that the kernel backend needs to know about the envs it is to run."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from gymnasium.envs.registration import EnvSpec

from shmvec.kernels import numbers, sources
from shmvec.kernels.abi.library import Kernel
from shmvec.kernels.abi.records import Record
from shmvec.kernels.twin import Fields, Twin

_KEPT = frozenset({"observation_space", "action_space", "spec", "render_mode", "metadata"})


@dataclass(frozen=True)
class Statistics:
    """The arguments of `RecordEpisodeStatistics`."""

    buffer_length: int = 100
    stats_key: str = "episode"


@dataclass
class EnvPlan:
    """How one env, or each of many alike, is built."""

    kwargs: dict[str, Any]
    """The constructor's arguments, less `render_mode`."""
    fields: Fields
    """What `Twin.arguments` made of them."""
    max_episode_steps: int | None
    spec: EnvSpec | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    """To be set after construction, as by `set_attr`."""
    seed: int | None = None
    """The `np_random_seed` that goes with an `np_random` among the attributes."""
    has_reset: bool = False
    constants: dict[str, Any] = field(default_factory=dict)
    """The env's own spaces, which its factory may have seeded."""
    wrappers: dict[type, dict[str, Any]] = field(default_factory=dict)
    """Those of `Twin.wrappers` that it has, from the inside out, with their arguments."""


@dataclass
class Blueprint:
    name: str
    """For messages: the id, or the class."""
    kernel: Kernel
    twin: Twin
    plans: Sequence[EnvPlan]
    """One per env, or one for all."""
    render_mode: str | None = None
    statistics: Statistics | None = None
    _: KW_ONLY
    has_twin: bool = True
    """Whether `twin` describes a Python env, whose numbers and attributes the kernel must match."""
    trusted: bool = True
    """Whether the kernel may run in the caller by default, where a crash would end the program."""
    prebuilt: bool = True
    """Whether it comes with shmvec. Such a kernel draws as the installed pygame does."""

    def __post_init__(self) -> None:
        """Opens a kernel that is on an engine, so that it is like any other from here on."""
        if self.kernel.c.open and self.twin.open:
            self.kernel, self.twin = self.twin.open(self)
        elif self.kernel.c.open:
            self.kernel = self.kernel.opened(self.plans[0].fields)

    @property
    def has_agents(self) -> bool:
        return Record(self.kernel.c.observation).agents is not None

    def plan(self, env: int) -> EnvPlan:
        return self.plans[env if len(self.plans) > 1 else 0]

    def wrappers(self, env: int) -> list[type]:
        """Those that the Python env would have."""
        plan = self.plan(env)
        present: dict[type, Any] = {
            sources.stock_wrapper("PassiveEnvChecker"): plan.spec
            and not plan.spec.disable_env_checker,
            sources.stock_wrapper("OrderEnforcing"): plan.spec and plan.spec.order_enforce,
            sources.stock_wrapper("TimeLimit"): plan.max_episode_steps,
            sources.stock_wrapper("RecordEpisodeStatistics"): self.statistics,
        }
        return [*(kind for kind, found in present.items() if found), *plan.wrappers]

    def check_exact(self, name: str, value: Any) -> None:
        """Refuses a value with which the twin would compute otherwise than the kernel."""
        if self.has_twin:
            numbers.require_exact(self.kernel, self.twin, name, value)


def keeper_of(blueprint: Blueprint, kind: type, name: str) -> Literal["kernel", "object", "nobody"]:
    """Who has an attribute of the core, once a kernel steps in place of its Python object."""
    twin, kernel = blueprint.twin, blueprint.kernel
    field = kernel.params.by_name.get(name) or kernel.state.by_name.get(name)
    if name in twin.attributes or name in twin.method_owners or (field and not field.hidden):
        return "kernel"
    is_own = blueprint.has_twin and name in sources.own_names(twin.entry_point)
    is_kept = name in _KEPT or name in twin.static or hasattr(kind, name)
    return "nobody" if is_own and not is_kept else "object"
