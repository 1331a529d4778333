"""The prose of a Markdown page, in passages that a small model can rewrite. The rest stays."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from geo_env.scoring import count_words
from geo_env.scoring.sentences import sentence_spans
from geo_training.pages.markup import MARKDOWN, protected_spans

_MOST_WORDS = 120
_FEWEST_WORDS = 6
_FRONT_MATTER = re.compile(r"\s*+(---|\+\+\+)[ \t]*+\n.*?^(?:\1|\.\.\.)[ \t]*+$\n?", re.S | re.M)
# Plain text marks no headings: a short first line that no sentence runs on from is one.
_PLAIN_HEADING = re.compile(r"([^\n]{0,59}[^\n.,;!])\n(?![a-z])")
# "1. Title" with unindented prose below it is a list item only to Markdown.
_NUMBERED_SECTION = re.compile(r"\d+[.)] [^\n]*+\n\S")
_DIRECTIVE = re.compile(r"^\s*+(?:\$\$|:::|!!!|\{%|\[\^[^\]]++\]:|\|)", re.MULTILINE)


@dataclass(frozen=True)
class Passage:
    start: int
    end: int
    heading: str


def body_start(page: str) -> int:
    """Where the front matter ends."""
    return match.end() if (match := _FRONT_MATTER.match(page)) else 0


def find_passages(page: str) -> list[Passage]:
    """Neighbouring short paragraphs are joined, and long ones are split between sentences."""
    passages: list[Passage] = []
    for paragraph in _paragraphs(page):
        for passage in _split(page, paragraph):
            last = passages[-1] if passages else None
            touches = last and not page[last.end : passage.start].strip()
            if last and touches and count_words(page[last.start : passage.end]) <= _MOST_WORDS:
                passages[-1] = replace(last, end=passage.end)
            else:
                passages.append(passage)
    return [p for p in passages if count_words(page[p.start : p.end]) >= _FEWEST_WORDS]


def put_back(page: str, passages: Sequence[Passage], texts: Sequence[str]) -> str:
    pieces, position = [], 0
    for passage, text in zip(passages, texts, strict=True):
        pieces += [page[position : passage.start], text]
        position = passage.end
    return "".join([*pieces, page[position:]])


def _paragraphs(page: str) -> Iterator[Passage]:
    body = page[(first := body_start(page)) :]
    lines = list(accumulate((len(line) + 1 for line in body.split("\n")), initial=first))
    tokens, heading = MARKDOWN.parse(body), ""
    for token, inner in pairwise(tokens):
        if token.type == "heading_open":
            heading = inner.content
        if token.type != "paragraph_open" or not token.map:
            continue
        start, end = (lines[line] for line in token.map)
        text = page[start:end].rstrip()
        end = start + len(text)
        plain = _PLAIN_HEADING.match(text)
        if token.level and not (plain and _NUMBERED_SECTION.match(text)):
            continue
        if plain:
            heading, start = plain[1], start + plain.end()
        elif _PLAIN_HEADING.fullmatch(text + "\n"):
            heading = text
            continue
        if not _DIRECTIVE.search(text):
            yield Passage(start, end, heading)


def _split(page: str, paragraph: Passage) -> Iterator[Passage]:
    text = page[paragraph.start : paragraph.end]
    inside = {position for start, end in protected_spans(text) for position in range(start, end)}
    begun, ended, words = len(text) - len(text.lstrip()), 0, 0
    for start, end in sentence_spans(text):
        more = count_words(text[start:end])
        if words and words + more > _MOST_WORDS and ended not in inside:
            yield replace(paragraph, start=paragraph.start + begun, end=paragraph.start + ended)
            begun, words = start, 0
        ended, words = end, words + more
    yield replace(paragraph, start=paragraph.start + begun)
