"""The Python in the README and the manual runs: each page's blocks in order, in one process."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
NEEDS_EXTRAS = re.compile(r"\b(torch|stable_baselines3|ray|sb3|jax|tianshou)\b")
KERNELS = {"toy-text.md": ["FrozenLake-v1", "Taxi-v4"]}  # those that an older Gymnasium lacks


def code_of(page):
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    )


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def pages_with_code(extras):
    return [p for p in PAGES if code_of(p) and bool(NEEDS_EXTRAS.search(code_of(p))) == extras]


def run_page(page, folder):
    if "mpe2" in code_of(page) and sys.version_info < (3, 11):
        pytest.skip("mpe2 needs Python 3.11")
    script = folder / "page.py"
    script.write_text(code_of(page))
    usual = {name: value for name, value in os.environ.items() if name != "SHMVEC_OWN_ENVS"}
    command = [sys.executable, script]
    done = subprocess.run(command, cwd=ROOT, env=usual, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def with_its_kernels(page):
    return pytest.param(page, marks=pytest.mark.kernels(*KERNELS.get(page.name, ())), id=page.name)


@pytest.mark.parametrize("page", list(map(with_its_kernels, pages_with_code(extras=False))))
def test_a_pages_examples_run(page, tmp_path):
    run_page(page, tmp_path)


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
    return anchor in (re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose)
    assert [link for link in links if not leads_somewhere(page, link)] == []
