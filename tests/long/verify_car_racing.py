"""Compares CarRacing with Gymnasium over whole episodes, and stops at the first difference.

Run it from a checkout: `python -m tests.long.verify_car_racing`.
"""

import argparse

import numpy as np

from tests.envs.car_racing_races import dawdler, hooligan, novice, race, racer, runaway

DRIVERS = [racer, novice, hooligan, runaway, dawdler]
SETTINGS = [
    {},
    {"domain_randomize": True, "dtype": np.float64, "render_mode": "rgb_array"},
    {"continuous": False, "render_mode": "state_pixels"},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first run's number, and its seed")
    parser.add_argument("--runs", type=int, default=len(DRIVERS) * len(SETTINGS))
    parser.add_argument(
        "--steps", type=int, default=1200, help="per run; an episode has up to 1000"
    )
    parser.add_argument("--draw-every", type=int, default=1, help="steps between compared pictures")
    arguments = parser.parse_args()

    for run in range(arguments.first, arguments.first + arguments.runs):
        driver, settings = DRIVERS[run % len(DRIVERS)], SETTINGS[run % len(SETTINGS)]
        seen = race(
            [driver], steps=arguments.steps, draw_every=arguments.draw_every, seed=run, **settings
        )
        counts = ", ".join(f"{count} {name}" for name, count in seen.items() if count)
        print(f"Run {run}, {driver.__name__}: no difference in {counts}.", flush=True)


if __name__ == "__main__":
    main()
