"""The page's tables, which go between its `<!-- table NAME -->` and `<!-- end -->` markers."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from bench.report import cases
from bench.report.cases import PACKED, PROCESS_EACH
from bench.report.record import Record, Row, fastest_peer, results_of, through_workers, with_setting
from bench.report.targets import targets
from shmvec.cli.benchmark import figures
from shmvec.cli.benchmark.contenders import ASYNC, ENVPOOL, NUMPY, PUFFERLIB, SB3, SHMVEC, SYNC
from shmvec.cli.benchmark.race import Result, at_its_best

Pick = Callable[[list[Result]], Result | None]
Lines = Iterator[Sequence[str]]

_MARKED = re.compile(r"(<!-- table (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_PEERS = (NUMPY, ENVPOOL, SYNC, ASYNC, PUFFERLIB, SB3)
_RANKS = ("p50", "p99", "p99.9")
_KERNEL: dict[str, Pick] = {
    "shmvec": partial(with_setting, setting="default"),
    "shmvec through workers": through_workers,
}
_PYTHON: dict[str, Pick] = {
    f"shmvec, {setting}": partial(with_setting, setting=setting)
    for setting in (PACKED, PROCESS_EACH)
}


def fill(page: str, record: Record) -> str:
    def text(name: str) -> str:
        return _markdown(TABLES[name](record)) if name in TABLES else _printed(name, record)

    return _MARKED.sub(lambda m: f"{m[1]}{text(m[2])}\n{m[3]}", page)


def _printed(name: str, record: Record) -> str:
    """A script's own output. Lines outside its tables become items of a list."""
    row = record.rows(name).get(name)
    if not row or "printed" not in row:
        return _why_not(row) if row else "Not measured."
    return "\n".join(line if line[:1] in "|" else f"- {line}" for line in row["printed"])


def _markdown(lines: Iterable[Sequence[str]]) -> str:
    header, *body = lines
    if not body:
        return "Not measured."
    rows = (header, ["---"] * len(header), *body)
    cells = ([" ".join(cell.replace("|", "/").split()) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _why_not(row: Row) -> str:
    return f"{row['status']}: {row['note']}"


def _name(result: Result) -> str:
    plain = result.name != SHMVEC and result.name not in (ENVPOOL, PUFFERLIB)
    return result.name if plain else f"{result.name}, {result.setting}"


def _cell(result: Result | None, row: Row) -> str:
    if result is None or result.status == "skipped":
        return ""
    if result.steps_per_second is None:
        return result.status
    mark = "†" if result.warm_up_steps < row["warm_up"] else ""
    return figures.rate(result.steps_per_second).replace(" ", "\N{NO-BREAK SPACE}") + mark


def _summary(record: Record) -> Lines:
    yield "Work", "Measured"
    for target in targets(record):
        yield target.work, target.measured


def _rates(section: str, own: dict[str, Pick], record: Record, prefix: str = "") -> Lines:
    rows = {label: row for label, row in record.rows(section).items() if label.startswith(prefix)}
    every = [result for row in rows.values() for result in results_of(row)]
    present = {result.name for result in every if result.status != "skipped"}
    picks = own | {peer: partial(at_its_best, name=peer) for peer in _PEERS if peer in present}
    yield "Work", *picks, "Against the fastest peer"
    for label, row in rows.items():
        if not (results := results_of(row)):
            yield label, _why_not(row), *[""] * len(picks)
            continue
        ours, peer = results[0].steps_per_second, fastest_peer(results)
        lead = figures.ratio(ours / peer.steps_per_second) if ours and peer else ""
        yield label, *(_cell(pick(results), row) for pick in picks.values()), lead


def _settings(section: str, record: Record, prefix: str = "") -> Lines:
    rows = {label: row for label, row in record.rows(section).items() if label.startswith(prefix)}
    yield "Setting", *rows
    for setting in dict.fromkeys(r.setting for row in rows.values() for r in results_of(row)):
        yield setting, *(_cell(with_setting(results_of(r), setting), r) for r in rows.values())


def _latency(record: Record) -> Lines:
    yield "Work", "Contender", *_RANKS
    for label, row in record.rows("latency").items():
        results = results_of(row)
        picks = [*_KERNEL.values(), *(partial(at_its_best, name=peer) for peer in _PEERS)]
        for index, result in enumerate(filter(None, (pick(results) for pick in picks))):
            times = [result.latency_us.get(rank) for rank in _RANKS]
            cells = [figures.duration(time) if time else "" for time in times]
            yield "" if index else label, _name(result), cells[0] or result.status, *cells[1:]


def _footprints(record: Record) -> Lines:
    yield "Work", "Contender", "Start-up", "Memory"
    for label, row in record.rows("footprints").items():
        results = [result for result in row.get("results", ()) if result.get("status") != "skipped"]
        for index, result in enumerate(results):
            cells = [result.get("status", ""), ""]
            if "memory" in result:
                cells = [_seconds(result["start_seconds"]), figures.size(result["memory"])]
            yield "" if index else label, _name(Result(result["name"], result["setting"])), *cells


def _seconds(seconds: float) -> str:
    return figures.duration(1e6 * seconds)


def _floors(record: Record) -> Lines:
    yield "What", "Time"
    for label, row in record.rows("floors").items():
        for result in results_of(row):
            time = result.steps_per_second and _seconds(1 / result.steps_per_second)
            yield f"{result.name}: {result.setting}", time or result.status
        if "microseconds" in row:
            yield f"Floor: {label}", figures.duration(row["microseconds"])


def _losses(record: Record) -> Lines:
    yield "Work", "Measure", "Our setting", "Beaten by", "Ours", "Theirs"
    for section in ("kernels", "python", "rendering", "scaling", "latency"):
        picks = (_PYTHON if section == "python" else _KERNEL).values()
        for label, row in record.rows(section).items():
            results = results_of(row)
            for own in filter(None, (pick(results) for pick in picks)):
                losses = _latency_losses if section == "latency" else _rate_loss
                for measure, peer, *values in losses(own, results):
                    yield label, measure, own.setting, _name(peer), *values
    for label, row in record.rows("footprints").items():
        measured = [result for result in row.get("results", ()) if "memory" in result]
        peers = [result for result in measured if result["name"] != SHMVEC]
        for own in (result for result in measured if peers and result not in peers):
            for measure, key, show in (
                ("start-up", "start_seconds", _seconds),
                ("memory", "memory", figures.size),
            ):
                best = min(peers, key=lambda result, key=key: result[key])
                if best[key] < own[key]:
                    values = show(own[key]), show(best[key])
                    yield label, measure, own["setting"], best["name"], *values


def _rate_loss(own: Result, results: list[Result]) -> Iterator[tuple[Any, ...]]:
    peer = fastest_peer(results)
    if peer and own.steps_per_second and own.steps_per_second < peer.steps_per_second:
        yield "rate", peer, figures.rate(own.steps_per_second), figures.rate(peer.steps_per_second)


def _latency_losses(own: Result, results: list[Result]) -> Iterator[tuple[Any, ...]]:
    for rank, time in own.latency_us.items():
        peers = [peer for peer in results if peer.name != SHMVEC and rank in peer.latency_us]
        best = min(peers, key=lambda peer, rank=rank: peer.latency_us[rank], default=None)
        if best and best.latency_us[rank] < time:
            yield rank, best, figures.duration(time), figures.duration(best.latency_us[rank])


def _script(section: str, lines: Callable[[Row], Lines], record: Record) -> Lines:
    row = next(iter(record.rows(section).values()), None)
    if row and "output" in row:
        return lines(row["output"])
    return iter([["Result"], *([[_why_not(row)]] if row else [])])


def _ppo(output: Row) -> Lines:
    yield "Vector env", "Collecting", "Updating", "Total", "Against shmvec's total"
    for name, seconds in output["sb3"]["seconds"].items():
        times = (_seconds(seconds[part]) for part in ("collecting", "updating", "total"))
        yield name, *times, figures.ratio(output["sb3"]["ratios"][name])


def _first_ready(output: Row) -> Lines:
    yield "The envs' time goes on", "Whole batches", "First-ready", "Ratio"
    for name, row in output["first_ready"].items():
        rates = (figures.rate(row[way]) for way in ("synchronous", "first_ready"))
        yield name, *rates, figures.ratio(row["ratio"])


def _cluster(output: Row) -> Lines:
    yield "Work", "Local step", "On Ray", "Share of the local rate", "With first-ready"
    for row in output["steps"]:
        times = (_seconds(row[where] / 1e3) for where in ("local_ms", "ray_ms"))
        shares = (f"{row[which]:.1%}" for which in ("rate", "first_ready_rate"))
        yield cases.label(row["id"], row["num_envs"]), *times, *shares


def _break_even(output: Row) -> Lines:
    yield "Env", "A second such machine pays from"
    for id, count in output["break_even"].items():
        most = 2 * max(row["num_envs"] for row in output["steps"] if row["id"] == id)
        yield id, f"about {count:,} envs" if count else f"no size up to {most:,} envs"


def gaps(record: Record) -> list[tuple[str, str, str]]:
    """Whatever should have given a figure and did not: its status, what it is, and why."""
    found = []
    for name in record.sections:
        for label, row in record.rows(name).items():
            for each in (row, *row.get("results", ())):
                if each.get("status") == "missing":
                    found.append(("missing", each.get("name", label), each["note"]))
                elif each.get("status") == "failed":
                    what = f"{label} {each.get('name', '')} {each.get('setting', '')}".strip()
                    found.append(("failed", what, each["note"]))
    return list(dict.fromkeys(found))


def _setup(record: Record) -> Lines:
    yield "", ""
    setups: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for name, section in record.sections.items():
        machine = section["machine"]
        memory = figures.size(machine["memory"])
        facts = (
            ("Hardware", f"{machine['cores']} cores of {machine['cpu']}, {memory}"),
            ("System", machine["system"]),
            ("Versions", ", ".join(map(" ".join, machine["versions"].items()))),
            *([("**Quick run**", "these figures mean nothing")] if section["quick"] else []),
        )
        setups.setdefault(facts, []).append(name)
    for facts, names in setups.items():
        yield "Sections", ", ".join(names)
        yield from facts
    for status, what, note in gaps(record):
        yield status.capitalize(), f"{what}: {note}"


TABLES: dict[str, Callable[[Record], Lines]] = {
    "summary": _summary,
    "losses": _losses,
    "kernels": partial(_rates, "kernels", _KERNEL),
    "scaling": partial(_rates, "scaling", _KERNEL),
    "python": partial(_rates, "python", _PYTHON),
    "rendering": partial(_rates, "rendering", _KERNEL, prefix="Rendering"),
    "render_mode": partial(_settings, "rendering", prefix="Stepping"),
    "workers": partial(_settings, "workers"),
    "latency": _latency,
    "footprints": _footprints,
    "floors": _floors,
    "ppo": partial(_script, "training", _ppo),
    "first_ready": partial(_script, "training", _first_ready),
    "cluster": partial(_script, "cluster", _cluster),
    "break_even": partial(_script, "cluster", _break_even),
    "setup": _setup,
}
