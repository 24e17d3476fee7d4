"""Installs shmvec as a user would, and runs the README's examples outside the checkout.

    python tools/check_install.py [--python python3.10] [wheel] [sdist] [git]

The git install is of the last commit. The compiler is `$CC`'s.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROUTES = ("wheel", "sdist", "git")
MAIN_JOB = """
import sys
import gymnasium, numpy, shmvec
from shmvec.oracle import compare, oracle_for

if __name__ == "__main__":
    assert shmvec.__file__.startswith(sys.prefix), shmvec.__file__
    factories = [lambda: gymnasium.make("CartPole-v1")] * 4
    for backend in ("kernel", "python"):
        for envs in (
            shmvec.make_vec("CartPole-v1", 4, backend=backend, num_workers=2),
            shmvec.AsyncVectorEnv(factories, backend=backend),
        ):
            with envs:
                assert envs.backend == backend, envs.backend_reason
                assert compare(envs, oracle_for("CartPole-v1", 4), steps=200).episodes > 4

    envs = shmvec.make_vec("CartPole-v1", num_envs=4096, backend="kernel")
    last = gymnasium.make("CartPole-v1")
    assert (envs.reset(seed=0)[0][-1] == last.reset(seed=4095)[0]).all()
    assert (envs.step(numpy.ones(4096, int))[0][-1] == last.step(1)[0]).all()
    shmvec.make_vec("LunarLander-v3", 8, backend="kernel").reset()  # Box2D is not installed
    shmvec.register("Gridwalk-v0", source="gridwalk/gridwalk.c")
    shmvec.make_vec("Gridwalk-v0", 4096).reset()
"""


def run(*command: object, cwd: Path) -> None:
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment["XDG_CACHE_HOME"] = str(cwd / "cache")
    subprocess.run(list(map(str, command)), cwd=cwd, env=environment, check=True)


def check(route: str, python: str, folder: Path) -> None:
    run(python, "-m", "venv", "venv", cwd=folder)
    scripts = folder / "venv" / "bin"
    install = (scripts / "python", "-m", "pip", "--disable-pip-version-check", "install", "--quiet")
    source: object = f"git+{ROOT.as_uri()}"
    if route != "git":
        run(sys.executable, "-m", "build", "--quiet", f"--{route}", "-o", "dist", ROOT, cwd=folder)
        (source,) = (folder / "dist").iterdir()
    run(*install, source, cwd=folder)
    run(scripts / "shmvec", "new", "gridwalk", cwd=folder)
    run(scripts / "shmvec", "check", "gridwalk/gridwalk.c", cwd=folder)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for code in [*re.findall(r"^```python\n(.*?)^```", readme, re.DOTALL | re.MULTILINE), MAIN_JOB]:
        # As a file, since a worker that is not forked imports the main script again.
        (folder / "example.py").write_text(code, encoding="utf-8")
        run(scripts / "python", "example.py", cwd=folder)
    version = subprocess.check_output([scripts / "python", "-VV"], text=True).strip()
    print(f"{route} on {version}: works")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="*", metavar="ROUTE", help=f"some of {ROUTES}; else all")
    parser.add_argument("--python", default=sys.executable)
    arguments = parser.parse_args()
    for route in arguments.routes or ROUTES:
        if route not in ROUTES:
            parser.error(f"{route!r} is not one of {ROUTES}")
        with tempfile.TemporaryDirectory() as folder:
            check(route, arguments.python, Path(folder))


if __name__ == "__main__":
    main()
