"""`shmvec new`."""

import argparse
import keyword
import re
import sys
from pathlib import Path
from string import Template

import shmvec

HELP = "Write a folder with a working kernel, its test and its packaging."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="to be made; its name becomes the env's")


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder
    name = folder.name.replace("-", "_")
    if not re.fullmatch(r"[A-Za-z]\w*(?<!_)", name, re.ASCII) or keyword.iskeyword(name):
        raise ValueError(f"{folder.name!r} cannot name a Python package. Try one like grid_walk.")
    id = "".join(word[:1].upper() + word[1:] for word in name.split("_")) + "-v0"
    if name in (*sys.stdlib_module_names, "shmvec") or id in shmvec.list_kernels():
        raise ValueError(f"The package name {name} or the id {id} is taken. Choose another name.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} already exists. Choose another name, or remove it.")

    folder.mkdir(parents=True, exist_ok=True)
    for template in sorted(Path(__file__).with_name("scaffold").glob("*.in")):
        target = folder / template.stem.replace("NAME", name)
        target.write_text(Template(template.read_text()).substitute(name=name, id=id))
        print(f"Wrote {target}")
    source = folder / f"{name}.c"
    print(
        f"\nCheck it:\n    shmvec check {source}\nUse it:\n"
        f'    shmvec.register("{id}", source="{source}")\n    envs = shmvec.make_vec("{id}", 4096)'
    )
    return 0
