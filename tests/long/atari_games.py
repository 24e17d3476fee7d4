"""Compares every Atari game with ale-py's env, bare and under each standard wrapper stack.

    python -m tests.long.atari_games [GAME ...]

Ten varied games are played to their end. A bare game then goes on from a snapshot in another vector
env, and after that in Python. The stacks of SB3 need it installed.
"""

import sys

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


class Ended(Exception):
    pass


def to_the_end(game, stack, mode):
    """Until a second game is under way. Gives the number of frames in the first."""
    frames = [0]

    def note(envs, oracle):
        frames.append(oracle.envs[0].unwrapped.ale.getEpisodeFrameNumber())
        if len(frames) > 30 and frames[-30] < max(frames[:-29]):
            assert not stacks.departures(envs), stacks.departures(envs)
            raise Ended

    try:
        stacks.agree(stacks.factory(game, stack), mode=mode, steps=10_000, inspect=note)
    except Ended:
        return max(frames)
    raise AssertionError(f"{game} did not end.")


def main(games):
    for game in games or stacks.GAMES:
        bare(game)
        notes = []
        for stack, mode in STACKS.items():
            try:
                stacks.factory(game, stack)()
            except (AssertionError, ValueError):  # they need NOOP and FIRE as the first actions
                notes.append(f"{stack.__name__}: refuses the game")
                continue
            if game in WHOLE:
                notes.append(f"{stack.__name__}: a game of {to_the_end(game, stack, mode)} frames")
            else:
                stacks.agree(stacks.factory(game, stack), mode=mode, steps=40)
        print(game, "agrees", *notes, sep=", ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
