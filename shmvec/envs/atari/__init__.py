"""The Atari games of ale-py. Nothing here imports ale-py until one of them is asked for."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from shmvec import internals
from shmvec.envs.atari.fields import ATTRIBUTES, SEEDED
from shmvec.kernels.twin import Fields, Seeded, Trial, Twin

# Riverraid is left out: its objects grow as it is played, which those in an image cannot.
_WITH_EVERY_VERSION = """
    Adventure AirRaid Alien Amidar Assault Asterix Asteroids Atlantis BankHeist BattleZone BeamRider
    Berzerk Bowling Boxing Breakout Carnival Centipede ChopperCommand CrazyClimber Defender
    DemonAttack DoubleDunk ElevatorAction Enduro FishingDerby Freeway Frostbite Gopher Gravitar Hero
    IceHockey Jamesbond JourneyEscape Kangaroo Krull KungFuMaster MontezumaRevenge MsPacman
    NameThisGame Phoenix Pitfall Pong Pooyan PrivateEye Qbert RoadRunner Robotank Seaquest
    Skiing Solaris SpaceInvaders StarGunner Tennis TimePilot Tutankham UpNDown Venture VideoPinball
    WizardOfWor YarsRevenge Zaxxon
"""
_WITH_VERSION_5 = """
    Atlantis2 Backgammon BasicMath Blackjack Casino Crossbow Darkchambers DonkeyKong Earthworld
    Entombed Et FlagCapture Frogger Galaxian Hangman HauntedHouse HumanCannonball Kaboom
    KeystoneKapers KingKong Klax Koolaid LaserGates LostLuggage MarioBros MiniatureGolf MrDo Othello
    Pacman Pitfall2 SirLancelot SpaceWar Superman Surround Tetris TicTacToe3D Trondead Turmoil
    VideoCheckers VideoChess VideoCube WordZapper
"""
_OLD_ENDINGS = ("-v0", "-v4", "NoFrameskip-v0", "NoFrameskip-v4")
_IDS = (
    *(game + ending for game in _WITH_EVERY_VERSION.split() for ending in _OLD_ENDINGS),
    *(f"ALE/{game}-v5" for game in (_WITH_VERSION_5 + _WITH_EVERY_VERSION).split()),
)


def _later(module: str, function: str) -> Callable[..., Any]:
    return lambda *args: getattr(import_module(f"{__name__}.{module}"), function)(*args)


def _arguments(**kwargs: Any) -> Fields:
    """`open` gives them to the class itself, and reads the fields off the instance."""
    return {}


def _recover(env: Any) -> dict[str, Any]:
    given: Mapping[str, Any] = getattr(env, internals.EZPICKLE_KWARGS)
    return {} if env.spec else dict(given)


def _seeded(seed: int) -> Seeded:
    """One seed gives two: the generator's, and the emulator's for its sticky actions."""
    generator, emulator = np.random.SeedSequence(seed).generate_state(2)
    fields = {"emulator_seed": int(emulator), "phase": SEEDED}
    return Seeded(int(generator), fields, {"seeds": (generator, emulator)})


TWINS = (
    Twin(
        kernel="atari",
        entry_point="ale_py.env:AtariEnv",
        ids=_IDS,
        metadata={"render_modes": ["human", "rgb_array"], "render_fps": 30},
        arguments=_arguments,
        attributes=ATTRIBUTES,
        static=frozenset(
            {"_game", "_obs_type", "_action_set", "continuous", "sound_obs", "map_action_idx"}
            | {"get_action_meanings", "get_keys_to_action"}
        ),
        float32_safe=frozenset({"continuous_action_threshold"}),
        recover=_recover,
        restore=_later("objects", "restore"),
        seeded=_seeded,
        needs=("ale_py",),
        trial=Trial(
            variants=(
                {"game": "breakout", "frameskip": (2, 5), "mode": 4, "difficulty": 1},
                {"game": "berzerk", "continuous": True, "obs_type": "grayscale"},
            ),
            probe=_later("objects", "try_restoring"),
        ),
        open=_later("opening", "open_kernel"),
        engine_objects=frozenset({"ale"}),
        adopt=_later("objects", "adopt"),
    ),
)
