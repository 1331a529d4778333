"""An audit and a page's result, as a terminal shows them. The console must have markup off."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from geo_training.pages.findings import Audit, standing
from geo_training.pages.report import engine_words, percent, points, share_words, strategy_words
from geo_training.pages.result import Measurement, PageResult


def print_audits(audits: Sequence[Audit], console: Console) -> None:
    """Print one page's audit, or a table of what several pages could gain."""
    if len(audits) > 1:
        table = Table("Page", "Predicted gain", box=None)
        for audit in audits:
            table.add_row(audit.page, points(audit.potential))
        console.print(table)
        return
    (audit,) = audits
    for query in audit.queries:
        share = "" if query.share is None else f"a predicted {percent(query.share)} of the answer. "
        console.print(f"{query.query}: {share}{standing(query)}.", style="bold")
    for number, action in enumerate(audit.actions, 1):
        gain = "" if action.gain is None else f" ({points(action.gain)})"
        console.print(f"{number}. {action.advice}{gain}: {action.quotation}")
    for limit in audit.limits:
        console.print(limit, style="yellow")
    if audit.measurement:
        _print_shares(audit.measurement, console)


def print_result(result: PageResult, console: Console) -> None:
    """Print the verdict on a page, what was changed, and what that gains."""
    console.print(result.conclusion, style="bold")
    for added in result.added:
        console.print(f"{'Tried' if result.verdict == 'no_better' else 'Added'}: {added.fact}")
    kept = [attempt for attempt in result.attempts if attempt.kept]
    if result.rewriter:
        strategies = ", ".join(dict.fromkeys(map(strategy_words, result.strategies)))
        console.print(
            f"Of {len(result.attempts)} rewrites of {len(result.passages)} passages, {len(kept)} "
            f"were accepted. Strategies: {strategies or 'none'}."
        )
        if doubtful := sum(bool(attempt.problems) for attempt in kept):
            console.print(f"{doubtful} of those have problems: read the report.", style="yellow")
        console.print(f"Rewriter: {result.rewriter}")
        console.print(f"The critic was trained for: {engine_words(result.critic_trained_for)}")
    if result.measurement:
        _print_shares(result.measurement, console)
    elif kept:
        console.print(
            f"The critic's prediction, not a measurement: {points(result.predicted_gain)}."
        )


def _print_shares(measured: Measurement, console: Console) -> None:
    calls = "" if measured.predicted else f", {measured.calls} calls for each query and text"
    console.print(f"Engine: {engine_words(measured.engine)}{calls}")
    title = "Predicted points" if measured.predicted else "Points (95% interval)"
    table = Table(title, "Before", "After", "Gain", box=None)
    rows = {each.query: each.shares for each in measured.queries}
    for name, row in (rows | ({"All queries": measured.overall} if len(rows) > 1 else {})).items():
        table.add_row(name, share_words(row.before), share_words(row.after), row.gain.points())
    console.print(table)
    if measured.engine.startswith("extractive"):
        advice = "This engine pays for tricks that large ones ignore. Try --engine calibrated."
        console.print(advice, style="yellow")
