"""The stored measurements, and ways to look things up in them."""

import json
from pathlib import Path
from typing import Any

from shmvec.cli.benchmark.contenders import SHMVEC
from shmvec.cli.benchmark.race import Result, fastest

Row = dict[str, Any]


class Record:
    """Sections by name. Each has its `rows`, and says when and on what it was measured."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.sections: dict[str, Row] = json.loads(path.read_text()) if path.exists() else {}

    def store(self, name: str, section: Row) -> None:
        self.sections[name] = section
        draft = self._path.with_suffix(".tmp")
        draft.write_text(json.dumps(_rounded(self.sections), indent=1) + "\n")
        draft.replace(self._path)

    def rows(self, section: str) -> dict[str, Row]:
        return self.sections.get(section, {}).get("rows", {})

    def results(self, section: str, label: str) -> list[Result]:
        return results_of(self.rows(section).get(label, {}))


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def results_of(row: Row) -> list[Result]:
    return [Result(**result) for result in row.get("results", ())]


def with_setting(results: list[Result], setting: str) -> Result | None:
    return next((r for r in results if r.name == SHMVEC and r.setting == setting), None)


def through_workers(results: list[Result]) -> Result | None:
    """The best of the settings in which the caller steps no env."""
    own = [r for r in results if r.name == SHMVEC and r.setting.startswith("num_workers=")]
    own = [result for result in own if result.setting != "num_workers=0"]
    return fastest(own) or next(iter(own), None)


def fastest_peer(results: list[Result]) -> Result | None:
    return fastest(result for result in results if result.name != SHMVEC)
