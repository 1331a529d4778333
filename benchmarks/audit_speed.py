"""Time and memory of `geo audit` from a new process, and at ten times the words and the pages.

The pages are made of the built-in tasks' sentences, each used once, and nothing is cached.
"""

import os
import subprocess
import sys
import time
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from geo_env import load_tasks
from geo_env.scoring import split_sentences

WORDS, RIVALS, QUERIES = 2000, 4, 3
TASKS = load_tasks("builtin-facts", "all")
SENTENCES = [s for task in TASKS for source in task.sources for s in split_sentences(source)]


def page(sentences, words):
    paragraphs = []
    while words > 0:
        paragraphs.append(" ".join(next(sentences) for _ in range(4)))
        words -= len(paragraphs[-1].split())
    return "<main>" + "".join(f"<p>{text}</p>\n" for text in paragraphs) + "</main>"


def audit(words, pages):
    """Seconds and megabytes. The rivals are as long as the page."""
    sentences = (f"{s[:-1]} {n}." for s, n in zip(cycle(SENTENCES), count()))
    with TemporaryDirectory() as name:
        folder = Path(name)
        rows = [",".join(["page", "query", *(f"rival_{n}" for n in range(RIVALS))])]
        for number in range(pages):
            own, *rivals = files = [f"{number}-{n}.html" for n in range(RIVALS + 1)]
            for file in files:
                (folder / file).write_text(page(sentences, words), encoding="utf-8")
            for task in TASKS[QUERIES * number :][:QUERIES]:
                rows.append(",".join([own, task.query.replace(",", ""), *rivals]))
        (folder / "queries.csv").write_text("\n".join(rows), encoding="utf-8")
        (folder / "facts.txt").write_text(TASKS[0].fact_sheet, encoding="utf-8")
        command = "audit . --queries queries.csv --facts facts.txt --set cache=false --out out"
        started = time.perf_counter()
        process = subprocess.Popen(
            [Path(sys.executable).with_name("geo"), *command.split()],
            cwd=folder,
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    base = None
    for words, pages in ((WORDS, 1), (10 * WORDS, 1), (WORDS, 10)):
        seconds, memory = audit(words, pages)
        base = base or seconds
        size = f"{pages} of {words:,} words"
        print(f"{size}: {seconds:.1f} s ({seconds / base:.1f}x), {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
