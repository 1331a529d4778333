"""Results, a pause and a plan, as a terminal shows them. The console must have markup off."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

from geo_training.config import ENV_IDS
from geo_training.results import tables
from geo_training.results.schema import BEST_FIXED, NOOP, Results, row_of
from geo_training.results.standings import standings
from geo_training.results.statistics import MIN_CONCLUSIVE_TASKS
from geo_training.results.summary import Paused

if TYPE_CHECKING:
    from geo_training.dry_run import StagePlan

_VERDICTS = {
    "better": "is better than",
    "tie": "cannot be told apart from",
    "worse": "is worse than",
}


def print_results(results: Results, console: Console) -> None:
    """Print the table of gains for each arena."""
    for arena in results.arenas:
        table = tables.gain_table(
            results, arena, standings(arena, results.metric, results.reference)
        )
        print_table(table, console)
    console.print(tables.METHOD)


def print_table(table: tables.Table, console: Console) -> None:
    console.print(table.title, style="bold")
    # Padded lines, since a narrow terminal would break every interval in a table.
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    for row in (table.header, *table.rows):
        console.print("  ".join(map(str.ljust, row, widths)).rstrip(), soft_wrap=True)
    console.print(table.caption, end="\n\n")


def print_run(results: Results, console: Console) -> None:
    notes, (arena,) = results.notes, results.arenas
    if (example := notes.get("example")) and example["after"]["document"]:
        _print_example(example, console)
    _print_training(notes, console)
    console.rule(f"Held-out gain on {ENV_IDS[results.env]}")
    console.print(tables.setting(results, arena))
    rows = {row.agent: row for row in standings(arena, results.metric, BEST_FIXED)}
    own, evolved = row_of(notes["agent"]), "archive" in notes
    names = {
        NOOP: "doing nothing",
        BEST_FIXED: f"the best {'seed' if evolved else 'fixed strategy'} ({notes[BEST_FIXED]})",
    }
    names.setdefault(own, f"the planner of {own}" if evolved else own)
    table = Table(
        "", f"Points of {results.metric} share (95% interval)", "Length", "Faithful", box=None
    )
    for key, name in names.items():
        row = rows[key]
        details = (
            tables.shown(row.length_ratio, "{:.2f}x"),
            tables.shown(row.faithful_rate, "{:.0%}"),
        )
        table.add_row(name, row.gains[results.metric].points(), *details)
    table.columns = [column for column in table.columns if any(column.cells)]
    console.print(table)
    if caveats := tables.caveats(results, arena):
        console.print(caveats, style="yellow")
    for found in (rows[own].against_noop, rows[own].against_reference):
        if found and len(arena.task_ids) >= MIN_CONCLUSIVE_TASKS:
            verdict, difference = _VERDICTS[found.verdict], found.difference.points()
            console.print(f"{names[own]} {verdict} {names[found.against]}: {difference}.")


def print_pause(paused: Paused, console: Console) -> None:
    console.print(f"Paused at: {paused.stage}, after {paused.iterations} iterations.", style="bold")
    _print_usage(paused.work, console)
    if paused.has_agent:
        console.print("The agent is saved as it stands, but not evaluated.")
    advice = f"{paused.reason} The run then goes on from here."
    console.print(advice, style="yellow", soft_wrap=True)


def print_plan(stages: Sequence["StagePlan"], console: Console) -> None:
    for role in ("engine", "rewriter"):
        table = Table(role.title(), "Calls", "Prompt tokens", "Reply tokens", box=None)
        needs = {plan.stage: getattr(plan, role) for plan in stages}
        needs["Total"] = tuple(map(sum, zip(*needs.values(), strict=True)))
        for name, need in needs.items():
            table.add_row(name, *(f"{number:,}" for number in need))
        for column in table.columns[1:]:
            column.justify = "right"
        console.print(table, "")
    console.print(
        "This assumes an empty cache, no failed rewrite, and replies of the greatest length "
        "allowed. Prompt tokens are estimated from the original texts. A server that ignores n "
        "takes an engine's call and prompt once for each sample. Nothing was run."
    )


def _print_usage(work: Mapping[str, Mapping[str, Any]], console: Console) -> None:
    for role in ("engine", "rewriter"):
        if rows := [stage[f"{role}_model"] for stage in work.values() if f"{role}_model" in stage]:
            total = {name: f"{sum(row[name] for row in rows):,}" for name in rows[0]}
            console.print(
                f"The {role}'s model: {total['paid_calls']} calls and {total['paid_tokens']} "
                f"tokens paid, {total['cached_calls']} and {total['cached_tokens']} cached."
            )


def _print_example(example: Mapping[str, Any], console: Console) -> None:
    console.rule("Example")
    console.print(f"Query: {example['query']}")
    console.print(f"Strategies: {', '.join(example['strategies']) or 'none'}")
    for when in ("before", "after"):
        console.print(f"\n{when.title()}: {100 * example[when]['share']:.1f} points", style="bold")
        console.print(f"Our source [{example['source_number']}]: {example[when]['document']}")
        if answer := example[when]["answer"]:
            console.print(f"Answer: {answer}")


def _print_training(notes: Mapping[str, Any], console: Console) -> None:
    console.rule("Training")
    console.print(
        f"{notes['agent']}: {notes['episodes']:,} {'rounds' if 'archive' in notes else 'episodes'} "
        f"and {notes['engine_calls']:,} engine calls. Engine: {notes['trained_for']}."
    )
    if regret := notes.get("cumulative_regret"):
        exponent = notes["regret_exponent"]
        growth = "" if exponent is None else f", growing with the exponent {exponent:.2f}"
        console.print(
            f"Cumulative regret ({notes['regret_kind']}): {100 * regret:,.0f} points{growth}."
        )
    if archive := notes.get("archive"):
        console.print(
            f"The archive has {archive['size']} strategies in {archive['coverage']} cells."
        )
    if notes.get("aligned_on"):
        console.print(f"The seeds' gains came from a recording of {notes['aligned_on']}.")
    for ranker, cutoffs in notes.get("ndcg_after_evolution", {}).items():
        values = ", ".join(f"{name.upper()} {value['mean']:.2f}" for name, value in cutoffs.items())
        tasks = next(iter(cutoffs.values()))["tasks"]
        console.print(f"{values} on {tasks} validation tasks: {ranker.replace('_', '-')}")
    if work := notes.get("work"):
        failed = sum(sum(part["failed_rewrites"].values()) for part in work.values())
        rewrites, uncited, answers, trimmed = (
            sum(part[name] for part in work.values())
            for name in ("rewrites", "uncited_answers", "answers", "trimmed_calls")
        )
        console.print(
            f"In the whole run {failed} of {rewrites} rewrites failed, {uncited} of {answers} "
            f"answers cited nothing, and {trimmed} engine calls had their sources trimmed."
        )
        _print_usage(work, console)
