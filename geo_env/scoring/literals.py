"""The code and the addresses in an answer, whose brackets cite nothing."""

import re
from collections.abc import Iterator

_BRACKETS = str.maketrans(dict.fromkeys("[]()【】［］", "\ufffd"))
_FENCE = re.compile(
    r"^[ \t>]*+(?:(?:[-*+]|\d{1,3}[.)])[ \t]++)?(`{3,}+(?![^`\n]*+`)|~{3,}+)[ \t]*+(\w*+)",
    re.MULTILINE,
)
# Inline code stays within a line and a sentence, so that two stray backticks, which a source can
# plant, do not hide the citations between them.
_BACKTICKS_OR_END = re.compile(r"(`++)|\n|(?<=\S)[.!?]\s|[。！？।؟]")
_ADDRESS = re.compile(
    r"""(?<=\]\()(?!\[)(?P<linked>(?:[^\s()]|\([^\s()]*+\))++)(?=\)| ")"""
    r"|(?<=<)(?P<angled>https?://[^\s<>]++)(?=>)"
    r"|https?://(?:(?![()<>])[!-~])++"
)


def hide_literal_brackets(text: str) -> str:
    """Replace the brackets within code and addresses, and keep every offset."""
    for find_spans in (_fenced_code, _inline_code, _addresses):
        pieces, position = [], 0
        for start, end in find_spans(text):
            pieces += [text[position:start], text[start:end].translate(_BRACKETS)]
            position = end
        text = "".join([*pieces, text[position:]])
    return text


def escape_fences(text: str) -> str:
    """A fence that is quoted without its partner would make code of all that follows it."""
    return _FENCE.sub(lambda fence: fence[0].replace(fence[1], f"\\{fence[1]}"), text)


def _fenced_code(text: str) -> Iterator[tuple[int, int]]:
    fences = _FENCE.finditer(text)
    for opener in fences:
        closers = (fence for fence in fences if fence[1].startswith(opener[1]) and not fence[2])
        closer = next(closers, None)
        # Some models put their whole answer into a Markdown fence.
        if opener[2].lower() not in ("markdown", "md"):
            yield opener.end(), closer.start() if closer else len(text)


def _inline_code(text: str) -> Iterator[tuple[int, int]]:
    """A run of backticks is closed by the next run of the same length."""
    spans: list[tuple[int, int]] = []
    next_run: dict[int, re.Match[str]] = {}
    for run in reversed(list(_BACKTICKS_OR_END.finditer(text))):
        if not run[1]:
            next_run = {}
            continue
        if closer := next_run.get(len(run[1])):
            spans.append((run.start(), closer.end()))
        next_run[len(run[1])] = run
    position = 0
    for start, end in reversed(spans):
        if start >= position:
            yield start, (position := end)


def _addresses(text: str) -> Iterator[tuple[int, int]]:
    for address in _ADDRESS.finditer(text):
        # Nothing marks the end of a bare address, and a citation may follow it without a space.
        length = len(address[0]) if address.lastgroup else max(map(address[0].rfind, "/=&"))
        yield address.start(), address.start() + length
