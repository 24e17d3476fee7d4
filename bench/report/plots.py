"""The page's plots."""

from functools import partial
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from bench.report.cases import CAR, CARTPOLE, LAKE, LANDER, WALKER, label
from bench.report.record import Record, fastest_peer, results_of, through_workers, with_setting
from shmvec.cli.benchmark import figures
from shmvec.cli.benchmark.contenders import ASYNC, ENVPOOL, NUMPY, SHMVEC, SYNC
from shmvec.cli.benchmark.race import at_its_best, fastest

_BLUE, _SKY, _ORANGE, _GREEN, _GREY, _PINK = (
    "#0b5fa5",
    "#6db4e6",
    "#e08a00",
    "#1a9466",
    "#8a8f98",
    "#c76a9f",
)
_SERIES = {
    SHMVEC: (_BLUE, partial(with_setting, setting="default")),
    "shmvec through workers": (_SKY, through_workers),
    ENVPOOL: (_ORANGE, partial(at_its_best, name=ENVPOOL)),
    NUMPY: (_GREEN, partial(at_its_best, name=NUMPY)),
    SYNC: (_GREY, partial(at_its_best, name=SYNC)),
    ASYNC: (_PINK, partial(at_its_best, name=ASYNC)),
}
_HEADLINE = (
    (CARTPOLE, 4096),
    (LAKE, 4096),
    ("Pendulum-v1", 4096),
    ("Acrobot-v1", 4096),
    (LANDER, 256),
    (WALKER, 64),
    (CAR, 8),
)


def draw(record: Record, folder: Path) -> None:
    for name, plot in (("headline", _headline), ("scaling", _scaling), ("latency", _latency)):
        figure = Figure(layout="constrained")
        plot(figure, record)
        figure.savefig(folder / f"{name}.png", dpi=130, metadata={"Software": None})


def _tidy(axes: Axes, grid: str) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis=grid, color="#e4e6e9")
    axes.set_axisbelow(True)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_minor_locator(NullLocator())


def _legend(figure: Figure, colours: dict[str, str]) -> None:
    marks = [Line2D([], [], color=colour, marker="s", ms=9, ls="") for colour in colours.values()]
    figure.legend(marks, colours, loc="outside lower center", ncols=len(marks), frameon=False)


def _headline(figure: Figure, record: Record) -> None:
    """Each env has a linear scale of its own, so that a bar's length is its rate."""
    figure.set_size_inches(8.5, 5.6)
    axes = figure.subplots()
    colours = {SHMVEC: _BLUE, ENVPOOL: _ORANGE, "Gymnasium": _GREY}
    for place, (env, count) in enumerate(_HEADLINE):
        results = record.results("kernels", label(env, count))
        own, peer = with_setting(results, "default"), fastest_peer(results)
        stock = fastest(result for result in results if result.name in (NUMPY, SYNC, ASYNC))
        bars = (own, at_its_best(results, ENVPOOL), stock)
        rates = [result and result.steps_per_second for result in bars]
        most = max(filter(None, rates), default=1)
        for offset, (rate, colour) in enumerate(zip(rates, colours.values(), strict=True)):
            y, width = place + 0.27 * (offset - 1), (rate or 0) / most
            axes.barh(y, width, 0.25, color=colour)
            text = figures.rate(rate) if rate else "not measured"
            axes.text(width + 0.008, y + 0.01, text, va="center", fontsize=8.5)
        if rates[0] and peer:
            lead = figures.ratio(float(f"{rates[0] / peer.steps_per_second:.2g}"))
            axes.text(1.3, place, lead, ha="right", va="center", size=16, weight="bold", c=_BLUE)
    axes.text(1.3, -0.5, "over the next best", ha="right", size=8.5, color=_BLUE)
    names = [f"{env}\n{count:,} envs" for env, count in _HEADLINE]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(0, 1.3), ylim=(len(names) - 0.5, -0.7), xticks=[])
    axes.tick_params(left=False)
    axes.spines[:].set_visible(False)
    machine = record.sections.get("kernels", {}).get("machine")
    where = f" on {machine['cores']} cores ({machine['cpu']})" if machine else ""
    axes.set_title(
        f"Env steps per second{where}, each env to its own scale",
        loc="left",
        size=10.5,
        weight="bold",
    )
    _legend(figure, colours)


def _scaling(figure: Figure, record: Record) -> None:
    figure.set_size_inches(11, 6.4)
    rows = [row for row in record.rows("scaling").values() if "results" in row]
    for place, env in enumerate(dict.fromkeys(row["title"] for row in rows)):
        axes = figure.add_subplot(2, 3, place + 1, xscale="log", yscale="log", title=env)
        own = {row["num_envs"]: results_of(row) for row in rows if row["title"] == env}
        for depth, (colour, pick) in enumerate(_SERIES.values()):
            found = {count: pick(results) for count, results in own.items()}
            rates = {n: r.steps_per_second for n, r in found.items() if r and r.steps_per_second}
            axes.plot(list(rates), list(rates.values()), "o-", c=colour, ms=4, zorder=9 - depth)
        axes.set_xticks(list(own), [f"{count:,}" for count in own])
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: figures.rate(value)))
        axes.set(xlabel="envs", ylabel="" if place % 3 else "env steps per second")
        _tidy(axes, "y")
    _legend(figure, {name: colour for name, (colour, _) in _SERIES.items()})


def _latency(figure: Figure, record: Record) -> None:
    figure.set_size_inches(11, 5.2)
    first = None
    for place, (title, row) in enumerate(record.rows("latency").items()):
        axes = figure.add_subplot(2, 2, place + 1, xscale="log", title=title, sharex=first)
        first = first or axes
        for y, (colour, pick) in enumerate(_SERIES.values()):
            times = list(result.latency_us.values()) if (result := pick(results_of(row))) else []
            axes.plot(times, [y] * len(times), color=colour)
            for time, marker in zip(times, "o|x", strict=False):
                axes.plot(time, y, marker, color=colour, ms=8, mew=2)
        axes.set(yticks=[], ylim=(len(_SERIES) - 0.4, -0.6))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: figures.duration(value)))
        _tidy(axes, "x")
    figure.suptitle("The time of one step: p50 (dot), p99 (bar) and p99.9 (cross)")
    _legend(figure, {name: colour for name, (colour, _) in _SERIES.items()})
