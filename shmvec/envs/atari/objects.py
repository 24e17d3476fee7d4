"""Between the kernel and ale-py's Python envs: takes a new env over, and gives one a state."""

import bisect
import ctypes
import sys
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import ale_py
import numpy as np

from shmvec.envs.atari import image, opening
from shmvec.envs.atari.fields import RUNNING, SEEDED
from shmvec.envs.atari.image import END_WORDS, IN_IMAGE, IN_RESIDENT, STARTS, WORD, Game
from shmvec.errors import NoKernelError
from shmvec.kernels.abi import library
from shmvec.kernels.twin import Fields
from shmvec.transport.arena import Array

_SETTINGS = """
    clipvol color_averaging cpu fast_tia_update fragsize frame_skip freq max_num_frames
    max_num_frames_per_episode paddle_max paddle_min palette record_screen_dir record_sound_filename
    repeat_action_probability restricted_action_set reward_max reward_min rom_file sound_obs
    system_random_seed tiafreq truncate_on_loss_of_life volume
"""
_SEED = "random_seed"
_RESIDENT = -1
"""In place of a block's number."""


def adopt(env: Any, stock: Mapping[str, Any]) -> Fields:
    """Takes an emulator that has done nothing since it was loaded."""
    ale, model = env.ale, stock["ale"]
    if type(ale) is not ale_py.ALEInterface:
        raise NoKernelError("The env's `ale` has been replaced.")
    if sys.getrefcount(ale) > sys.getrefcount(model):  # it would be left standing
        raise NoKernelError("Something besides the env holds its `ale`. Use `env.unwrapped.ale`.")
    for name in _SETTINGS.split():
        if ale.getString(name) != model.getString(name):
            raise NoKernelError(f"The emulator's setting `{name}` has been changed.")
    seed = ale.getInt(_SEED) % 2**32
    if not _is_like(ale, model, seed):  # in some games, loading depends on the seed
        _load(model, env, seed)
        if _saved(ale, True) != _saved(model, True):
            raise NoKernelError("The emulator has been reset, stepped or changed since it loaded.")
    return {"emulator_seed": seed, "phase": SEEDED}


def _saved(ale: Any, with_generator: bool) -> bytes:
    saved: bytes = ale.cloneState(include_rng=with_generator).serialize()
    return saved


def _is_like(ale: Any, model: Any, seed: int) -> bool:
    """Whether they differ only in that the first has a Mersenne Twister fresh from this seed."""
    words: Any = np.random.RandomState(seed).get_state()
    generator = " ".join(map(str, [*words[1].tolist(), words[2]])).encode()
    return _saved(ale, False) == _saved(model, False) and generator in _saved(ale, True)


def _load(ale: Any, env: Any, seed: int) -> None:
    """Loads the env's game and mode into an emulator, which need not be its own."""
    ale.setInt(_SEED, _signed(seed))
    ale_py.AtariEnv.load_game(SimpleNamespace(**{**vars(env), "ale": ale}))


def _signed(seed: int) -> int:
    return (seed + 2**31) % 2**32 - 2**31


def restore(env: Any, fields: Fields) -> None:
    if fields["phase"] == RUNNING:
        _load(env.ale, env, 0)
        game = opening.game_of(library.built_in("atari").library, env)
        _Original(game, env.ale).take(fields["image"])
        env.ale.setInt(_SEED, _signed(fields["emulator_seed"]))
    elif fields["phase"] == SEEDED:
        _load(env.ale, env, fields["emulator_seed"])


class _Original:
    """The objects of an `ALEInterface` that has just loaded the game with the seed 0.

    They are then as in `game.loaded`, so that image's pointers show where each one lies.
    """

    def __init__(self, game: Game, ale: Any) -> None:
        self._game, self._firsts = game, [block.start for block in game.blocks]
        # A nanobind instance begins with the offset of its C++ object.
        offset = ctypes.c_int32.from_address(id(ale) + object.__basicsize__).value
        if not 0 < offset < type(ale).__basicsize__:
            raise NoKernelError("The installed ale-py keeps its emulator in an unknown place.")
        self._homes, waiting = {1: id(ale) + offset}, [1]
        for block in waiting:
            for word, address in self._pointers_in(block):
                target, offset = self._target(game.loaded, word)
                if target is not None and offset == 0 and target not in self._homes:
                    self._homes[target] = ctypes.c_uint64.from_address(address).value
                    # Text, such as the file's path, may differ. It leads nowhere, and is constant.
                    waiting += [target] if self._is_object(target) else []

    def take(self, state: Array) -> None:
        """Overwrites each object that differs in this image."""
        game, words = self._game, state.copy()
        differs = words != game.loaded
        for word in game.pointers.tolist():
            differs[word] = self._meaning(state, word) != self._meaning(game.loaded, word)
        changed = [
            block
            for block in (_RESIDENT, *range(2, len(game.blocks)))
            if any(differs[span.start : span.stop].any() for span, _ in self._spans(block))
        ]
        for block in changed:
            for word, _ in self._pointers_in(block):
                target, offset = self._target(state, word)
                if target is not None:
                    words[word] = self._homes[target] + offset
                elif (place := game.place_of(state, word))[0] is not None:
                    words[word] = game.library.start + place[1]
        for block in changed:
            size = END_WORDS * WORD if block == _RESIDENT else game.sizes[block]
            for span, offset in self._spans(block):
                ctypes.memmove(self._homes[block] + offset, words[span.start :].ctypes.data, size)

    def _meaning(self, state: Array, word: int) -> Any:
        place = self._game.place_of(state, word)
        return state.item(word) if place[0] is None else place

    def _is_object(self, block: int) -> bool:
        loaded = self._game.loaded
        return any(self._game.place_of(loaded, word)[0] is not None for word in self._words(block))

    def _spans(self, block: int) -> list[tuple[range, int]]:
        """Its words in an image, and the offset in the object at which they belong."""
        if block != _RESIDENT:
            return [(self._game.blocks[block], 0)]
        head, tail = (range(at, at + END_WORDS) for at in (STARTS, STARTS + END_WORDS))
        return [(head, 0), (tail, self._game.resident.nbytes - END_WORDS * WORD)]

    def _words(self, block: int) -> list[int]:
        pointers = self._game.pointers
        ends = [np.searchsorted(pointers, [s.start, s.stop]) for s, _ in self._spans(block)]
        return [word for first, stop in ends for word in pointers[first:stop].tolist()]

    def _pointers_in(self, block: int) -> list[tuple[int, int]]:
        """Each possible pointer's word in an image, and its address in the original."""
        return [
            (word, self._homes[block] + offset + (word - span.start) * WORD)
            for word in self._words(block)
            for span, offset in self._spans(block)
            if word in span
        ]

    def _target(self, state: Array, word: int) -> tuple[int | None, int]:
        area, offset = self._game.place_of(state, word)
        if area != IN_IMAGE:
            return _RESIDENT if area == IN_RESIDENT else None, offset
        block = bisect.bisect(self._firsts, offset // WORD) - 1
        return block, offset - self._firsts[block] * WORD


def try_restoring() -> None:
    """Turns a running emulator back to the image of a game that is yet to be reset."""
    used, model = (ale_py.AtariEnv("pong") for _ in range(2))
    game = opening.game_of(library.built_in("atari").library, used)
    for env in (used, model):
        _load(env.ale, env, 0)
    _Original(game, used.ale).take(game.fresh)
    is_other = _saved(used.ale, True) != _saved(model.ale, True)
    used.ale.reset_game()
    if not is_other or _saved(used.ale, True) != _saved(model.ale, True):
        raise image.misfit("its objects cannot be given a state")
