"""The links, code and other markup that a rewritten passage must keep, and may not add."""

import re
from collections import Counter

from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt("commonmark").enable("table").disable("inline")

_LINK = re.compile(
    r"(?P<image>!)?\[(?P<words>[^\[\]]{0,500}+)\]"
    r"(?P<to>\((?:[^()]|\([^()]{0,200}+\)){0,2000}+\)|\[[^\[\]]{0,200}+\])"
)
_PROTECTED = re.compile(
    rf"(`{{1,3}}+)[^`]{{1,2000}}+\1|{_LINK.pattern}|(?<!\\)\[[^\[\]]{{1,200}}+\]"
    r"|(?<!\\)<[a-zA-Z/!?][^<>]{0,2000}+>?|\{\{.{0,500}?\}\}|\{%.{0,500}?%\}|\$\{[^{}]{0,500}+\}",
    re.DOTALL,
)


def protected_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _PROTECTED.finditer(text)]


def restore_links(original: str, rewrite: str) -> str:
    """Small models drop a link and keep its words. Where those are plain to find, link them."""
    for link in _LINK.finditer(original):
        if link["image"] or not link["words"] or link["to"] in rewrite:
            continue
        found = list(re.finditer(rf"(?<!\w){re.escape(link['words'])}(?!\w)", rewrite))
        spans = protected_spans(rewrite)
        if len(found) == 1 and not any(start <= found[0].start() < end for start, end in spans):
            rewrite = rewrite[: found[0].start()] + link[0] + rewrite[found[0].end() :]
    return rewrite


def markup_problems(original: str, rewrite: str) -> list[str]:
    before, after = _markup(original), _markup(rewrite)
    problems = [f"lost markup: {piece}" for piece in before - after]
    problems += [f"added markup: {piece}" for piece in after - before]
    references: dict[str, object] = {}
    blocks = {token.type.removesuffix("_open") for token in MARKDOWN.parse(rewrite, references)}
    foreign = blocks & {"heading", "fence", "code_block", "table", "html_block", "hr"}
    return problems + [f"added markup: {name}" for name in sorted(foreign | references.keys())]


def _markup(text: str) -> Counter[str]:
    """A link's words may change, and its target may not."""
    matches = _PROTECTED.finditer(text)
    return Counter(m["to"] if m["to"] and not m["image"] else m[0] for m in matches)
