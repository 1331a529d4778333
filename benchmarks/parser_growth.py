"""How each parser's time grows when a hostile input is ten times as long. Linear growth is 10."""

import gc
import logging
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from geo_env import load_tasks
from geo_env.errors import GEOError
from geo_env.models import Reply
from geo_env.rewriting import extract_document
from geo_env.scoring import impressions, neutralise_citations
from geo_training.config_files import changed

SIZE = 20_000  # characters


def runs(*units, before="", after=""):
    """Shapes that repeat one unit. A shape is a function from a size to a text."""
    return {
        f"{before}{unit}…": lambda n, unit=unit: before + unit * (n // len(unit)) + after
        for unit in units
    }


def numbered(template, before="", after=""):
    def shape(n):
        items = (template.format(i, i + 1) for i in range(n // (len(template) + 4)))
        return before + "".join(items) + after

    return {f"{before}{template}…": shape}


REPLIES = {
    **runs(*"[(`~<\n 9“*-", "[1,", "[1]", "[1-999]", "` ", "```\n", "](", "](a ", "<https://a"),
    **runs("https://a[1]", "<think>", "</think>", "<think", "<|channel|> ", "am 5. ", "Rye [1]. "),
    **runs("Sure! ", "Text:\n", "Plan:\n\n", "---\n", "Sources:\n", "[1] Rye\n", "\n\nthe "),
    **runs(" ", before="json", after="x"),
    **runs("</answer", before="<answer>"),
    **runs("assistant", before="analysis"),
    "fences": lambda n: "`" * (n // 2) + "\n" + "`" * (n // 2 - 1),
    "rising backticks": lambda n: " ".join("`" * i for i in range(int((2 * n) ** 0.5))),
}
TABLES = {
    **runs(",", '"', "\n", "query,", "é"),
    **runs(",", ",x", before="query,source_1", after="\nq,A."),
    **runs("q,A.,B.,1\n", before="query,source_1,source_2,target\n"),
    **runs("[", "'", "\\'", "'a' ", "{'a': ", " ", before='query,sources\nq,"[', after='"'),
}
JSON = {
    **runs("[", '{"a":', "9", "\n"),
    **numbered('"field_{0}": 1, ', before="{", after='"query": "q"}'),
}
OVERRIDES = {
    **runs("[", "{a: ", "- ", "9", "1:", "1.", "a ", " ", '"', before="a=", after="x"),
    **runs("1:", before="a=", after="1"),
    **runs("a.", after="a=1"),
    **numbered("k{0}: 1, ", before="a={", after="}"),
    **numbered("&a{1} [*a{0}, *a{0}], ", before="a=[&a0 x, ", after="]"),
    **numbered("&a{1} {{<<: [*a{0}, *a{0}]}}, ", before="a=[&a0 {k: 1}, ", after="]"),
}


def seconds(parse, text):
    """The least of three runs. The collector is off, as its passes depend on all else in memory."""
    times = []
    for _ in range(3):
        gc.disable()
        started = time.process_time()
        with suppress(GEOError):
            parse(text)
        times.append(time.process_time() - started)
        gc.enable()
    return min(times)


def file_parser(path):
    def parse(text):
        path.write_text(text, encoding="utf-8")
        load_tasks(path)

    return parse


def main() -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        parsers = {
            "citations": (lambda text: (impressions(text, 5), neutralise_citations(text)), REPLIES),
            "rewrites": (lambda text: extract_document(Reply(text, False), "Rye."), REPLIES),
            "tables": (file_parser(Path(folder, "tasks.csv")), TABLES),
            "JSON": (file_parser(Path(folder, "tasks.jsonl")), JSON),
            "overrides": (lambda text: changed({}, [text]), OVERRIDES),
        }
        for name, (parse, shapes) in parsers.items():
            found = []
            for label, shape in shapes.items():
                small, large = (seconds(parse, shape(size)) for size in (SIZE, 10 * SIZE))
                found.append((large / small, large, label))
            ratio, _, label = max(found)
            _, longest, slowest = max(found, key=lambda each: each[1])
            print(
                f"{name}: {len(found)} shapes, at most {ratio:.1f}x ({label!r}) "
                f"and {longest:.2f} s ({slowest!r})",
                flush=True,
            )


if __name__ == "__main__":
    main()
