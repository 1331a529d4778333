"""Everything that is made from a benchmark's results."""

import base64
import os
from dataclasses import asdict
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from geo_env.storage import write_file, write_versioned
from geo_training.results import tables
from geo_training.results.schema import RESULTS_FILE, RESULTS_FORMAT, Results
from geo_training.results.standings import standings


def write_report(results: Results, out: str | os.PathLike[str]) -> None:
    """Write `report.html`, `results.json`, the plots, and the tables in three formats.

    The tables are written as CSV, Markdown and LaTeX.
    """
    from geo_training.results.plots import plots  # matplotlib takes a second to import

    folder = Path(out).expanduser()
    rows = {
        arena.name: standings(arena, results.metric, results.reference) for arena in results.arenas
    }
    summary = {name: [asdict(row) for row in each] for name, each in rows.items()}
    write_versioned(
        folder / RESULTS_FILE, *RESULTS_FORMAT, {"standings": summary} | asdict(results)
    )
    made, drawn = list(tables.tables(results, rows)), plots(results, rows)
    for stale in (*folder.glob("plots/*.svg"), *folder.glob("plots/*.pdf")):
        stale.unlink()
    for plot in drawn:
        write_file(folder / "plots" / f"{plot.name}.svg", plot.svg)
        write_file(folder / "plots" / f"{plot.name}.pdf", plot.pdf)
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
