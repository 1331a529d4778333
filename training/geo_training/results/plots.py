"""A benchmark's plots. Each is drawn whenever the results hold what it needs."""

import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geo_training.results.analyses import has_all_seeds, learning_curves, sensitivity
from geo_training.results.schema import NOOP, Cell, Results
from geo_training.results.standings import Standing
from geo_training.results.statistics import Estimate
from geo_training.results.tables import Standings

_STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "geo",
    "text.parse_math": False,
}
_GAIN = "Gain in points, with its 95% interval"
_CURVES = {
    "gain/episode": ("learning", "Engine calls", "Gain on the training tasks"),
    "gain/held_out": ("held_out", "Engine calls", "Held-out gain during training"),
    "regret/cumulative": ("regret", "Episodes", "Cumulative regret"),
    "regret/held_out": ("held_out_regret", "Engine calls", "Cumulative regret on held-out tasks"),
}


class Plot(NamedTuple):
    name: str
    title: str
    svg: bytes
    pdf: bytes


Drawn = Iterator[tuple[str, str, Axes]]


def plots(results: Results, standings: Standings) -> list[Plot]:
    found = []
    with matplotlib.rc_context(_STYLE):
        for draw in (_gains, _learning, _trade_offs, _sweeps, _competition, _sensitivity, _archive):
            for name, title, axes in draw(results, standings):
                figure, svg, pdf = axes.get_figure(root=True), io.BytesIO(), io.BytesIO()
                assert figure
                figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
                figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
                found.append(Plot(name, title, svg.getvalue(), pdf.getvalue()))
    return found


def _gains(results: Results, standings: Standings) -> Drawn:
    for number, (arena, rows) in enumerate(standings.items()):
        axes, places = _axes(_GAIN, "", 1 + 0.26 * len(rows)), np.arange(len(rows))
        means, errors = _points([row.gains[results.metric] for row in rows])
        axes.errorbar(means, places, xerr=errors, fmt="o", markersize=4, label="Gain")
        if faithful := {i: r.faithful_gain for i, r in enumerate(rows) if r.faithful_gain}:
            means, errors = _points(list(faithful.values()))
            below = np.array(list(faithful)) + 0.3
            axes.errorbar(
                means,
                below,
                xerr=errors,
                fmt="s",
                markersize=3,
                linewidth=0.7,
                label="Faithful gain",
            )
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        axes.axvline(0, color="grey", linewidth=0.7)
        axes.set_yticks(places, [row.agent for row in rows])
        axes.invert_yaxis()
        yield f"gains-{number}" if number else "gains", f"{arena}: gains", axes


def _learning(results: Results, standings: Standings) -> Drawn:
    """A band is the 95% interval of the mean over the seeds."""
    for tag, bands in learning_curves(results.arenas[0], results.metric).items():
        name, across, up = _CURVES[tag]
        axes = _axes(across, f"{up}, in points")
        for agent, band in bands.items():
            (line,) = axes.plot(list(band), [point.mean for point in band.values()], label=agent)
            if len(results.seeds) > 1:
                low, high = (
                    np.array([getattr(p, end) for p in band.values()], float)
                    for end in ("low", "high")
                )
                axes.fill_between(
                    list(band), low, high, color=line.get_color(), alpha=0.15, linewidth=0
                )
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        yield name, f"{up}: the mean over the seeds, with its 95% band", axes


def _trade_offs(results: Results, standings: Standings) -> Drawn:
    """Figures 6 and 7."""
    costs = {
        "engine_calls": ("training_calls", "Engine calls in training, offline labels included"),
        "fidelity": ("bertscore", "BERTScore-F1 to the original"),
        "faithful": ("faithful_rate", "Part of the documents that pass the fidelity check"),
    }
    for name, (key, label) in costs.items():
        rows = [row for row in standings["main"] if getattr(row, key) and not row.control]
        if any(row.agent != NOOP for row in rows):
            axes = _axes(label, _GAIN, max(3.5, 0.2 * len(rows)))
            for number, row in enumerate(rows):
                mean, errors = _points([row.gains[results.metric]])
                marker = "os^Dv"[number // 10 % 5]
                axes.errorbar(
                    [getattr(row, key)], mean, errors, fmt=marker, linewidth=0.6, label=row.agent
                )
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
            yield name, f"Gain against: {label}", axes


def _sweeps(results: Results, standings: Standings) -> Drawn:
    """Figure 5."""
    rows = {row.agent: row for row in standings["main"]}
    for key, values in results.sweeps.items():
        axes = _axes(key, _GAIN)
        _curve(axes, {value: rows[name] for name, value in values.items()}, results.metric)
        yield f"sweep-{key}", f"Gain against {key}", axes


def _competition(results: Results, standings: Standings) -> Drawn:
    main, curves = results.arenas[0], dict[str, dict[float, Standing]]()
    for arena in results.arenas:
        if (arena.engine, arena.dataset, arena.task_ids) == (
            main.engine,
            main.dataset,
            main.task_ids,
        ):
            for row in standings[arena.name]:
                curves.setdefault(row.agent, {})[arena.competition] = row
    if len(curves[NOOP]) > 1:
        axes = _axes("Rivals that rewrite too", _GAIN)
        for agent, rows in curves.items():
            if len(rows) > 1:
                _curve(axes, rows, results.metric, agent)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        yield "competition", "Gain under competition", axes


def _sensitivity(results: Results, standings: Standings) -> Drawn:
    """Figure 1."""
    if has_all_seeds(main := results.arenas[0]):
        found = sensitivity(main, results.metric)
        axes = _axes(
            "Part of the nine seeds under 55% of the best", "The best seed's share, in points"
        )
        axes.scatter(found.sensitivity, 100 * found.best_share, alpha=0.4)
        yield "sensitivity", "Sensitivity to the strategy, a point for each task", axes


def _archive(results: Results, standings: Standings) -> Drawn:
    archives = ((name, runs[0].conduct.archive) for name, runs in results.arenas[0].runs.items())
    if first := next(((name, cells) for name, cells in archives if cells), None):
        name, cells = first
        yield "archive", f"The archive of {name}, with the first seed", _archive_map(cells)


def _archive_map(cells: Sequence[Cell]) -> Axes:
    types, schemas = (
        sorted({c.strategy_type for c in cells}),
        sorted({c.output_schema for c in cells}),
    )
    places: dict[tuple[int, int], list[Cell]] = {}
    for cell in cells:
        places.setdefault(
            (types.index(cell.strategy_type), schemas.index(cell.output_schema)), []
        ).append(cell)
    axes = _axes(
        "Best gain in points, * if only predicted, and the number of elites",
        "",
        1.2 + 0.3 * len(types),
    )
    grid = np.full((len(types), len(schemas)), np.nan)
    for (row, column), members in places.items():
        best = max(members, key=lambda cell: cell.gain)
        grid[row, column] = 100 * best.gain
        text = f"{100 * best.gain:+.1f}{'' if best.measured else '*'} ({len(members)})"
        axes.text(column, row, text, ha="center", va="center")
    # Twice the range keeps the colours light enough for black text.
    reach = 2 * np.nanmax(np.abs(grid)) or 1
    axes.imshow(grid, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto")
    axes.set_xticks(range(len(schemas)), schemas)
    axes.set_yticks(range(len(types)), types)
    return axes


def _curve(axes: Axes, rows: dict[float, Standing], metric: str, label: str | None = None) -> None:
    places = sorted(rows)
    means, errors = _points([rows[place].gains[metric] for place in places])
    axes.errorbar(places, means, errors, marker="o", markersize=4, elinewidth=0.6, label=label)
    axes.set_xticks(places)


def _axes(across: str, up: str, height: float = 3.5) -> Axes:
    return Figure((7.5, height), layout="constrained").add_subplot(xlabel=across, ylabel=up)


def _points(estimates: Sequence[Estimate]) -> tuple[list[float], list[list[float]]]:
    """The means, and how far their intervals reach below and above."""
    ends = ([e.low for e in estimates], [e.high for e in estimates])
    reach = [
        [
            0 if end is None else 100 * abs(end - e.mean)
            for e, end in zip(estimates, side, strict=True)
        ]
        for side in ends
    ]
    return [100 * e.mean for e in estimates], reach
