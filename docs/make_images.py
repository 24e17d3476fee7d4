"""Makes the pictures in docs/images: each env's frame from shmvec, beside Gymnasium's.

Run it from the repository's root:

    python -m docs.make_images

Both sides play from the same seed with the same actions, and render after every step.
"""

import inspect
from pathlib import Path

import numpy as np
import pygame

import shmvec
from shmvec.oracle import compare, oracle_for
from tests.envs.car_racing_races import racer
from tests.envs.cases import all_cases

# For each page: an id, the test case whose policy plays it, and the step to show.
PAGES = {
    "classic-control": [
        ("CartPole-v1", "off-the-track", 60),
        ("MountainCar-v0", "skilled", 95),
        ("Pendulum-v1", "skilled", 12),
        ("Acrobot-v1", "skilled", 55),
    ],
    "toy-text": [
        ("FrozenLake8x8-v1", "skilled", 25),
        ("Taxi-v4", "skilled", 9),
        ("CliffWalking-v1", "skilled", 5),
        ("Blackjack-v1", "skilled", 2),
    ],
    "box2d": [("LunarLander-v3", "heuristic", 120), ("BipedalWalkerHardcore-v3", "heuristic", 105)],
    "car-racing": [("CarRacing-v3", None, 130)],
}
PAGE_WIDTH, GAP, LINE = 880, 8, 22  # pixels
PAPER, INK = (236, 236, 236), (30, 30, 30)


def play(id, case_name, steps):
    """The last frame from shmvec, and from Gymnasium."""
    oracle = oracle_for(id, 1, render_mode="rgb_array")
    if case_name is None:
        car = oracle.envs[0].unwrapped
        policy = lambda obs, rng: np.array([racer(car, rng)], np.float32)  # noqa: E731
    else:
        policy = next(c.policy for c in all_cases() if (c.id, c.name) == (id, case_name))
    latest = []

    def keep(envs, oracle):
        latest[:] = envs.render()[0], oracle.render()[0]

    with shmvec.make_vec(id, 1, backend="kernel", render_mode="rgb_array") as envs:
        compare(
            envs, oracle, policy() if inspect.isclass(policy) else policy, steps=steps, inspect=keep
        )
    return latest


def panel(id, frames, width, font):
    tile_width = (width - 3 * GAP) // 2
    tile_height = tile_width * frames[0].shape[0] // frames[0].shape[1]
    surface = pygame.Surface((width, tile_height + 2 * LINE + GAP), depth=32)
    surface.fill(PAPER)
    differing = (frames[0] != frames[1]).any(axis=2).sum()
    surface.blit(font.render(f"{id}: {differing} pixels differ", True, INK), (GAP, GAP))
    for side, (name, frame) in enumerate(zip(("shmvec", "Gymnasium"), frames, strict=True)):
        left = GAP + side * (tile_width + GAP)
        image = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        surface.blit(
            pygame.transform.smoothscale(image, (tile_width, tile_height)), (left, LINE + 4)
        )
        surface.blit(font.render(name, True, INK), (left, LINE + tile_height + GAP))
    return surface


def main():
    pygame.font.init()
    font = pygame.font.Font(None, 20)
    for page, scenes in PAGES.items():
        columns = 2 if len(scenes) > 2 else 1
        width = PAGE_WIDTH // columns
        panels = [panel(scene[0], play(*scene), width, font) for scene in scenes]
        rows = [panels[i : i + columns] for i in range(0, len(panels), columns)]
        tops = np.cumsum([0, *(max(each.get_height() for each in row) for row in rows)]).tolist()
        sheet = pygame.Surface((PAGE_WIDTH, tops[-1]), depth=32)
        sheet.fill(PAPER)
        for row, top in zip(rows, tops, strict=False):
            for column, each in enumerate(row):
                sheet.blit(each, (column * width, top))
        path = Path(__file__).parent / "images" / f"{page}.png"
        pygame.image.save(sheet, path)
        print(f"{path}: {path.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
