"""The markup that a rewritten passage must keep and may not add, and text that is no markup."""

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
    r"|(?<!\\)<[a-zA-Z/!?][^<>]{0,2000}+>?|\{\{.{0,500}?\}\}|\{%.{0,500}?%\}|\$\{[^{}]{0,500}+\}"
    r"|(?<!\\)\{[^{}]{0,500}+\}",
    re.DOTALL,
)

_INLINE_MARK = (
    r"[`\[]|\\(?=[!-/:-@\[-`{-~]|$)|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])|~(?=~)|(?<=~)~"
    r"|<(?=[a-zA-Z/!?]|[^\s<>]{1,64}@|$)|&(?=#?\w{1,32};)|(?<=\{)[{%]"
)
_MDX_MARK = r"[{}]|<(?! )"
_BLOCK_MARK = re.compile(
    r"^(?:\d{1,9}(?=[.)](?: |$))|(?=#{1,6}(?: |$)|[>|]|[-+](?: |$)|--|=+$|:::))"
)


def escape_inline(text: str, in_link: bool = False, is_mdx: bool = False) -> str:
    """Plain text as Markdown. Only what could be read as markup is escaped."""
    marks = _INLINE_MARK + r"|\]" * in_link + f"|{_MDX_MARK}" * is_mdx
    return re.sub(marks, r"\\\g<0>", text)


def escape_line_start(line: str) -> str:
    return _BLOCK_MARK.sub(r"\g<0>\\", line)


def escape_paragraph(text: str, is_mdx: bool = False) -> str:
    line = escape_line_start(escape_inline(text, is_mdx=is_mdx))
    is_code = is_mdx and line.startswith(("import ", "export "))
    return f"&#{ord(line[0])};{line[1:]}" if is_code else line


def escape_stray_mdx(rewrite: str) -> str:
    """A lone brace, or `<5`, is text in Markdown and stops an MDX page from building."""
    kept = {position for start, end in protected_spans(rewrite) for position in range(start, end)}
    stray = rf"(?<!\\)(?:{_MDX_MARK})"
    return re.sub(stray, lambda mark: "\\" * (mark.start() not in kept) + mark[0], rewrite)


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
