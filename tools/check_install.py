"""Installs shmvec as a user would, and runs it outside the checkout.

    python tools/check_install.py [--python python3.10] [wheel] [sdist] [git]

The wheel is the one that `make wheel` has left in dist/, and it is first used with no compiler in
reach. The git install is of the last commit.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROUTES = ("wheel", "sdist", "git")
OWN_KERNEL = """
import shmvec
shmvec.register("Gridwalk-v0", source="gridwalk/gridwalk.c")
shmvec.make_vec("Gridwalk-v0", 4096).reset()
"""


class User:
    """Someone with an empty folder, a new virtual environment and an empty cache of kernels."""

    def __init__(self, python: str, folder: Path) -> None:
        self.folder, self.scripts = folder, folder / "venv" / "bin"
        self.environment = dict(os.environ, SHMVEC_CACHE_DIR=str(folder / "cache"))
        self.environment.pop("PYTHONPATH", None)
        # With the sources under its base, ccache knows them from an earlier build.
        self.environment |= {"TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder)}
        self.run(python, "-m", "venv", "venv")

    def run(self, *command: object, has_compiler: bool = True) -> None:
        environment = self.environment
        if not has_compiler:
            environment = {**environment, "PATH": str(self.scripts), "CC": ""}
        subprocess.run(list(map(str, command)), cwd=self.folder, env=environment, check=True)

    def python(self, *arguments: object, has_compiler: bool = True) -> None:
        self.run(self.scripts / "python", *arguments, has_compiler=has_compiler)

    def install(self, *arguments: object, has_compiler: bool = True) -> None:
        pip = ("-m", "pip", "--disable-pip-version-check", "install", "--quiet")
        self.python(*pip, *arguments, has_compiler=has_compiler)

    def program(self, code: str, has_compiler: bool = True) -> None:
        # As a file, since a worker that is not forked imports the main script again.
        (self.folder / "example.py").write_text(code, encoding="utf-8")
        self.python("example.py", has_compiler=has_compiler)

    def job(self, name: str, has_compiler: bool = True) -> None:
        self.program((ROOT / "tools/installed" / name).read_text(encoding="utf-8"), has_compiler)


def use_wheel_without_a_compiler(user: User) -> None:
    wheels = list(ROOT.glob("dist/shmvec-*manylinux*.whl"))
    if len(wheels) != 1:
        sys.exit("There is no wheel in dist/, or more than one. Run `make wheel`.")
    user.install(wheels[0], has_compiler=False)
    user.job("kernels.py", has_compiler=False)
    user.job("translated.py", has_compiler=False)

    user.install("--no-compile", f"{wheels[0]}[test]", "pyelftools")
    user.job("maths.py", has_compiler=False)
    shutil.copytree(ROOT / "tests", user.folder / "tests")
    shutil.copy(ROOT / "pyproject.toml", user.folder)
    oracle_tests = ("tests/envs/test_oracle.py", "-k", "bit_for_bit")
    user.python("-m", "pytest", "-q", "--numprocesses=2", *oracle_tests, has_compiler=False)


def build_from_source(user: User, route: str) -> None:
    source: object = f"git+{ROOT.as_uri()}"
    if route == "sdist":
        user.run(sys.executable, "-m", "build", "--quiet", "--sdist", "--outdir", "dist", ROOT)
        (source,) = (user.folder / "dist").iterdir()
    user.install(source)
    user.job("kernels.py")


def check(route: str, user: User, engines: bool) -> None:
    if route == "wheel":
        use_wheel_without_a_compiler(user)
    else:
        build_from_source(user, route)
    user.job("translated.py")
    user.run(user.scripts / "shmvec", "new", "gridwalk")
    user.run(user.scripts / "shmvec", "check", "gridwalk/gridwalk.c")
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for code in [OWN_KERNEL, *re.findall(r"^```python\n(.*?)^```", readme, re.DOTALL | re.M)]:
        user.program(code)
    if engines:
        user.install("--no-compile", "gymnasium[mujoco]")
        user.job("engines.py", has_compiler=False)
    version = subprocess.check_output([user.scripts / "python", "-VV"], text=True).strip()
    print(f"{route} on {version}: works")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="*", metavar="ROUTE", help=f"some of {ROUTES}; else all")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--no-mujoco", action="store_true", help="for a Python that it lacks")
    arguments = parser.parse_args()
    for route in arguments.routes or ROUTES:
        if route not in ROUTES:
            parser.error(f"{route!r} is not one of {ROUTES}")
        with tempfile.TemporaryDirectory() as folder:
            check(route, User(arguments.python, Path(folder)), not arguments.no_mujoco)


if __name__ == "__main__":
    main()
