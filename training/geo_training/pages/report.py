"""Audits and results as one HTML file each, in plain words."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt

from geo_training.pages.contest import EXCERPT_SENTENCES
from geo_training.pages.findings import Audit, standing
from geo_training.pages.result import PageResult
from geo_training.results.statistics import Estimate

_INLINE = MarkdownIt("commonmark", {"html": False})


def render_audits(audits: Sequence[Audit]) -> str:
    return _render("audit", audits=audits)


def render_result(result: PageResult, audit: Audit | None) -> str:
    return _render("result", result=result, audit=audit)


def render_ranking(results: Sequence[PageResult]) -> str:
    return _render("ranking", results=results)


def percent(share: float) -> str:
    return f"{100 * share:.0f}%"


def points(gain: float) -> str:
    rounded = round(100 * gain)
    return f"{rounded:+} point{'s' * (abs(rounded) != 1)}" if rounded else "no gain"


def share_words(found: Estimate) -> str:
    if found.low is None or found.high is None:
        return f"{100 * found.mean:.1f}"
    low, high = (100 * min(1, max(0, end)) for end in (found.low, found.high))
    return f"{100 * found.mean:.1f} ({low:.1f} to {high:.1f})"


def strategy_words(name: str) -> str:
    return re.sub(r"-[0-9a-f]{6}$", "", name).replace("_", " ")


def engine_words(name: str) -> str:
    return re.sub(r"^calibrated [0-9a-f]{6}", "the calibrated engine", name)


def _render(template: str, **content: Any) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "templates"), autoescape=True, undefined=StrictUndefined
    )
    helpers = (percent, points, share_words, strategy_words, engine_words, standing, rendered)
    templates.filters |= {helper.__name__: helper for helper in helpers}
    templates.globals |= {"word_diff": _word_diff, "excerpt_sentences": EXCERPT_SENTENCES}
    return templates.get_template(f"{template}.html.jinja").render(content)


def rendered(markdown: str) -> str:
    """Its words, without the marks of emphasis and the addresses of links."""
    tokens = _INLINE.parseInline(markdown)[0].children or ()
    return "".join("\n" if token.type.endswith("break") else token.content for token in tokens)


def _word_diff(before: str, after: str) -> list[tuple[str, str]]:
    """Pieces of text, each with its HTML element: span, del or ins."""
    old, new = (re.findall(r"\S+\s*", f"{rendered(text)} ") for text in (before, after))
    matcher = SequenceMatcher(None, [w.strip() for w in old], [w.strip() for w in new])
    pieces = []
    for change, i, j, k, m in matcher.get_opcodes():
        if change == "equal":
            pieces.append(("span", "".join(new[k:m])))
        else:
            pieces += [("del", "".join(old[i:j])), ("ins", "".join(new[k:m]))]
    return [piece for piece in pieces if piece[1]]
