"""The prose of a Markdown page, in passages that a small model can rewrite. The rest stays."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from markdown_it.token import Token

from geo_env.scoring import count_words
from geo_env.scoring.sentences import sentence_spans
from geo_training.pages.blocks import splice
from geo_training.pages.markup import MARKDOWN, protected_spans
from geo_training.pages.mdx import SIMPLE, TANGLED, mask_code

_MOST_WORDS = 120
_FEWEST_WORDS = 6
# `---` is also a rule above prose. Front matter is empty, or begins with a key. After a blank line
# the key is one word in lower case.
_YAML_START = r"(?:#[^\n]*+\n)*+(?:---|[^\s:]++(?: [^\s:]++)?:\s|(?:\s|#[^\n]*+)*+[a-z_][\w-]*+:\s)"
_FRONT_MATTER = re.compile(
    rf"\s*+(---(?=[ \t]*+\n{_YAML_START})|\+\+\+)[ \t]*+\n.*?^(?:\1|\.\.\.)[ \t]*+$\n?", re.S | re.M
)
# Plain text marks no headings: a short first line that no sentence runs on from is one.
_PLAIN_HEADING = re.compile(r"([^\n]{1,60})(?:\n(?![a-z])|$)")
_CLAUSE_END = re.compile(r"""[.,;!…。，、；！．।۔][*_"'“”’»«)」』）]{0,4}\s*$""")
# "1. Title" with unindented prose below it is a list item only to Markdown.
_NUMBERED_SECTION = re.compile(r"\d+[.)] [^\n]*+\n\S")
_DIRECTIVE = re.compile(r"^\s*+(?:\$\$|:::|!!!|\{%|\[\^[^\]]++\]:|\|)", re.MULTILINE)


@dataclass(frozen=True)
class Passage:
    """A span of a page's text that may be reworded, with the heading above it."""

    start: int
    end: int
    heading: str


def body_start(page: str) -> int:
    """Where the front matter ends."""
    return match.end() if (match := _FRONT_MATTER.match(page)) else 0


def find_passages(page: str, is_mdx: bool = False) -> list[Passage]:
    """Neighbouring short paragraphs are joined, and long ones are split between sentences."""
    passages: list[Passage] = []
    for paragraph in _paragraphs(page, is_mdx):
        for passage in _split(page, paragraph):
            last = passages[-1] if passages else None
            touches = last and not page[last.end : passage.start].strip()
            if last and touches and count_words(page[last.start : passage.end]) <= _MOST_WORDS:
                passages[-1] = replace(last, end=passage.end)
            else:
                passages.append(passage)
    return [p for p in passages if count_words(page[p.start : p.end]) >= _FEWEST_WORDS]


def put_back(page: str, passages: Sequence[Passage], texts: Sequence[str]) -> str:
    return splice(page, [(p.start, p.end, text) for p, text in zip(passages, texts, strict=True)])


def prose_of(
    body: str, line_starts: Sequence[int], paragraph: Token, plain_headings: bool = True
) -> tuple[str, int, int] | None:
    """The unmarked heading that a paragraph opens with, if any, and the span of its prose.

    None in a list or quote, and for what a site generator reads.
    """
    start, end = (line_starts[line] for line in paragraph.map or (0, 0))
    text = body[start:end].rstrip()
    end, plain = start + len(text), _PLAIN_HEADING.match(text)
    title = plain[1] if plain and plain_headings and not _CLAUSE_END.search(plain[1]) else ""
    if paragraph.level and not (title and _NUMBERED_SECTION.match(text)):
        return None
    if _DIRECTIVE.search(text) or TANGLED in text:
        return None
    return title, min(start + len(title) + bool(title), end), end


def _paragraphs(page: str, is_mdx: bool) -> Iterator[Passage]:
    body = mask_code(page[(first := body_start(page)) :], is_mdx)
    starts = list(accumulate((len(line) + 1 for line in body.split("\n")), initial=0))
    heading = ""
    for token, inner in pairwise(MARKDOWN.parse(body)):
        if token.type == "heading_open":
            heading = inner.content.replace(SIMPLE, "").replace(TANGLED, "").strip()
        if token.type == "paragraph_open" and (prose := prose_of(body, starts, token)):
            title, start, end = prose
            heading = title.replace(SIMPLE, "") or heading
            if start < end:
                yield Passage(first + start, first + end, heading)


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
