"""The twin of Gymnasium's BipedalWalker."""

from shmvec.envs.box2d import engine
from shmvec.kernels.twin import Attribute, Trial, Twin

_TERRAIN_STEP = 14 / 30.0

TWIN = Twin(
    kernel="bipedal_walker",
    entry_point=f"{engine.PACKAGE}.bipedal_walker:BipedalWalker",
    ids=("BipedalWalker-v3", "BipedalWalkerHardcore-v3"),
    metadata=engine.METADATA,
    arguments=lambda hardcore=False: {"hardcore": bool(hardcore)},
    attributes={
        "game_over": engine.GAME_OVER,
        "prev_shaping": Attribute(
            lambda fields: fields["prev_shaping"] if fields["has_prev_shaping"] else None
        ),
        "scroll": Attribute(engine.once_set("scroll")),
        "terrain_x": Attribute(
            engine.once_set(
                "terrain_x",
                lambda fields: [
                    i * _TERRAIN_STEP for i in range(len(fields["landscape.terrain_y"]))
                ],
            )
        ),
        "terrain_y": Attribute(
            engine.once_set("terrain_y", lambda fields: list(fields["landscape.terrain_y"]))
        ),
        "_figure": engine.figure(bodies=5),
    },
    # The world is not inert: it outlives a reset, with its gravity and its numbering of shapes.
    inert=engine.WINDOW,
    recover=lambda env: {"hardcore": env.hardcore},
    libraries=("Box2D",),
    trial=Trial(steps=120, variants=({"hardcore": True},), probe=engine.require_unfused),
)
