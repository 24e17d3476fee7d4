"""Reads the agents that a kernel declares with `shmvec/agents.h`."""

from collections.abc import Iterator

import numpy as np

from shmvec.agents import roster
from shmvec.kernels.abi.library import Configuration
from shmvec.kernels.abi.records import Record


def roster_of(configuration: Configuration) -> roster.Roster:
    """The teams are in the order of the action's fields. Raises `ValueError` for a fault."""
    observation, action = configuration.observation, configuration.action
    (records,) = (field.name for field in observation.fields if field.holds_agents)
    names = list(dict.fromkeys(field.name.partition(".")[0] for field in action.fields))
    return roster.of_kernel(observation.space(), action.space(np.float32), records, names)


def faults(configuration: Configuration, info: Record) -> Iterator[str]:
    """For spaces that have no other fault."""
    if sum(field.holds_agents for field in configuration.observation.fields) > 1:
        yield "in .observation, SHMVEC_AGENTS occurs more than once"
        return
    try:
        sizes = {team.name: len(team.members) for team in roster_of(configuration).teams}
    except ValueError as error:
        yield str(error)
        return
    for field in info.fields:
        team, _, key = field.name.partition(".")
        if team in sizes and not (key and field.shape[:1] == (sizes[team],)):
            yield (
                f'in .info, `{field.name}` needs a .name such as "{team}.score", and a first axis '
                f"of {sizes[team]}, one for each agent of the team"
            )
