"""The text of one C function, and where each of its variables lives."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shmvec.translate.errors import Unsupported
from shmvec.translate.values import c_type

MOST_LINES = 40_000
_TOKEN = re.compile(r"\$\d+")
_LARGEST_ON_STACK = 512
_OWED = "on demand: "
_LOOP, _LOOP_END, _YIELD = "for (;;) {", "} /* loop */", "return SHMVEC_WANTS_"


def identifier(name: object) -> str:
    """What C can keep of a user's name. A number must follow it, which makes it no keyword."""
    kept = re.sub(r"[^A-Za-z0-9]+", "_", str(name)).strip("_").lower()[:40]
    return kept if kept[:1].isalpha() else f"v{kept}"


@functools.lru_cache(256)
def _short(file: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", file.rpartition("/")[2])


@dataclass
class Variable:
    dtype: np.dtype[Any]
    count: int | None = None
    is_pointer: bool = False
    name: str = ""
    is_carried: bool = False
    """It takes a value from one round of a loop to the next."""

    def declare(self, name: str) -> str:
        if self.count is not None:
            return f"{c_type(self.dtype)} {name}[{max(1, self.count)}]"
        return f"{c_type(self.dtype)} {'*' if self.is_pointer else ''}{name}"


@dataclass
class Block:
    lines: list["str | Block"] = field(default_factory=list)
    only_for: str | None = None
    """It does nothing but fill this variable, and is dropped if nothing else names that."""


class Code:
    """Until `finish`, a variable is written as `$` and its number."""

    def __init__(self, is_muted: Callable[[], bool] = bool) -> None:
        self._is_muted = is_muted
        self.block = self._body = Block()
        self.variables: dict[str, Variable] = {}
        self.epoch = 0
        """Changes wherever memory may have been written."""
        self.yields = self._labels = self._emitted = 0
        self._comment = self._shown = ""

    def variable(self, kind: Any, count: int | None = None, is_pointer: bool = False) -> str:
        c_type(kind)
        token = f"${len(self.variables)}"
        self.variables[token] = Variable(np.dtype(kind), count, is_pointer)
        return token

    def name(self, text: str, name: str) -> None:
        if (variable := self.variables.get(text)) and not variable.name:
            variable.name = name

    def label(self) -> str:
        self._labels += 1
        return f"join_{self._labels}"

    def locate(self, file: str, line: int) -> None:
        self._comment = f"/* {_short(file)}:{line} */"

    def emit(self, *lines: str) -> None:
        if self._is_muted():
            return
        self._emitted += len(lines)
        if self._emitted > MOST_LINES:
            raise Unsupported(
                f"The program needs more than {MOST_LINES:,} lines of C.", kind="limit", fatal=True
            )
        if self._comment != self._shown and not lines[0].startswith("}"):
            self._shown = self._comment
            self.block.lines.append(self._comment)
        self.block.lines += lines

    def reserve(self, only_for: str | None = None) -> Block:
        """A place here, for lines that are written later."""
        block = Block(only_for=only_for)
        self.block.lines.append(block)
        return block

    @contextlib.contextmanager
    def into(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    @contextlib.contextmanager
    def braces(self, head: str, tail: str = "}") -> Iterator[None]:
        tails = [] if self._is_muted() else [tail]
        if head.startswith("else"):  # nothing may come between it and its `if`
            self._comment = self._shown
        self.emit(f"{head} {{".strip())
        try:
            yield
        finally:
            self.block.lines += tails

    def forever(self) -> contextlib.AbstractContextManager[None]:
        self.epoch += 1
        return self.braces(_LOOP[:-2], _LOOP_END)

    def on_demand(self, array: str, statement: str) -> None:
        """Fills an array when a path first names it. What the statement reads must not change."""
        with self.into(self.reserve(only_for=array)):
            self.emit(f"{_OWED}{array} {self.variable(bool)} {statement}")

    def wait_for_core(self, want: str) -> None:
        self.yields += 1
        self.emit(f"call->resume = {self.yields};", f"{_YIELD}{want};", f"resume_{self.yields}:;")

    def finish(self, name: str, prologue: list[str]) -> str:
        """The function, after the structs `<name>_frame` and `<name>_scratch`."""
        lines = _without_idle_jumps(_with_demands(_needed(self._body)))
        homes: dict[str, list[str]] = {"frame": [], "scratch": [], "": []}
        names = {}
        for number, (token, outlives) in enumerate(self._lifetimes(lines).items()):
            variable = self.variables[token]
            is_large = (variable.count or 0) * variable.dtype.itemsize > _LARGEST_ON_STACK
            home = "frame" if outlives else "scratch" if is_large else ""
            own = f"{identifier(variable.name)}_{number}"
            names[token] = f"{home}->{own}" if home else own
            zero = " = 0" if not home and variable.count is None else ""
            homes[home].append(f"{variable.declare(own)}{zero};")
        text = []
        for home in ("frame", "scratch"):
            text += ["typedef struct {", *(homes[home] or ["char none;"]), f"}} {name}_{home};", ""]
        text += [f"static int32_t {name}(shmvec_call *call) {{", *prologue]
        text += [f"{name}_{home} *{home} = call->{home};" for home in ("frame", "scratch")]
        text += homes[""]
        resumes = [line[7:-2] for line in lines if line.startswith("resume_")]
        text += [f"if (call->resume == {number}) goto resume_{number};" for number in resumes]
        text += [_TOKEN.sub(lambda found: names[found[0]], line) for line in lines]
        return indent([*text, "}"])

    def _lifetimes(self, lines: list[str]) -> dict[str, bool]:
        """For each variable in use, whether it must outlive a return to the runtime."""
        spans: dict[str, list[int]] = {}
        loops: list[tuple[int, int]] = []
        opened, yields, pointed_to = [], [], set()
        for at, line in enumerate(lines):
            tokens = _TOKEN.findall(line)
            for token in tokens:
                spans.setdefault(token, [at, at])[1] = at
            if (
                tokens
                and line.startswith(f"{tokens[0]} = ")
                and self.variables[tokens[0]].is_pointer
            ):
                pointed_to.update(tokens[1:])
            if line == _LOOP:
                opened.append(at)
            elif line == _LOOP_END:
                loops.append((opened.pop(), at))
            elif line.startswith(_YIELD):
                yields.append(at)
        outlives = {}
        for token, (first, last) in spans.items():
            if self.variables[token].is_carried:
                first = min([first, *(start for start, end in loops if start < first < end)]) - 1
            last = max([last, *(end for start, end in loops if first < start <= last)])
            last = len(lines) if token in pointed_to else last
            outlives[token] = any(first < at < last for at in yields)
        return outlives


def _needed(body: Block) -> list[str]:
    """In a loop, a line can serve one that comes before it."""
    used: set[str] = set()
    while True:
        count, lines = len(used), _flatten(body, used)
        if len(used) == count:
            return lines[::-1]


def _with_demands(lines: list[str]) -> list[str]:
    owed: dict[str, str] = {}
    pairs = itertools.pairwise(["", *lines])
    tied = [b for a, b in pairs if a.startswith("#") or b.startswith(("else", "}"))]
    at_once = {
        token for line in tied for token in _TOKEN.findall(line)
    }  # nothing fits before those
    found = []
    for line in lines:
        if line.startswith(_OWED):
            array, flag, statement = line.removeprefix(_OWED).split(" ", 2)
            if array not in at_once:
                owed[array] = f"if ({flag}) {flag} = false, {statement}"
                statement = f"{flag} = true; /* {array} is filled when it is needed */"
            found.append(statement)
        else:
            found += [owed[each] for each in dict.fromkeys(_TOKEN.findall(line)) if each in owed]
            found.append(line)
    return found


def _flatten(block: Block, used: set[str]) -> list[str]:
    """The lines that are needed, last first."""
    kept: list[str] = []
    for line in reversed(block.lines):
        if isinstance(line, str):
            used.update(_TOKEN.findall(line))
            kept.append(line)
        elif line.only_for is None or line.only_for in used:
            kept += _flatten(line, used)
    return kept


def _without_idle_jumps(lines: list[str]) -> list[str]:
    following = [*lines[1:], ""]
    lines = [a for a, b in zip(lines, following, strict=True) if a != f"goto {b[:-2]};"]
    empty = {at for at, pair in enumerate(itertools.pairwise(lines)) if pair == ("else {", "}")}
    lines = [line for at, line in enumerate(lines) if at not in empty and at - 1 not in empty]
    wanted = {f"{line[5:-1]}:;" for line in lines if line.startswith("goto ")}
    return [line for line in lines if not line.startswith("join_") or line in wanted]


def indent(lines: list[str]) -> str:
    depth, text = 0, []
    for line in lines:
        depth -= line.startswith("}")
        text.append(f"{'    ' * depth}{line}".rstrip())
        depth += line.endswith("{")
    return "\n".join(text) + "\n"
