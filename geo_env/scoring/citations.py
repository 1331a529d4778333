"""Reading, writing and disarming the citation markers of an answer."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral

from geo_env.errors import ConfigError
from geo_env.scoring.literals import escape_fences, hide_literal_brackets
from geo_env.scoring.reasoning import REASONING_TAG, strip_reasoning
from geo_env.scoring.sentences import sentence_spans

# Markers have three digits at most, which is what keeps [2019] a year.
MAX_SOURCES = 999

# No part of a marker's inside may match a bracket or a brace. That keeps the search linear, and
# lets `neutralise_citations` finish in one pass.
_NAME = r"(?:sources?|documents?|docs?|references?|refs?\.?|passages?|citations?)\s*+[:#]?\s*+"
_DASH = r"\s*+[-–—~]\s*+"
_ITEM = rf"(?:{_NAME}|[\^#])?\d{{1,3}}(?:{_DASH}\d{{1,3}})?\^?"
_ITEMS = rf"{_ITEM}(?:\s*+(?:[,;，、&]\s*+(?:and\s++)?|and\s++){_ITEM})*+"
_NOTE = r"†[^\[\]【】［］(){}<>]*+"
_LINK = r"\(https?://[^\s\[\]【】［］()]*+\)"
_MARKER = re.compile(
    rf"\\?(?P<double>\[)?[\[【［]\s*+(?P<square>{_ITEMS})(?:{_NOTE})?\s*+\\?[\]】］](?(double)\])"
    rf"(?P<link>{_LINK})?"
    rf"|\(\s*+(?={_NAME})(?P<round>{_ITEMS})\s*+\)",
    re.IGNORECASE,
)
_RANGE = re.compile(rf"(\d+)(?:{_DASH}(\d+))?")
_TO_BRACES = str.maketrans("[【［(<◁]】］)>▷", "{{{{{{}}}}}}")

# A full stop or a line break after a marker ends the sentence, even within a stray quote.
_END_AFTER_MARKER = re.compile(r"""\.[*_"'”’)]*+(?=\s)|[^\S\n]*+(?=\n[^a-z])""")
_MARKER_GAP = re.compile(r" ?[,;]? ?")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")

_LIST_HEADING = re.compile(
    r"[\s#*_]*+(?:sources(?: used| cited)?|references?|citations|bibliography|works cited"
    r"|footnotes|参考文献|参考资料|来源)[\s*_]*+(?:[:：][\s*_]*+|$)",
    re.IGNORECASE,
)
_BULLET = re.compile(r"\s*+(?:[-*+•]|\d{1,3}[.)])\s++")
_FULL_STOPS = ".!?。！？।؟"


@dataclass(frozen=True)
class CitedSentence:
    """A sentence without its markers, and the 0-based sources that it cites."""

    text: str
    sources: tuple[int, ...]


@dataclass
class _Citation:
    """A run of adjacent markers, such as `[1][2]` or `[1], [2]`."""

    start: int
    end: int
    sources: list[int]


def parse_answer(answer: str, n_sources: int) -> list[CitedSentence]:
    """Split an answer into sentences, cited or not, leaving out reasoning and source lists.

    Brackets that name no source, such as `[2019]`, are ordinary text. So are those in code or in
    a link's address.
    """
    check_n_sources(n_sources)
    if not isinstance(answer, str):
        raise ConfigError(f"The answer is a {type(answer).__name__}. Pass its text as a str.")
    text = strip_reasoning(answer)
    prose = hide_literal_brackets(text)
    first, last = _source_list(prose)
    text, prose = text[:first] + text[last:], prose[:first] + prose[last:]
    citations = _citations(prose, n_sources)
    starts = _sentence_starts(text, citations)
    if not starts:
        return []
    owned: list[list[_Citation]] = [[] for _ in starts]
    for citation in citations:
        owned[bisect_right(starts, citation.start) - 1].append(citation)
    return [
        _sentence(text, start, end, own)
        for (start, end), own in zip(pairwise([*starts, len(text)]), owned, strict=True)
    ]


def neutralise_citations(text: str) -> str:
    """Turn the brackets of every marker into braces, so that a quoted source cites nothing.

    Deleting markers would lose text and could create new ones, as in `[[1]2]`. Reasoning tags get
    the same treatment, since a quoted `</think>` would erase the citations before it.
    """

    def disarm(marker: re.Match[str]) -> str:
        if not _sources(marker, MAX_SOURCES):
            return marker[0]
        link = marker["link"] or ""
        return marker[0].removesuffix(link).translate(_TO_BRACES) + link

    return _MARKER.sub(disarm, REASONING_TAG.sub(lambda tag: tag[0].translate(_TO_BRACES), text))


def format_answer(sentences: Sequence[CitedSentence]) -> str:
    """Write sentences as one text, with 1-based `[n]` markers before each full stop."""
    parts = []
    for sentence in sentences:
        text = escape_fences(neutralise_citations(" ".join(sentence.text.split())))
        body = text.rstrip(_FULL_STOPS)
        stop = text[len(body) :]
        markers = "".join(f"[{source + 1}]" for source in sentence.sources)
        parts.append(f"{body.rstrip()} {markers}{stop}" if markers else text)
        # With no full stop, only a paragraph break keeps it apart from the next sentence.
        parts.append(" " if stop else "\n\n")
    return "".join(parts).strip()


def check_n_sources(n_sources: int) -> None:
    """Raise `ConfigError` unless markers can tell that many sources apart."""
    whole = isinstance(n_sources, Integral) and not isinstance(n_sources, bool)
    if not whole or not 1 <= n_sources <= MAX_SOURCES:
        raise ConfigError(
            f"n_sources is {n_sources!r}. Pass the number of sources that the engine saw, "
            f"a whole number from 1 to {MAX_SOURCES}."
        )


def _sources(marker: re.Match[str], n_sources: int) -> list[int]:
    """The 0-based sources that a marker names, leaving out those that do not exist."""
    sources: list[int] = []
    for first, last in _RANGE.findall(marker["square"] or marker["round"]):
        if int(first) == 0:  # An index, an interval such as [0, 1], or a number such as [1,000].
            return []
        sources.extend(range(int(first) - 1, min(int(last or first), n_sources)))
    return sources


def _citations(text: str, n_sources: int) -> list[_Citation]:
    runs: list[_Citation] = []
    for marker in _MARKER.finditer(text):
        if not (sources := _sources(marker, n_sources)):
            continue
        if runs and _MARKER_GAP.fullmatch(text, runs[-1].end, marker.start()):
            runs[-1].end = marker.end()
            runs[-1].sources.extend(sources)
        else:
            runs.append(_Citation(marker.start(), marker.end(), sources))
    return runs


def _sentence_starts(text: str, citations: list[_Citation]) -> list[int]:
    """Where each sentence starts, counting the markers that belong to it."""
    # Blanks hide the markers from the splitter and keep every offset.
    characters = list(text)
    for citation in citations:
        characters[citation.start : citation.end] = " " * (citation.end - citation.start)
    blanked = "".join(characters)
    ends = [end.end() for run in citations if (end := _END_AFTER_MARKER.match(text, run.end))]
    # Punctuation left behind a marker, like the second full stop of "Yes. [1].", is no sentence.
    after_marker = {citation.end for citation in citations}
    spans = [
        (start, end)
        for start, end in sentence_spans(blanked, ends)
        if start not in after_marker or _LETTER_OR_DIGIT.search(blanked, start, end)
    ]

    # Markers between two sentences go to the first, unless they open the line of the second.
    starts = [0] if spans else []
    for (_, previous_end), (start, _) in pairwise(spans):
        line_break = blanked.rfind("\n", previous_end, start)
        starts.append(start if line_break < 0 else line_break)
    return starts


def _sentence(text: str, start: int, end: int, citations: list[_Citation]) -> CitedSentence:
    pieces = []
    for citation in citations:
        before = text[start : citation.start]
        start = citation.end
        pieces.append(before + " " if text[start : start + 1].isalnum() else before.rstrip())
    pieces.append(text[start:end])
    sources = dict.fromkeys(source for citation in citations for source in citation.sources)
    return CitedSentence(" ".join("".join(pieces).split()), tuple(sources))


def _source_list(text: str) -> tuple[int, int]:
    """The span of a closing list of sources, which names them all, used or not."""
    lines = text.split("\n")
    start, end = _headed_list(lines) or _bare_list(lines) or (0, 0)
    return start + sum(map(len, lines[:start])), end + sum(map(len, lines[:end]))


def _headed_list(lines: list[str]) -> tuple[int, int] | None:
    """The lines from the last heading such as `Sources:` to the end of its entries."""
    headings = [(i, found) for i, line in enumerate(lines) if (found := _LIST_HEADING.match(line))]
    if not headings:
        return None
    start, heading = headings[-1]
    inline = lines[start][heading.end() :]
    if inline and not _opens_with_marker(inline):
        return None
    end = start + 1
    while end < len(lines) and _continues_list(lines[end]):
        end += 1
    # "Sources:" may also head the substance of an answer, such as the foods rich in iron.
    labelled = any(_opens_with_marker(line) for line in [inline, *lines[start + 1 : end]])
    return (start, end) if labelled or _has_marker(lines[:start]) else None


def _bare_list(lines: list[str]) -> tuple[int, int] | None:
    """The closing paragraphs of a cited answer, if each of their lines is a labelled entry."""
    start = len(lines)
    for i in reversed(range(len(lines))):
        if not lines[i].strip():
            start = i
        elif not (_MARKER.match(lines[i].lstrip()) and _MARKER.sub("", lines[i]).strip()):
            break
    return (start, len(lines)) if _has_marker(lines[:start]) else None


def _continues_list(line: str) -> bool:
    return not line[:1].strip() or bool(_BULLET.match(line)) or _opens_with_marker(line)


def _opens_with_marker(line: str) -> bool:
    bullet = _BULLET.match(line)
    return bool(_MARKER.match(line[bullet.end() if bullet else 0 :].lstrip(" \t*_")))


def _has_marker(lines: list[str]) -> bool:
    return any(_MARKER.search(line) for line in lines)
