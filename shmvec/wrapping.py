"""The layers of a wrapped env."""

from typing import Any

import gymnasium


def layers_of(env: Any) -> list[Any]:
    """The wrappers from the outside in, and then the env that they wrap."""
    layers = [env]
    while isinstance(layers[-1], gymnasium.Wrapper):
        layers.append(layers[-1].env)
    return layers
