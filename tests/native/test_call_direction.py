"""Calls between C files run one way, so that each can be read without those that use it."""

import collections
import graphlib
import re
from pathlib import Path

CSRC = Path(__file__).parents[2] / "csrc"
NOT_CODE = re.compile(r"/\*.*?\*/|__attribute__\(\(.*?\)\) ?", re.DOTALL)
DEFINITION = re.compile(r"^(\w[\w *]*)\b(\w+)\([^;{]*\) \{$", re.MULTILINE)
INDENTED = re.compile(r"^ .*", re.MULTILINE)  # a declaration is no call


def calls(folder):
    """For each module, which is a C file and its header, the others whose functions it calls."""
    homes, own, called = (collections.defaultdict(set) for _ in range(3))
    for path in folder.rglob("*.[ch]"):
        module = str(path.relative_to(folder).with_suffix(""))
        text = NOT_CODE.sub("", path.read_text())
        for prefix, name in DEFINITION.findall(text):
            own[module].add(name)
            if path.suffix == ".h" or not re.search("static|INLINE", prefix):
                homes[name].add(module)
        called[module].update(re.findall(r"(\w+)\(", "".join(INDENTED.findall(text))))
    return {
        module: {home for name in names - own[module] for home in homes[name]}
        for module, names in called.items()
    }


def test_no_c_modules_call_each_other_in_a_circle():
    graph = calls(CSRC)
    assert {"physics/solve", "physics/world"} <= graph["physics/step"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError, which lists the modules
