"""The functions that the translator knows by identity, as they were when shmvec was imported.

The translator is imported later, and must not take what a program has put in their place for them.
"""

import builtins
import collections
import copy
import math
import operator
import random
import time

import numpy as np

_MODULES = (builtins, collections, copy, math, operator, random, time, np, np.linalg, np.random)
_AT_IMPORT = [(vars(module), dict(vars(module))) for module in _MODULES]


def impostors() -> set[int]:
    """The identities of the objects that now have another's name."""
    return {
        id(now[name])
        for now, before in _AT_IMPORT
        for name, original in before.items()
        if now.get(name, original) is not original
    }
