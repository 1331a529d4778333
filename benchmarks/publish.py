"""Generate the docs' benchmark tables and plots from the numbers in benchmarks/results/.

A page asks for a table with `<!-- table FILE "TITLE" [AGENT ...] -->` and `<!-- end -->`, and for
a plot by linking to `images/FILE.PLOT.svg`. For the FILE `blind_edits`, see blind_tables.py.
"""

import argparse
import json
import re
from functools import cache
from pathlib import Path

from blind_tables import blind_tables

from geo_training.benchmark import load_results
from geo_training.results.plots import plots
from geo_training.results.standings import standings
from geo_training.results.tables import markdown, tables

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TABLE = re.compile(r'(<!-- table (\S+) "([^"]+)"(.*?) -->\n).*?(<!-- end -->)', re.DOTALL)
PLOT = re.compile(r"images/(\w+)\.([\w.-]+)\.svg")


def store(name: str, source: Path) -> None:
    """Rounded and without indentation, to keep the repository small."""
    values = json.loads(source.read_bytes(), parse_float=lambda text: round(float(text), 5))
    (RESULTS / f"{name}.json").write_text(json.dumps(values, separators=(",", ":")) + "\n")


@cache
def read(name):
    results = load_results(RESULTS / f"{name}.json")
    return results, {
        arena.name: standings(arena, results.metric, results.reference) for arena in results.arenas
    }


def with_tables(page: str) -> str:
    def fill(match):
        opening, name, title, agents, closing = match.groups()
        found = blind_tables(*read("edits")) if name == "blind_edits" else tables(*read(name))
        table = next(table for table in found if table.title == title)
        rows = [row for row in table.rows if not agents or row[0] in agents.split()]
        _, body = markdown(table._replace(rows=rows)).split("\n\n", 1)
        return f"{opening}{body}{closing}"

    return TABLE.sub(fill, page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("new", nargs="*", metavar="FILE=PATH", help="a results.json to store first")
    for new in parser.parse_args().new:
        name, _, source = new.partition("=")
        store(name, Path(source))
    for path in PAGES:
        page = path.read_text(encoding="utf-8")
        path.write_text(with_tables(page), encoding="utf-8")
        for name, wanted in PLOT.findall(page):
            svg = next(plot.svg for plot in plots(*read(name)) if plot.name == wanted)
            (ROOT / "docs" / "images" / f"{name}.{wanted}.svg").write_bytes(svg)


if __name__ == "__main__":
    main()
