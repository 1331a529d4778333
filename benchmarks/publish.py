"""Generate the docs' benchmark tables and plots from the numbers in benchmarks/results/.

A page asks for a table with `<!-- table FILE "TITLE" [AGENT ...] -->` and `<!-- end -->`, and for
a plot by linking to `images/FILE.PLOT.svg`.
"""

import re
from functools import cache
from pathlib import Path

from geo_training.benchmark import load_results
from geo_training.benchmark.plots import plots
from geo_training.benchmark.standings import standings
from geo_training.benchmark.tables import markdown, tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLE = re.compile(r'(<!-- table (\S+) "([^"]+)"(.*?) -->\n).*?(<!-- end -->)', re.DOTALL)
PLOT = re.compile(r"images/(\w+)\.([\w.-]+)\.svg")


@cache
def read(name):
    results = load_results(ROOT / "benchmarks" / "results" / f"{name}.json")
    return results, {arena.name: standings(arena, results.metric) for arena in results.arenas}


def with_tables(page: str) -> str:
    def fill(match):
        opening, name, title, agents, closing = match.groups()
        table = next(table for table in tables(*read(name)) if table.title == title)
        rows = [row for row in table.rows if not agents or row[0] in agents.split()]
        _, body = markdown(table._replace(rows=rows)).split("\n\n", 1)
        return f"{opening}{body}{closing}"

    return TABLE.sub(fill, page)


def main() -> None:
    for path in PAGES:
        page = path.read_text(encoding="utf-8")
        path.write_text(with_tables(page), encoding="utf-8")
        for name, wanted in PLOT.findall(page):
            svg = next(plot.svg for plot in plots(*read(name)) if plot.name == wanted)
            (ROOT / "docs" / "images" / f"{name}.{wanted}.svg").write_bytes(svg)


if __name__ == "__main__":
    main()
