"""A page's result, for the terminal and as one HTML file."""

import re
from difflib import SequenceMatcher

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.console import Console
from rich.table import Table

from geo_training.pages.result import PageResult
from geo_training.results.statistics import Estimate


def print_result(result: PageResult, console: Console) -> None:
    console.print(result.conclusion, style="bold")
    kept = [attempt for attempt in result.attempts if attempt.kept]
    console.print(
        f"Of {len(result.attempts)} rewrites of {len(result.passages)} passages, {len(kept)} were "
        f"accepted. Strategies: {', '.join(result.strategies) or 'none'}."
    )
    if doubtful := sum(bool(attempt.problems) for attempt in kept):
        console.print(f"{doubtful} of those have problems: read the report.", style="yellow")
    console.print(f"Rewriter: {result.rewriter}")
    console.print(f"The critic was trained for: {result.critic_trained_for}")
    if measured := result.measurement:
        console.print(f"Engine: {measured.engine}, {measured.calls} calls for each query and text")
        table = Table("Points (95% interval)", "Before", "After", "Gain", box=None)
        rows = {each.query: each.shares for each in measured.queries}
        for name, row in (
            rows | ({"All queries": measured.overall} if len(rows) > 1 else {})
        ).items():
            table.add_row(name, _share(row.before), _share(row.after), row.gain.points())
        console.print(table)
        if measured.engine.startswith("extractive"):
            advice = "This engine pays for tricks that large ones ignore. Try --engine calibrated."
            console.print(advice, style="yellow")
    elif kept:
        points = 100 * result.predicted_gain
        console.print(f"The critic's prediction, not a measurement: {points:+.1f} points.")


def render_report(result: PageResult) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html.jinja").render(
        result=result, diff=_word_diff, share=_share
    )


def _share(found: Estimate) -> str:
    low, high = (100 * min(1, max(0, end or 0)) for end in (found.low, found.high))
    return f"{100 * found.mean:.1f} ({low:.1f} to {high:.1f})"


def _word_diff(before: str, after: str) -> list[tuple[str, str]]:
    """Pieces of text, each with its HTML element: span, del or ins."""
    old, new = (re.findall(r"\S+\s*", f"{text} ") for text in (before, after))
    matcher = SequenceMatcher(None, [w.strip() for w in old], [w.strip() for w in new])
    pieces = []
    for change, i, j, k, m in matcher.get_opcodes():
        if change == "equal":
            pieces.append(("span", "".join(new[k:m])))
        else:
            pieces += [("del", "".join(old[i:j])), ("ins", "".join(new[k:m]))]
    return [piece for piece in pieces if piece[1]]
