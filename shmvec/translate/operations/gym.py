"""The few functions of Gymnasium's that are not translated from their source."""

from gymnasium import spaces
from gymnasium.wrappers import PassiveEnvChecker

from shmvec.translate import attributes
from shmvec.translate.context import Context
from shmvec.translate.operations.table import operation
from shmvec.translate.values import NONE, Value


def _inner(cx: Context, wrapper: Value, name: str) -> Value:
    return attributes.read(cx, attributes.read(cx, wrapper, "env"), name)


# The checker only warns, and only in the first calls. A kernel never has it.


@operation(PassiveEnvChecker.step, pure=False, whole=True)
def _unchecked_step(cx: Context, wrapper: Value, action: Value) -> Value:
    return cx.call(_inner(cx, wrapper, "step"), action)


@operation(PassiveEnvChecker.reset, pure=False, whole=True)
def _unchecked_reset(
    cx: Context, wrapper: Value, *, seed: Value = NONE, options: Value = NONE
) -> Value:
    return cx.call(_inner(cx, wrapper, "reset"), seed=seed, options=options)


@operation(spaces.Dict.__iter__, pure=False)
def _keys(cx: Context, space: Value) -> Value:
    return cx.call(tuple, attributes.read(cx, space, "spaces"))
