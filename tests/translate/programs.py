"""Writes random envs, and compares each as a kernel with itself in Python.

    python -m tests.translate.programs FIRST_SEED COUNT

`{I}` in a template stands for any integer expression, and so on through the tables below.
"""

import collections
import contextlib
import functools
import linecache
import random
import re
import sys
import types
import warnings

import numpy as np

from shmvec import oracle
from shmvec.backends.kernel.stack.backend import StackBackend
from shmvec.errors import NoKernelError
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.options import Options
from shmvec.translate import own_envs, translate

HEAD = """
import copy, dataclasses, enum, math
from collections import defaultdict, deque, namedtuple
import gymnasium
import numpy as np

Point = namedtuple("Point", "x y")
TABLE = {s: {a: [(0.5, (s * 7 + a) % 40)] * (1 + a) for a in range(3)} for s in range(40)}
MAP = np.array([list("..#.G"), list(".#..."), list("...#."), list("G....")])
SERIES = np.sin(np.arange(500.0))

class Mood(enum.IntEnum):
    CALM, WARY, WILD = 0, 1, 2

class Side(enum.Enum):
    LEFT, RIGHT = "l", "r"

@dataclasses.dataclass
class Unit:
    x: int
    hp: float = 1.0
    trail: list = dataclasses.field(default_factory=list)

    def hit(self, damage):
        self.hp -= damage
        return self.hp < 0

class Body:
    def __init__(self, at):
        self.at, self.age = at, 0

    @property
    def speed(self):
        return self.at[0] - self.at[1]

class Env(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,), np.float64)
    action_space = gymnasium.spaces.Discrete(5)

    def __init__(self, number):
        self.gain, self.size = 0.5 + number, 4

    def clamp(self, value, most=4):
        if value < 0:
            return 0
        return min(value, most)
"""
STATE = {
    "i": "1",
    "j": "int(self.np_random.integers(9))",
    "n": "np.int64(2)",
    "x": "0.25",
    "f": "np.float32(1.5)",
    "maybe": "None",
    "word": "'a'",
    "mood": "Mood.CALM",
    "side": "Side.LEFT",
    "pos": "(0, 1)",
    "v": "self.np_random.normal(size=self.size)",
    "w": "np.zeros(4)",
    "h": "np.ones(4, np.float32)",
    "g": "self.np_random.integers(0, 3, (4, 5))",
    "nums": "[3, 1, 2]",
    "other": "[]",
    "rows": "[[k, k + 1] for k in range(3)]",
    "cells": "[(0, 0)]",
    "arrays": "[np.zeros(4)]",
    "recent": "deque([0.0], maxlen=3)",
    "counts": "{}",
    "tally": "defaultdict(int)",
    "stats": "{'hp': 3, 'gold': 0.5}",
    "seen": "set()",
    "units": "[Unit(k) for k in range(2)]",
    "chosen": "Unit(7)",
    "body": "Body(np.ones(4))",
    "legacy": "np.random.RandomState(self.np_random.integers(99))",
    "own": "np.random.default_rng(self.np_random.integers(99))",
}
ATOMS = {
    "I": "action | int(action) | self.i | self.j | self.n | t | 0 | 1 | 2 | 3 | -1 | 7",
    "K": "action % 4 | t % 4 | self.j % 3 | 0 | 1 | -1 | action - 2",
    "F": "self.x | self.f | self.gain | u | 0.5 | -1.25 | 0.0 | 3.0",
    "B": "action == 1 | action > 1 | t % 2 == 0 | self.j > 4",
    "V": "self.v | self.w | self.h",
    "G": "self.g",
    "L": "self.nums | self.other",
    "A": "self.v[self.v > 0] | self.w[: action + 1] | self.g[action % 4, self.j % 5 :]",
    "R": "self.np_random | self.np_random | self.own | self.legacy",
    "N": "self.np_random | self.own",
}
FORMS = {
    "I": """
        ({I} + {I}) | ({I} - {I}) | ({I} * {I}) | ({I} // {I}) | ({I} % 5) | abs({I})
        ({I} & 6) | min({I}, {I}) | max({I}, {I}) | int({F}) | round({F}) | int({B})
        ({I} if {B} else {I}) | len({L}) | sum({L}) | max({L}, default=0) | {L}.count({I})
        self.nums[{K}] | self.clamp({I}) | self.g[{K}, {K}] | {G}.sum() | np.count_nonzero({G})
        np.argmax({V}) | len({A}) | {A}.size | self.counts.get({I}, 0) | self.tally[{K}]
        len(self.seen) | self.stats['hp'] | self.pos[{K} % 2] | self.rows[{K}][0]
        self.chosen.x | sum(e.x for e in self.units) | (self.mood + {I})
        TABLE[{I} % 40][action % 3][0][1] | {N}.integers({I}, 9) | self.legacy.randint(1, 9)
        {R}.choice(5) | {R}.poisson(2.5) | {N}.binomial(9, 0.3)
        {R}.choice([4, 5, 6], p=[0.2, 0.3, 0.5]) | next((k for k in {L} if k > {I}), -1)
        Point({I}, {I}).y | np.argmax({A}) | (2 ** {K} // 1)
        self.g[{K} : {I}, {K} : {I}].sum() | len(np.argwhere({G} == 1)) | {R}.choice({L})
        len(set({L})) | np.searchsorted([0.0, 1.0, 2.0], {F})
        np.unravel_index(action, (2, 3))[1] | self.mood.value
        sum(k * e for k, e in enumerate({L})) | sum(a * b for a, b in zip({L}, {L}))
        (self.maybe or 0) | {N}.integers(-3, 9, dtype=np.int8)
        min({L}, key=lambda k: abs(k - 2), default=1)""",
    "K": "({I} % 3) | self.clamp({I}, 3)",
    "F": """
        ({F} + {F}) | ({F} - {I}) | ({F} * {F}) | ({F} / {F}) | ({I} / 3) | ({F} % 1.5) | -{F}
        math.sin({F}) | np.tanh({F}) | math.sqrt(abs({F})) | max({F}, {F}) | np.clip({F}, -1, 1)
        {V}[{K}] | {V}.sum() | {V}.mean() | np.linalg.norm({V}) | ({V} @ {V}) | {A}.sum()
        {A}.max() | np.mean({A}) | sum(self.recent) | np.mean(self.recent) | self.stats['gold']
        self.chosen.hp | self.body.speed | self.arrays[-1][{K}] | SERIES[t * 3]
        SERIES[t : t + self.size].mean() | {R}.random() | {R}.normal({F}, 2)
        {R}.uniform(-1, 1) | {R}.exponential(2) | {N}.beta(2, 3) | {N}.gamma(1.5)
        {R}.lognormal() | {R}.laplace() | np.median({V}) | np.sum({L}) * 0.5
        np.interp({F}, [0, 1, 3], [1.0, -2.0, 0.7]) | ({F} if {B} else {I})
        (self.f * self.mood)""",
    "B": """
        ({I} < {I}) | ({F} >= {F}) | ({I} == {F}) | (not {B}) | ({B} and {B}) | ({B} or {B})
        ({I} in {L}) | (({K}, {K}) in self.cells) | (({K}, {K}) in self.seen)
        ({I} in self.counts) | ({V} > {F}).any() | ({A} > 0).all() | any(k > {I} for k in {L})
        ({L} == {L}) | bool({L}) | (self.word == 'b') | (self.mood == Mood.WILD)
        (self.side is Side.LEFT) | (self.maybe is None) | (MAP[{K}, {K}] == '#')
        (self.pos < ({K}, {K})) | np.array_equal({V}, {V}) | ({L} < {L})
        math.isclose({F}, {F}, abs_tol=0.5) | np.allclose({V}, {V})
        (self.chosen in self.units) | self.action_space.contains({I})
        (self.nums is self.other) | ([{K}, {K}] in self.rows)
        any(e is self.chosen for e in self.units) | (self.g[{K}, {K}] == Mood.WARY)""",
    "V": """
        ({V} + {V}) | ({V} * {F}) | ({V} - {I}) | np.abs({V}) | np.tanh({V}) | {V}.copy()
        {V}[::-1] | np.where({V} > 0, {V}, {F}) | np.clip({V}, -2, 2) | np.roll({V}, {I})
        np.sort({V}) | np.array([{F}, {F}, {I}, 1.0]) | {R}.normal(size=4)
        {R}.permutation({V}) | self.body.at | self.arrays[-1] | SERIES[t : t + 4]
        np.concatenate([{V}[:2], {V}[2:]]) | np.cumsum({V}) | ({G} @ np.arange(5.0))
        (np.outer({V}, {V}) @ {V}) | np.pad({V}[1:3], 1) | {G}.mean(axis=1)
        {V}[np.argsort({V})] | {R}.choice({V}, 4, replace=False) | np.linalg.norm({G}, axis=1)""",
    "G": """
        np.roll({G}, {I}, axis=1) | np.flipud({G}) | ({G} + {I}) % 3 | {G}.copy()
        np.rot90({G}, 2) | np.where({G} == {K}, 0, {G}) | {R}.permutation({G})
        np.pad({G}, 1, 'edge')[{K} % 2 :][:4, :5]""",
    "L": """
        [k + {I} for k in {L}] | [k for k in {L} if k != {I}] | {L}[{K} :] | {L}[: {I}]
        {L}[::-1] | sorted({L}) | sorted({L}, key=lambda k: k % 3, reverse=True)
        ({L} + {L})[:9] | list({L}) | [{I}, {I}] | [0] * action | list(range({K}, 4))
        list(self.counts) | [e.x for e in self.units] | np.flatnonzero({V} > 0).tolist()
        [k for row in self.rows for k in row] | list(reversed({L})) | list(self.counts.values())
        {R}.choice(9, 3, replace=False).tolist() | list(map(abs, {L}))""",
    "A": """
        {V}[{V} < {F}] | {V}[{K} : {I}] | ({A} * {F}) | np.abs({A}) | np.array({L})
        {G}[{G} > 0] | np.where({G} == 1)[1] | np.concatenate([{A}, {V}]) | np.sort({A})
        np.unique({G}) | {A}[1:] | np.cumsum({A}) | {V}[[k % 4 for k in {L}]]
        np.arange(action) | self.g[{K} :, : {I}].flatten() | np.argwhere({G} == 0).sum(axis=1)
        np.diff({A}) | {R}.random(action)""",
}
STATEMENTS = """
    self.i = {I} % 100 | self.j = {I} | self.i += {I} | self.n = np.int64({I}) | t = {K} % 9
    self.x = {F} | self.x += {F} | self.f = np.float32({F}) | u = {F} | reward += {F}
    reward -= {I} | self.maybe = {I} if {B} else None | self.word = 'abc'[{K}]
    self.mood = Mood({I} % 3) | self.side = Side.RIGHT if {B} else Side.LEFT
    self.pos = ({K}, {K}) | t, self.j = self.pos | self.v = {V} | self.w = {V} | self.v += {V}
    self.w[{K}] = {F} | self.h *= 0.5 | self.w = self.v | self.v[self.v > {F}] = 0
    self.w[self.v < 0] += 1 | self.w[{K} : {I}] = {F} | self.v[1:] = self.v[:-1] | self.g = {G}
    self.g[{K}, {K}] = {K} | self.g[{K} : {I}, {K} :] += 1 | {R}.shuffle(self.g)
    self.g[np.where(self.g == {K})] = 1 | self.w[[k % 4 for k in {L}]] = {F}
    {R}.shuffle(self.v) | self.nums = {L} | self.other = {L} | self.nums.append({I})
    self.other.append({K}) | self.nums.sort() | self.nums[{K}] = {I}
    self.nums.insert({I}, {I}) | self.other += {L}[:2] | self.other.clear()
    self.nums.reverse() | {R}.shuffle(self.nums) | del self.nums[3:]
    self.nums[:2] = [{I}, {I}] | t = self.other.pop() % 9 if self.other else 0
    self.nums.remove({I}) if {B} and {B} else None | self.rows[{K}][0] += 1
    self.rows.append([{K}, {I}]) | self.rows[0] = self.rows[-1]
    self.rows = copy.deepcopy(self.rows) | self.rows.append(self.nums)
    self.cells.insert(0, self.pos) | self.cells = self.cells[:3] | self.arrays.append({V})
    self.arrays[{K} % len(self.arrays)][1] += 1 | self.recent.append({F})
    self.recent.appendleft({F}) | self.counts[{I}] = {I} | self.tally[{K}] += 1
    self.counts.pop({I}, None) | self.counts.setdefault({K}, 1) | self.stats['hp'] -= {K}
    self.counts = {k: k + {I} for k in {L}} | self.stats['gold'] += {F}
    self.stats['late'] = {I} | self.seen.add(({K}, {K})) | self.seen.discard(({K}, {K}))
    self.seen.clear() if {B} else None | self.units.append(Unit({I}, {F})) | self.chosen.x += 1
    self.chosen.trail.append({K}) | self.units = [e for e in self.units if not e.hit(0.2)]
    self.units.append(self.chosen)
    self.chosen = self.units[{I} % len(self.units)] if self.units else Unit(0)
    self.body = Body({V}) | self.body.at += {V} | self.body.at = {V} | self.own = self.np_random
    done = {B} and {B} and {B} | info['a'] = {I} | info['b'] = {F} | info['c'] = {V}.copy()
    info['d'] = self.word | info['e'] = {B} | assert {B} or {B} or {B} or t != 5
    info['f'] = {A}.sum()"""
BLOCKS = """
    if {B}: | if {B}: | for k in range({K}): | for k in range(3): | for k in list({L})[:5]:
    for row in self.rows[:4]: | for k, e in enumerate({V}): | for e in {A}:
    while {R}.random() < 0.4: | for k, e in list(self.counts.items())[:3]:
    for e in reversed(self.units[:3]):"""


def choices(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(" | ")]


def expand(rng, template, depth):
    def one(found):
        kind = found[1]
        table = FORMS if kind in FORMS and depth and rng.random() < 0.55 else ATOMS
        text = expand(rng, rng.choice(choices(table[kind])), depth - 1 if depth else 0)
        return f"({text})" if " " in text else text

    return re.sub(r"\{([A-Z])\}", one, template)


def block(rng, count, indent, in_loop=False):
    lines = []
    for _ in range(count):
        if len(indent) < 16 and rng.random() < 0.25:
            head = expand(rng, rng.choice(choices(BLOCKS)), 1)
            is_loop = not head.startswith("if")
            lines += [
                indent + head,
                *block(rng, rng.randint(1, 2), indent + "    ", in_loop or is_loop),
            ]
            if rng.random() < 0.3:
                lines += [f"{indent}else:", *block(rng, 1, indent + "    ", in_loop)]
        elif rng.random() < (0.2 if in_loop else 0.03):
            leaving = (
                rng.choice(["break", "continue"])
                if in_loop
                else "return self.w + 1, 1, False, False, {}"
            )
            lines.append(f"{indent}if {expand(rng, '{B}', 1)}: {leaving}")
        else:
            lines.append(indent + expand(rng, rng.choice(choices(STATEMENTS)), 2))
    return lines


def write(seed):
    """The source of a module with the class `Env`, and the attributes that it uses."""
    rng = random.Random(seed)
    body = "\n".join(block(rng, rng.randint(2, 7), " " * 8))
    names = [name for name in STATE if name == "w" or re.search(rf"self\.{name}\b", body)]
    starts = "".join(f"        self.{name} = {STATE[name]}\n" for name in names)
    if rng.random() < 0.15:
        starts += "        self.in_python = hash(1.5)\n"
    source = f"""{HEAD}
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
{starts}        return np.array(self.w, float), {{}}

    def step(self, action):
        self.t += 1
        t, u, reward, done, info = self.t, 0.1 * self.t, 0, False, {{}}
{body}
        return np.array(self.w, float), reward, done, self.t >= 25, info
"""
    return source, names


def load(source, name):
    module, file = types.ModuleType(name), f"<{name}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    sys.modules[name] = module
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


def picture(obj, seen):
    """Plain data that shows each type, bit, order and second name."""
    if isinstance(obj, tuple):
        return [type(obj).__name__, *(picture(each, seen) for each in obj)]
    if isinstance(obj, float | np.floating) and obj != obj:
        return type(obj).__name__, "nan"
    if obj is None or isinstance(obj, int | float | str | np.generic) or hasattr(obj, "_value_"):
        return type(obj).__name__, repr(obj)
    if isinstance(obj, np.ndarray):
        return str(obj.dtype), repr(obj.tolist())
    if id(obj) in seen:
        return "again", seen[id(obj)]
    seen[id(obj)] = len(seen)
    if isinstance(obj, np.random.Generator):
        return obj.bit_generator.state
    if isinstance(obj, np.random.RandomState):
        return picture(obj.get_state(), seen)
    items = (
        obj.items()
        if isinstance(obj, dict)
        else obj
        if hasattr(obj, "__iter__")
        else sorted(vars(obj).items())
    )
    return [type(obj).__name__, *[picture(each, seen) for each in list(items)]]


def outcome(call):
    try:
        return call()
    except Exception as error:
        return type(error).__name__


def has_exploded(env):
    """A list that doubles in each step would keep Python busy for hours."""
    return any(type(each) is list and len(each) > 20_000 for each in vars(env).values())


def compare(ours, theirs, names, rng, tally):
    backend = ours._backend
    for episode in range(3):
        oracle.assert_same(ours.reset(seed=episode), theirs.reset(seed=episode), "reset")
        for step in range(60):
            actions = np.array([rng.randrange(5) for _ in theirs.envs])
            got, wanted = (outcome(functools.partial(e.step, actions)) for e in (ours, theirs))
            oracle.assert_same(got, wanted, f"step {step}")
            if isinstance(wanted, str) or any(map(has_exploded, theirs.envs)):
                break
            tally.steps += len(actions)
            tally.episodes += int((wanted[2] | wanted[3]).sum())
            for env, own in enumerate(theirs.envs) if rng.random() < 0.1 or step == 59 else ():
                (backend.state_out if rng.random() < 0.3 else backend.residence.look)(env)
                pair = (
                    {name: vars(each)[name] for name in names} for each in (backend.envs[env], own)
                )
                got, wanted = (picture(each, {}) for each in pair)
                assert got == wanted, f"after step {step}, env {env} has\n{got}\nand not\n{wanted}"


def check(seed, tally=None):
    """Raises if the two differ. Gives "C", "partly" or the reason why the env is not translated."""
    source, names = write(seed)
    module, rng = load(source, f"program_{seed}"), random.Random(seed)
    factories = [functools.partial(module.Env, number) for number in range(3)]
    mode = rng.choice(["NextStep", "SameStep"])
    with warnings.catch_warnings(), contextlib.ExitStack() as stack:
        warnings.simplefilter("ignore")
        stack.callback(sys.modules.pop, module.__name__)
        envs = [make() for make in factories]
        blueprint = own_envs.blueprint_for(envs)
        try:
            translation = translate(envs, blueprint)
        except NoKernelError as refusal:
            if refusal.__cause__:
                raise
            return re.sub(r"^.*?line \d+: ", "", str(refusal))
        backend = StackBackend(
            blueprint, translation, Options(3, num_workers=0, autoreset_mode=mode)
        )
        ours = stack.enter_context(SharedVectorEnv(backend, ""))
        twin = load(source, module.__name__)  # since a program may write into a global array
        sys.modules[module.__name__] = module
        others = [functools.partial(twin.Env, number) for number in range(3)]
        theirs = oracle.Oracle(others, autoreset_mode=mode)
        compare(ours, theirs, names, rng, tally or oracle.Tally())
        return "partly" if any(each.is_gap for each in translation.exits) else "C"


def main(first, count):
    tally = collections.Counter()
    for seed in range(first, first + count):
        try:
            tally[check(seed)[:110]] += 1
        except Exception as error:
            tally["FAULT"] += 1
            print(f"Seed {seed}: {str(error)[:600]}", flush=True)
    print(*(f"{times:6} {what}" for what, times in tally.most_common()), sep="\n")
    return int("FAULT" in tally)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
