"""`shmvec new`."""

import argparse
import contextlib
import importlib.util
import keyword
import re
import shlex
import sys
from importlib import metadata
from pathlib import Path
from string import Template

import gymnasium

import shmvec

HELP = "Write a folder with a working kernel, its test and its packaging."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="to be made; its name becomes the env's")
    parser.add_argument("--agents", action="store_true", help="an env with several agents")


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder
    name = folder.name.replace("-", "_")
    if not re.fullmatch(r"[A-Za-z]\w*(?<!_)", name, re.ASCII) or keyword.iskeyword(name):
        raise ValueError(f"{folder.name!r} cannot name a Python package. Try one like grid_walk.")
    id = "".join(word[:1].upper() + word[1:] for word in name.split("_")) + "-v0"
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} already exists. Choose another name, or remove it.")
    if owner := _owner_of(name, folder):
        raise ValueError(f"The package name {name} is taken by {owner}. Choose another name.")
    if id in gymnasium.registry or id in shmvec.list_kernels():
        raise ValueError(f"The id {id} is taken. Choose another name.")

    folder.mkdir(parents=True, exist_ok=True)
    scaffold = Path(__file__).with_name("scaffold")
    for template in sorted(scaffold.glob("*.in")):
        if arguments.agents and (own := scaffold / "agents" / template.name).exists():
            template = own
        target = folder / template.stem.replace("NAME", name)
        target.write_text(Template(template.read_text()).substitute(name=name, id=id))
        print(f"Wrote {target}")
    source = str(folder / f"{name}.c")
    word = shlex.quote(f"./{source}" if source.startswith("-") else source)
    make = "shmvec.pettingzoo.make_vec" if arguments.agents else "shmvec.make_vec"
    print(
        f"\nCheck it:\n    shmvec check {word}\nUse it:\n"
        f'    shmvec.register("{id}", source={source!r})\n    envs = {make}("{id}", 4096)'
    )
    return 0


def _owner_of(name: str, folder: Path) -> str | None:
    """What a package of that name would hide when imported, or replace when installed."""
    if name in sys.stdlib_module_names:
        return "Python's standard library"
    if (neighbour := folder.with_name(f"{name}.py")).exists():
        return str(neighbour)
    if spec := importlib.util.find_spec(name):
        # An empty folder counts as a package too, and it may be the one that we are to fill.
        for place in spec.submodule_search_locations or [str(spec.origin)]:
            if Path(place).resolve() != folder.resolve():
                return place
    with contextlib.suppress(metadata.PackageNotFoundError):
        return f"the installed project {metadata.distribution(name).name}"
    return None
