"""Every operation gives Python's types and bits, on ordinary operands and on edge values."""

import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from shmvec.translate.operations import table, ufuncs
from tests.translate import cases, computed_cases, probe, traps

GROUPS = cases.GROUPS | computed_cases.GROUPS

TESTED_IN_STACKS = ("PassiveEnvChecker.", "OrderedDict.", "Mapping.", "object.__init__")


@pytest.mark.parametrize("group", GROUPS)
def test_c_gives_what_python_gives(group):
    assert probe.differences(GROUPS[group]) == []


@pytest.mark.parametrize("half", [0, 1])
def test_c_does_not_fall_into_traps(half):
    assert probe.differences(traps.FUNCTIONS[half::2], may_leave=True) == []


def test_every_operation_has_a_case():
    for functions in GROUPS.values():
        probe.translation_of(functions)
    entries = [each for key, each in table.FUNCTIONS.items() if key not in probe.operations_run]
    missing = [each.name for each in entries if each.run]
    assert [name for name in missing if not name.startswith(TESTED_IN_STACKS)] == []


def test_an_operation_that_is_slightly_off_is_caught():
    with mock.patch.dict(ufuncs._TEMPLATES, {np.divide: {"f": "{0} * (1 / {1})"}}):
        (found,) = probe.differences((lambda o: o.v / o.w,))
    assert "the oracle's is" in found


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_the_generated_c_passes_the_sanitizers(tmp_path):
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    checks = "address,undefined,float-cast-overflow"
    compiler = tmp_path / "cc"  # unoptimised, so that no access goes unchecked
    compiler.write_text(
        f'#!/bin/sh\nexec cc "$@" -O0 -fsanitize={checks} -fno-sanitize-recover=all\n'
    )
    compiler.chmod(0o755)
    settings = {
        "CC": str(compiler),
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    chosen = "gives_what_python or (stays_in_c and SameStep) or (quick and (Frame or Gray))"
    files = [
        Path(__file__).with_name(f"test_{each}.py") for each in ("own_wrappers", "stock_wrappers")
    ]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qsx",
        "-m",
        "not slow",
        "-k",
        chosen,
        __file__,
        *files,
    ]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
