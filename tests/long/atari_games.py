"""Compares every Atari game with ale-py's env, bare and under each standard wrapper stack.

    python -m tests.long.atari_games [GAME ...] [--only WAY]

Ten varied games are played to their end. A bare game then goes on from a snapshot in another vector
env, and after that in Python. The stacks of SB3 need it installed.
"""

import argparse
from functools import partial

import shmvec
from shmvec.oracle import assert_same, compare, oracle_for
from tests.envs.atari import stacks
from tests.envs.atari.test_atari_episodes import play

WHOLE = ["Berzerk", "Breakout", "Frostbite", "MontezumaRevenge", "MsPacman", "Pong", "Pooyan"]
WHOLE += ["Qbert", "Seaquest", "SpaceInvaders"]
STACKS = {stacks.gymnasiums: "NextStep", stacks.clean_rls: "SameStep"}


def bare(game):
    id, limit = f"ALE/{game}-v5", {"max_episode_steps": 70}
    oracle = oracle_for(id, 1, **limit)
    with shmvec.make_vec(id, 1, backend="kernel", num_workers=0, **limit) as envs:
        compare(envs, oracle, steps=100)
        with shmvec.make_vec(id, 1, num_workers=0, **limit) as other:
            other.set_state(envs.get_state())
            envs.close()
            assert_same(play(other, 20), play(oracle, 20))
            assert other.backend == "kernel"
            assert other.call("clone_state", True) == oracle.call("clone_state", True)
            assert_same(play(other, 40), play(oracle, 40))
    return "agrees"


class Ended(Exception):
    pass


def to_the_end(make, mode):
    """Until a second game is under way. Gives the number of frames in the first."""
    frames = [0]

    def note(envs, oracle):
        frames.append(oracle.envs[0].unwrapped.ale.getEpisodeFrameNumber())
        if len(frames) > 30 and frames[-30] < max(frames[:-29]):
            assert not stacks.departures(envs), stacks.departures(envs)
            raise Ended

    try:
        stacks.agree(make, mode=mode, steps=10_000, inspect=note)
    except Ended:
        return max(frames)
    raise AssertionError("The game did not end.")


def under(stack, game):
    make, mode = stacks.factory(game, stack), STACKS[stack]
    try:
        make()
    except (AssertionError, ValueError):
        return "the wrappers refuse it, since NOOP and FIRE are not its first actions"
    if game in WHOLE:
        return f"agrees through a game of {to_the_end(make, mode)} frames"
    stacks.agree(make, mode=mode, steps=40)
    return "agrees"


def main():
    ways = {"bare": bare, **{stack.__name__: partial(under, stack) for stack in STACKS}}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("games", nargs="*", default=stacks.GAMES, metavar="GAME")
    parser.add_argument("--only", choices=ways)
    given = parser.parse_args()
    for game in given.games:
        for way in [given.only] if given.only else ways:
            print(f"{game}, {way}: {ways[way](game)}", flush=True)


if __name__ == "__main__":
    main()
