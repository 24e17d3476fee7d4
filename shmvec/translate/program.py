"""Translates `step` and `reset` until the survey has nothing more to learn, and writes the C."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from shmvec.kernels.blueprint import Blueprint
from shmvec.translate import aliases, attributes
from shmvec.translate.code import indent
from shmvec.translate.context import Context
from shmvec.translate.core import Core
from shmvec.translate.edges import Actions, Results
from shmvec.translate.errors import Exit, Refusal, Restart
from shmvec.translate.flow import Join
from shmvec.translate.heap.transfer import Layout
from shmvec.translate.operations import (  # noqa: F401
    algebra,
    builtin,
    choosing,
    containers,
    creation,
    gym,
    heap,
    indexing,
    numbers,
    objects,
    opencv,
    ragged,
    random,
    reductions,
    shapes,
    ufuncs,
)
from shmvec.translate.places import Place
from shmvec.translate.records import LARGEST_SMALL, Keeper, detached
from shmvec.translate.survey import Survey
from shmvec.translate.values import NONE, Array, Entries, Live, Ref, Value, parts, same

_MOST_PASSES = 200
RESET_ARGUMENTS: dict[str, Callable[[], dict[str, Value]]] = {
    "none": lambda: {"seed": NONE, "options": NONE},
    "empty": lambda: {"seed": NONE, "options": Ref(Entries({}))},
}
"""How a vector env calls `reset` without a seed, unless it is an autoreset."""


@dataclass
class Program:
    source: str
    exits: list[Exit]
    """By their number in the C."""
    survey: Survey
    core: Core
    actions: Actions
    results: Results
    resets_in_c: bool
    plain_resets: frozenset[str]
    """Those of `RESET_ARGUMENTS` that make no difference to the wrappers."""
    heap: Layout | None


def write_program(
    envs: Sequence[Any],
    cores: Sequence[Any],
    blueprint: Blueprint,
    resets: Sequence[str],
    fresh: Sequence[Any] | None = None,
) -> Program:
    """Of `RESET_ARGUMENTS`, only the `resets` can turn out plain. Each costs a translation."""
    survey = Survey(envs, fresh)
    core = Core(blueprint, survey.own_node(cores))
    actions = Actions(envs[0].action_space)
    is_scouting = not survey.is_whole
    for _ in range(_MOST_PASSES):
        survey.begin()
        current = _Pass(survey, core, actions, Results(envs[0].observation_space))
        try:
            if is_scouting:
                is_scouting = current.scout()
            elif program := current.run(resets):
                return program
        except Restart:
            continue
    raise Refusal(Exit("limit", f"The types do not settle in {_MOST_PASSES} passes."))


class _Pass:
    def __init__(self, survey: Survey, core: Core, actions: Actions, results: Results) -> None:
        self._survey, self._core, self._actions, self._results = survey, core, actions, results
        self._exits: dict[Exit, int] = {}

    def scout(self) -> bool:
        """Gives whether `step` alone has taught the survey more. A wrapper's `reset` often takes
        steps of its own, and then costs several times as much."""
        self._function("step", lambda cx: ([self._actions.value(cx)], {}))
        return self._survey.changed

    def run(self, other_resets: Sequence[str]) -> Program | None:
        survey, results = self._survey, self._results
        reset, resets = self._function("reset", lambda cx: ([], {}))
        step, steps = self._function("step", lambda cx: ([self._actions.value(cx)], {}))
        if survey.is_whole and not steps and step.taken[-1] in step.final_gaps:
            raise Refusal(step.taken[-1])
        if survey.changed:
            return None
        for subject in survey.shared_writes.keys() & survey.read_in_c:
            raise Refusal(survey.shared_writes[subject])
        aliases.require_unchanged(survey)
        if not steps:
            causes = [*([] if resets else reset.taken), *step.taken][::-1]
            raise Refusal(next((each for each in causes if each.is_gap), causes[0]))
        plain = frozenset(name for name in other_resets if self._is_plain(name, reset))
        if survey.changed:
            return None
        layout = Layout(survey) if survey.heap.is_used else None
        source = self._source(step, reset, layout)
        return Program(
            source,
            [*self._exits],
            survey,
            self._core,
            self._actions,
            results,
            resets,
            plain,
            layout,
        )

    def _is_plain(self, arguments: str, reset: Context) -> bool:
        given = RESET_ARGUMENTS[arguments]()
        if all(same(value, NONE) for value in given.values()) and all(
            _defaults_to_none(env, given) for env in self._survey.root.objects
        ):
            return True
        cx, _ = self._function("reset", lambda cx: ([], RESET_ARGUMENTS[arguments]()))
        return cx.code.finish("reset", []) == reset.code.finish("reset", [])

    def _function(
        self, name: str, arguments: Callable[[Context], tuple[list[Value], dict[str, Value]]]
    ) -> tuple[Context, bool]:
        """Also gives whether any path reaches the end."""
        cx, end = Context(self._survey, self._exits, self._core), Join(None)
        give = self._results.give_step if name == "step" else self._results.give_reset

        def whole() -> None:
            args, kwargs = arguments(cx)
            result = cx.call(attributes.read(cx, Live(self._survey.root), name), *args, **kwargs)
            if cx.has_left:
                return
            cx.code.locate("results", 0)
            cx.split(result, lambda each: give(cx, cx.items(each)))
            _commit(cx)
            cx.code.emit("return SHMVEC_FINISHED;")

        cx.attempt(whole, end)
        return cx, bool(end.arrivals)

    def _source(self, step: Context, reset: Context, layout: Layout | None) -> str:
        survey = self._survey
        declarations, columns = self._results.close()
        head = [
            "/* Translated from Python by shmvec. */",
            *(f"#include <shmvec/{header}>" for header in sorted(survey.tables.headers)),
            "#include <shmvec/translated_random.h>",
            "",
            *survey.state.close(),
            *(layout.declarations() if layout else ()),
            *self._actions.declaration,
            *declarations,
            *survey.tables.declarations,
        ]
        prologue = [
            f"{name}_record *{name} = (void *)call->{name};"
            for name in ("state", "action", "result")
        ]
        functions = [
            cx.code.finish(name, prologue + columns)
            for name, cx in (("step", step), ("reset", reset))
        ]
        tail = [
            "#define LARGER(a, b) ((sizeof(a) > sizeof(b) ? sizeof(a) : sizeof(b)) / 64 * 64 + 64)",
            '__attribute__((visibility("default"))) const shmvec_program shmvec_translated = {',
            ".step = step,",
            ".reset = reset,",
            ".state_size = sizeof(state_record),",
            f".small_size = {survey.state.small_size},",
            ".frame_size = LARGER(step_frame, reset_frame),",
            ".scratch_size = LARGER(step_scratch, reset_scratch),",
            ".action_size = sizeof(action_record),",
            ".result_size = sizeof(result_record),",
            "};",
        ]
        return "\n".join([indent(head), *functions, indent(tail)])


def _defaults_to_none(env: Any, names: Iterable[str]) -> bool:
    """Whether `reset` has these as keyword-only parameters, as Gymnasium declares them."""
    function = inspect.getattr_static(env, "reset")
    defaults = function.__kwdefaults__ if inspect.isfunction(function) else None
    return all((defaults or {}).get(name, ...) is None for name in names)


def _commit(cx: Context) -> None:
    """Moves what the call has assigned into the state."""
    survey = cx.survey
    assigned = {key: value for key, value in cx.store.items() if isinstance(key, Place)}
    assigned = {p: v for p, v in assigned.items() if not same(v, survey.value(p))}
    aliases.keep_identities(cx, assigned)
    assigned = {p: v if p.is_heap else detached(v, cx.store) for p, v in assigned.items()}
    aliases.note_arrays(survey, assigned)
    pairs = [(survey.value(p), value) for p, value in assigned.items() if survey.admit(p, value)]
    for target, _ in pairs:
        for part in parts(target, {}):
            if isinstance(part, Array) and part.size * part.dtype.itemsize > LARGEST_SMALL:
                cx.remember(part.text, part.size)
    Keeper(cx.code, survey.state, "").assign_at_once(pairs, {})
    cx.code.emit(*(f"{flag} = 1;" for each in assigned if (flag := survey.use(each).is_rebound)))
    if survey.heap.is_used:
        cx.code.emit("shmvec_settle(HEAP, layouts, roots);")
