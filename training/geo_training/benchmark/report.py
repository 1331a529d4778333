"""Everything that is made from a benchmark's results."""

import base64
import os
from dataclasses import asdict
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.console import Console

from geo_env.storage import write_file, write_versioned
from geo_training.benchmark import tables
from geo_training.benchmark.plots import plots
from geo_training.benchmark.results import RESULTS_FILE, RESULTS_FORMAT, Results
from geo_training.benchmark.standings import standings


def write_report(results: Results, out: str | os.PathLike[str]) -> None:
    """results.json, the tables as CSV, Markdown and LaTeX, the plots, and report.html."""
    folder = Path(out).expanduser()
    rows = {arena.name: standings(arena, results.metric) for arena in results.arenas}
    summary = {name: [asdict(row) for row in each] for name, each in rows.items()}
    write_versioned(
        folder / RESULTS_FILE, *RESULTS_FORMAT, {"standings": summary} | asdict(results)
    )
    made, drawn = list(tables.tables(results, rows)), plots(results, rows)
    for stale in folder.glob("plots/*.svg"):
        stale.unlink()
    for plot in drawn:
        write_file(folder / "plots" / f"{plot.name}.svg", plot.svg)
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    images = {plot.title: base64.b64encode(plot.svg).decode() for plot in drawn}
    texts = {
        "results.csv": tables.spreadsheet(results, rows),
        "results.md": "\n".join([f"{tables.METHOD}\n", *map(tables.markdown, made)]),
        "results.tex": "\n".join(map(tables.latex, made)),
        "report.html": templates.get_template("report.html.jinja").render(
            method=tables.METHOD, tables=made, images=images
        ),
    }
    for name, text in texts.items():
        write_file(folder / name, text.encode())


def print_results(results: Results, console: Console) -> None:
    for arena in results.arenas:
        table = tables.gain_table(results, arena, standings(arena, results.metric))
        console.print(table.title, style="bold")
        # Padded lines, since a narrow terminal would break every interval in a table.
        widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
        for row in (table.header, *table.rows):
            console.print("  ".join(map(str.ljust, row, widths)).rstrip(), soft_wrap=True)
        console.print(table.caption, end="\n\n")
    console.print(tables.METHOD)
