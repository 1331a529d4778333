"""The JavaScript in an MDX page: imports, exports, components' tags and expressions."""

import re

from geo_training.pages.blocks import splice
from geo_training.pages.markup import protected_spans

SIMPLE, TANGLED = "\x01", "\x02"

_LITERAL = (
    r"^[ \t]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+$(?s:.*?)(?:^[ \t]*+(?P=fence)|\Z)"
    r"|(?P<ticks>`{1,3}+)[^`\n]{1,2000}+(?P=ticks)|\\."
)
_MODULE = (
    r"""(?P<module>^import (?=["'{*]|[\w$]++(?:, *+[{*]| from ["']))"""
    r"|^export (?=[{*]|default |(?:const|let|var) [\w${\[][^\n=]{0,200}=|(?:async )?function\b))"
)
# In other files, only what nothing but MDX would hold is taken for code.
_SURELY_CODE = re.compile(rf"{_LITERAL}|{_MODULE}|^[ \t]*+(?P<tag></?[A-Z][a-z]|\{{/\*)", re.M)
_CODE = re.compile(rf"{_LITERAL}|{_MODULE}|(?P<tag></?[a-zA-Z>]|\{{)", re.M)
_SCRIPT = re.compile(
    r"""(?<!\w)(?:"(?:[^"\\]|\\.){0,5000}+"|'(?:[^'\\\n]|\\.){0,5000}+')|`[^`]*+`"""
    r"|/\*(?s:.*?)(?:\*/|\Z)|[(\[{}\])>]|\n(?=[ \t]*+\n)|\Z"
)
_ONLY_CODE = re.compile(rf"^[ \t]*+[{SIMPLE}{TANGLED}][ \t{SIMPLE}{TANGLED}]*+$", re.M)


def mask_code(page: str, is_mdx: bool) -> str:
    """The page at the same offsets, with lines of code blank.

    Code within a line of prose becomes `SIMPLE` where a rewrite is checked for keeping it, and
    otherwise `TANGLED`.
    """
    masks, position = [], 0
    while found := (_CODE if is_mdx else _SURELY_CODE).search(page, position):
        position = found.end()
        if found.lastgroup not in ("module", "tag"):
            continue
        start = found.start(found.lastgroup)
        if (end := _end(page, start)) is None:
            break
        code, position = page[start:end], end
        simple = "\n" not in code and protected_spans(code) == [(0, len(code))]
        masks.append((start, end, re.sub(".", SIMPLE if simple else TANGLED, code)))
    return _ONLY_CODE.sub(lambda line: " " * len(line[0]), splice(page, masks))


def _end(page: str, start: int) -> int | None:
    """A tag ends at `>`, an expression at `}`, and an import or export at a blank line."""
    last, depth = {"<": (">",), "{": ("}",)}.get(page[start], ("\n", "")), 0
    for token in _SCRIPT.finditer(page, start):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth <= 0 and token[0] in last:
            return token.end()
    return None
