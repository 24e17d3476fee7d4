"""Measures, then writes the JSON, the plots and the tables of docs/performance.md."""

import argparse
import datetime
import sys
import time
from pathlib import Path

from bench.report import envs, plots, tables
from bench.report.record import Record
from bench.report.sections import SECTIONS, Run
from bench.report.targets import targets
from shmvec.cli.benchmark import figures
from shmvec.cli.benchmark.processes import Launcher

_ROOT = Path(__file__).parents[2]
_PAGE = _ROOT / "docs" / "performance.md"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    add(
        "--quick", action="store_true", help="try every row on a few envs, and write to build/bench"
    )
    add("--page-only", action="store_true", help="measure nothing; use the stored JSON")
    add("--output", type=Path, metavar="FOLDER", help="write here in place of docs")
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"there is no section {name!r}. Choose from: {', '.join(SECTIONS)}")
    if arguments.page_only and arguments.sections:
        parser.error("--page-only measures nothing, so it takes no section")
    return arguments


def main() -> int:
    arguments = _arguments()
    output = arguments.output or (_ROOT / "build" / "bench" if arguments.quick else _PAGE.parent)
    folder = output / "performance"
    folder.mkdir(parents=True, exist_ok=True)
    record = Record(folder / "results.json")
    sys.path.append(str(envs.EXAMPLES))

    with Launcher(timeout=60) as launcher:
        run = Run(launcher, arguments.quick)
        for name in () if arguments.page_only else arguments.sections or SECTIONS:
            began = time.monotonic()
            rows = run.section(name)
            seconds = round(time.monotonic() - began)
            about = {"date": str(datetime.date.today()), "seconds": seconds, "quick": run.quick}
            record.store(name, {**about, "machine": figures.machine(), "rows": rows})
            print(f"{name}: done in {seconds} s", file=sys.stderr)

    record = Record(folder / "results.json")  # as stored, since storing rounds the figures
    page = output / _PAGE.name
    page.write_text(tables.fill(_PAGE.read_text("utf-8"), record), "utf-8")
    plots.draw(record, folder)
    gaps = tables.gaps(record)
    for status, what, note in gaps:
        print(f"{status}: {what}: {note}", file=sys.stderr)
    for target in targets(record):
        if target.met is False and not arguments.quick:
            bound = f"{target.relation} {target.show(target.bound)}"
            print(
                f"outside its bound of {bound}: {target.work}: {target.measured}", file=sys.stderr
            )
    print(f"Wrote {page} and {folder}")
    return any(status == "failed" for status, _, _ in gaps)


if __name__ == "__main__":
    sys.exit(main())
