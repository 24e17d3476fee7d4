"""Drivers for CarRacing, and a comparison in which Gymnasium draws only some of its frames."""

import math
from collections import Counter

import numpy as np

import shmvec
from shmvec.oracle import assert_same, oracle_for

ID = "CarRacing-v3"


def _wrapped(angle):
    return (angle + math.pi) % (2 * math.pi) - math.pi


# A driver takes one of Gymnasium's envs and a generator, and gives steering, gas and brake.


def racer(env, rng):
    """Follows the road, and slows down for bends."""
    hull, track = env.car.hull, np.array(env.track)
    offsets = track[:, 2:] - tuple(hull.position)
    nearest = np.argmin((offsets**2).sum(axis=1))
    ahead = offsets[(nearest + 2) % len(track)]
    error = _wrapped(math.atan2(-ahead[0], ahead[1]) - hull.angle)
    coming = track[(nearest + np.arange(10)) % len(track), 1] - track[nearest, 1]
    excess = hull.linearVelocity.length - (36 if np.abs(_wrapped(coming)).max() > 0.4 else 62)
    return -error, 0.5 * (excess < 0 and (abs(error) < 0.15 or excess < -15)), 0.5 * (excess > 4)


def runaway(env, rng):
    """Goes straight on, off the field."""
    return 0.0, 0.3, 0.0


def hooligan(env, rng):
    """Spins and skids, at full lock and full gas, and now and then locks the wheels."""
    return math.copysign(1, math.sin(env.t * 1.3)) * (env.t > 1), 1.0, float(env.t % 3 > 2.7)


def dawdler(env, rng):
    """Stands long enough for Box2D to put the car to sleep, then creeps."""
    return (0.0, 0.0, 0.0) if env.t % 3 < 2 else (rng.uniform(-1, 1), 0.2, 0.0)


def novice(env, rng):
    return rng.uniform([-1, 0, -2], 1)


def _choice(steering, gas, brake):
    if abs(steering) > 0.08:
        return 1 if steering > 0 else 2
    return 4 if brake > 0 else 3 if gas > 0 else 0


def race(drivers, *, steps, draw_every, seed=0, dtype=np.float32, num_workers=0, **kwargs):
    """Compares all results of all steps, but pixels only every `draw_every` steps.

    With a render mode, frames are compared as well. Counts what the run covered.
    """
    oracle = oracle_for(ID, len(drivers), **kwargs)
    cars = [env.unwrapped for env in oracle.envs]
    drawing = True
    for car in cars:
        blank = np.zeros(car.observation_space.shape, np.uint8)
        car._render = lambda mode, draw=car._render, blank=blank: draw(mode) if drawing else blank

    rng, seen = np.random.default_rng(seed), Counter()
    with shmvec.make_vec(
        ID, len(drivers), backend="kernel", num_workers=num_workers, **kwargs
    ) as envs:
        assert_same(envs.reset(seed=seed), oracle.reset(seed=seed), "reset")
        for step in range(1, steps + 1):
            controls = [driver(car, rng) for driver, car in zip(drivers, cars, strict=True)]
            if cars[0].continuous:
                actions = np.array(controls, dtype)
            else:
                actions = np.array([_choice(*each) for each in controls])
            drawing = step % draw_every == 0
            ours, theirs = envs.step(actions), oracle.step(actions)
            assert_same(ours[1:], theirs[1:], f"step {step}: results")
            if drawing:
                assert_same(ours[0], theirs[0], f"step {step}: obs")
                seen["observations"] += len(cars)
                if envs.render_mode:
                    assert_same(envs.render(), oracle.render(), f"step {step}: frames")
                    seen["frames"] += len(cars)
                    seen["frames with skid marks"] += sum(bool(car.car.particles) for car in cars)

            _, _, terminated, truncated, info = theirs
            finished = info.get("lap_finished", np.zeros(len(cars), bool))
            seen["steps"] += len(cars)
            seen["laps"] += int(finished.sum())
            seen["exits"] += int((terminated & ~finished).sum())
            seen["truncations"] += int(truncated.sum())
            seen["naps"] += sum(not car.car.hull.awake for car in cars)
        for name in ("np_random", "reward", "track"):
            assert_same(envs.get_attr(name), oracle.get_attr(name), name)
    return seen
