"""Time to read, edit and diff pages of several shapes, beside pages a tenth of their size."""

import tempfile
import time
from pathlib import Path

from geo_env import ConfigError
from geo_training.pages.reading import open_page

PROSE = "Loaf {} keeps longer than wheat bread because its crumb holds more water."
# The file's suffix, what it opens with, the part that repeats, and how often in the large page.
SHAPES = {
    "article": ("html", "<h1>Rye</h1>", f"<p>{PROSE} <a href=/r>More</a>.</p>\n", 1500),
    "one paragraph": ("html", "<p>", f"{PROSE}\n", 1500),
    "numbered list": ("html", "<ol>", "<li>Step {}</li>\n", 5000),
    "table": ("html", "<table><tr><th>A<th>B", "<tr><td>{}<td>days\n", 5000),
    "accordion": ("html", "", f"<h3><button>Why?</button></h3><p role=region hidden>{PROSE}", 1500),
    "furniture": ("html", f"<p>{PROSE}</p>", "<div><a href=/{}>A link</a></div>\n", 50_000),
    "deep, refused": ("html", "", "<div id={}>", 300_000),
    "Markdown": ("md", "# Rye\n\n", f"{PROSE}\n\n", 1500),
    "MDX": ("mdx", "# Rye\n\n", f'<Tip\n  a="b"\n/>\n\n{PROSE}\n\n', 1500),
}


def seconds(path: Path, opening: str, part: str, count: int) -> float:
    path.write_text(opening + "".join(part.format(n) for n in range(count)), encoding="utf-8")
    started = time.process_time()
    try:
        page = open_page(path)
    except ConfigError as error:
        assert "nests" in str(error)
    else:
        facts = {i: ["A fact."] for i, block in enumerate(page.blocks) if block.takes_facts}
        new = {p: f"Yes. {page.text[p.start : p.end]}" for p in page.passages}
        page.diff(page.edited(facts, new))
    return time.process_time() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, (suffix, opening, part, count) in SHAPES.items():
            path = Path(folder, f"page.{suffix}")
            small, large = (
                min(seconds(path, opening, part, n) for _ in range(2)) for n in (count // 10, count)
            )
            print(f"{name:15}{count:8,} parts {large:6.2f} s ({large / small:.1f}x)", flush=True)


if __name__ == "__main__":
    main()
