"""Print a run's plan, and its summary."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from geo_training.dry_run import StagePlan
from geo_training.intervals import MIN_CONCLUSIVE_TASKS, Estimate
from geo_training.summary import Example, Paused, Summary

_VERDICTS = {1: "is better than", 0: "cannot be told apart from", -1: "is worse than"}


def print_summary(summary: Summary, console: Console) -> None:
    """`console` must have markup off, since documents and answers are full of brackets."""
    _print_example(summary.held_out.example, console)
    _print_training(summary, console)
    _print_gains(summary, console)


def print_pause(paused: Paused, console: Console) -> None:
    console.print(f"Paused at: {paused.stage}, after {paused.iterations} iterations.", style="bold")
    _print_usage(paused.work, console)
    if paused.has_agent:
        console.print("The agent is saved as it stands, but not evaluated.")
    advice = f"{paused.reason} The run then goes on from here."
    console.print(advice, style="yellow", soft_wrap=True)


def print_plan(stages: Sequence[StagePlan], console: Console) -> None:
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


def _print_example(example: Example, console: Console) -> None:
    console.rule("Example")
    console.print(f"Query: {example.query}")
    console.print(f"Strategies: {', '.join(example.strategies) or 'none'}")
    for title, snapshot in (("Before", example.before), ("After", example.after)):
        console.print(f"\n{title}: {100 * snapshot.share:.1f} points", style="bold")
        console.print(f"Our source [{example.source_number}]: {snapshot.document}")
        console.print(f"Answer: {snapshot.answer}")


def _print_training(summary: Summary, console: Console) -> None:
    console.rule("Training")
    console.print(
        f"{summary.agent}: {summary.train_tasks} tasks, {summary.iterations} iterations and "
        f"{summary.work['training']['engine_calls']} calls to {summary.engine}. The archive has "
        f"{summary.archive['size']} strategies in {summary.archive['coverage']} cells."
    )
    if summary.aligned_on:
        console.print(f"The seeds' gains came from a recording of {summary.aligned_on}.")
    for ranker, cutoffs in summary.ndcg_after_evolution.items():
        values = ", ".join(f"{name.upper()} {value.mean:.2f}" for name, value in cutoffs.items())
        tasks = next(iter(cutoffs.values())).tasks
        console.print(f"{values} on {tasks} validation tasks: {ranker.replace('_', '-')}")
    work = summary.work.values()
    failed = sum(sum(part["failed_rewrites"].values()) for part in work)
    rewrites, uncited, answers, trimmed = (
        sum(part[name] for part in work)
        for name in ("rewrites", "uncited_answers", "answers", "trimmed_calls")
    )
    console.print(
        f"In the whole run {failed} of {rewrites} rewrites failed, {uncited} of {answers} "
        f"answers cited nothing, and {trimmed} engine calls had their sources trimmed."
    )
    _print_usage(summary.work, console)


def _print_gains(summary: Summary, console: Console) -> None:
    result = summary.held_out
    names = {
        "nothing": "doing nothing",
        "best_seed": f"the best seed ({summary.best_seed})",
        "planner": "the planner",
    }
    console.rule("Held-out gain")
    console.print(f"Engine: {result.engine}, {result.samples} answers a call")
    console.print(f"Rewriter: {summary.rewriter}")
    table = Table("", f"Points of {summary.metric} share (95% interval)", "Length", box=None)
    for key, gain in result.gains.items():
        table.add_row(names[key], gain.points(), f"{result.length_ratio[key]:.2f}x")
    console.print(table)
    for key, rate in result.faithful_rate.items():
        score = f" BERTScore-F1: {result.bertscore[key]:.3f}." if key in result.bertscore else ""
        console.print(f"Of the texts changed by {names[key]}, {rate:.0%} are faithful.{score}")
    differences = {names[key]: value for key, value in result.planner_minus.items()}
    print_verdicts("the planner", differences, console)


def print_verdicts(agent: str, differences: Mapping[str, Estimate], console: Console) -> None:
    """`differences` are the agent's gain minus that of each named rival."""
    tasks = next(iter(differences.values())).tasks
    if tasks < MIN_CONCLUSIVE_TASKS:
        console.print(
            f"A sample of {tasks} held-out tasks is too small to conclude anything. "
            f"Use at least {MIN_CONCLUSIVE_TASKS}.",
            style="yellow",
        )
        return
    for rival, difference in differences.items():
        verdict = _VERDICTS[difference.sign]
        console.print(f"On {tasks} tasks {agent} {verdict} {rival}: {difference.points()}.")
