"""Puts a Python backend's results together, from the ring and the workers' reports."""

import warnings
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from shmvec.backends.base import InfoForm, Step
from shmvec.backends.local import outcomes
from shmvec.backends.python import clones
from shmvec.backends.python.arrangement import FINAL_WITH_INTS, FINAL_WITH_SCALARS, Arrangement
from shmvec.backends.python.messages import HAS_END, HAS_PACKED_INFO, Report
from shmvec.backends.python.packed_infos import InfoUnpacker
from shmvec.batching.infos import Info, add_info, final_objects
from shmvec.batching.trees import Tree
from shmvec.transport.arena import Arena, Array
from shmvec.transport.ring import Rows, Slot


class Results:
    def __init__(self, arrangement: Arrangement, arena: Arena, form: InfoForm) -> None:
        self._arrangement, self._form = arrangement, form
        self._comparison = clones.Comparison()
        self._warned: set[str] = set()
        self._tree = Tree(arrangement.observation_space)
        self._plain = self._tree.is_leaf and not arrangement.loose
        self._unpacker = InfoUnpacker(arena)
        self._final_forms = arena.array("final_forms")
        self._reported = Report()
        """The parts of reports that have yet to be handed out, but `loose_obs` stays."""
        self._backup: list[Array] = []
        self._has_backup = np.zeros(arrangement.options.num_envs, np.bool_)
        if arrangement.options.on_worker_failure == "restart":
            self._backup = [
                np.zeros(r.shape, r.dtype) for r in arrangement.rings.obs.regions.values()
            ]

    def absorb(self, report: Report) -> None:
        self._unpacker.learn(report.schemas)
        for part in ("infos", "final_infos", "final_obs", "loose_obs", "wide_rewards"):
            getattr(self._reported, part).update(getattr(report, part))
        if report.cast:
            self._warn_once("cast", report.cast)
        if report.streams and (complaint := self._comparison.complaint(report.streams)):
            self._warn_once("clones", complaint)

    def _warn_once(self, kind: str, text: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warnings.warn(text, stacklevel=1)

    def drop(self) -> None:
        self._reported = Report(loose_obs=self._reported.loose_obs)

    def step(self, obs: Slot | Rows, outcome: Slot | Rows, flags: int, envs: Array | None) -> Step:
        """`envs` says whose the rows are, if they are not all envs' in order."""
        reported = self._reported
        if self._backup and envs is None:
            self.back_up(obs, slice(None))
        if self._plain:
            observations = obs.hand(obs.columns[0])
        else:
            observations = self.observations([obs.hand(column) for column in obs.columns], envs)
        rewards, terminated, truncated = outcomes(outcome)
        info: Info = {}
        if flags & HAS_PACKED_INFO or reported.infos:
            if self._form.batched:
                info = self._unpacker.batch(envs, reported.infos)
            else:
                info["infos"] = self._unpacker.unbatched(reported.infos)
        if flags & HAS_END and self._arrangement.options.same_step:
            self._add_ends(info, outcome, terminated | truncated, envs)
        if reported.wide_rewards:
            wide = [reported.wide_rewards.pop(env, None) for env in self._listed(envs)]
            each = (own if own is not None else rewards[row] for row, own in enumerate(wide))
            rewards = np.array(np.broadcast_arrays(*each))
        return observations, rewards, terminated, truncated, info

    def back_up(self, obs: Slot | Rows, envs: Array | slice) -> None:
        """Keeps these envs' observations, if a restarted worker may need them."""
        if self._backup:
            self._has_backup[envs] = True
            for backup, column in zip(self._backup, obs.columns, strict=True):
                backup[envs] = column[envs]

    def observations(self, columns: list[Array], envs: Array | None) -> Any:
        leaves: dict[int, Any] = dict(zip(self._arrangement.fixed, columns, strict=True))
        for position, leaf in enumerate(self._arrangement.loose):
            space, kept = self._tree.spaces[leaf], self._reported.loose_obs
            listed = self._listed(envs)
            empty: Any = create_empty_array(space, len(listed))
            items = [
                kept[env][position] if env in kept else None if empty is None else empty[0]
                for env in listed
            ]
            leaves[leaf] = concatenate(space, items, empty)
        return self._tree.build([leaves[leaf] for leaf in range(len(leaves))])

    def latest_of(self, envs: range) -> dict[int, Any]:
        """The envs' latest observations, for a restarted worker."""
        latest = {}
        for env in filter(self._has_backup.__getitem__, envs):
            leaves = dict(
                zip(self._arrangement.loose, self._reported.loose_obs.get(env, ()), strict=True)
            )
            for leaf, backup in zip(self._arrangement.fixed, self._backup, strict=True):
                leaves[leaf] = backup.item(env) if self._tree.discrete[leaf] else backup[env].copy()
            latest[env] = self._tree.build([leaves[leaf] for leaf in range(len(leaves))])
        return latest

    def _listed(self, envs: Array | None) -> list[int]:
        return (
            list(range(self._arrangement.options.num_envs)) if envs is None else list(envs.tolist())
        )

    def _add_ends(self, info: Info, outcome: Slot | Rows, ended: Array, envs: Array | None) -> None:
        rows, count, reported = ended.nonzero()[0], len(ended), self._reported
        if not len(rows):
            return
        owners = rows if envs is None else envs[rows]
        batches = outcome.columns[3:]
        if dense := self._arrangement.options.final_obs == "dense":
            final = self._tree.build([outcome.hand(batch) for batch in batches])
        else:
            forms = self._final_forms[owners]
            final = np.empty(count, object)
            for form in (FINAL_WITH_INTS, FINAL_WITH_SCALARS):
                if len(chosen := rows[forms == form]):
                    final_objects(self._tree, batches, chosen, final, form == FINAL_WITH_INTS)
        final_infos: dict[int, Info] = {}
        for row, env in zip(rows.tolist(), owners.tolist(), strict=True):
            if env in reported.final_obs:
                final[row] = reported.final_obs.pop(env)
            final_infos[row] = reported.final_infos.pop(env, {})
        if not self._form.batched:
            info.update(final_obs=final, final_infos=final_infos)
        elif dense or not ("final_obs" in info or "final_info" in info):
            batch: Info = {}
            for row, own in final_infos.items():
                add_info(batch, own, row, count)
            info.update(
                final_obs=final, _final_obs=ended, final_info=batch, _final_info=ended.copy()
            )
        else:  # envs use these keys themselves, and in Gymnasium an env's own value wins
            for row, own in final_infos.items():
                for key, value in (("final_info", own), ("final_obs", final[row])):
                    if key not in info or not info[f"_{key}"][row]:
                        add_info(info, {key: value}, row, count)
