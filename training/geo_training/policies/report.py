"""Print what a policy's run found."""

from rich.console import Console
from rich.table import Table

from geo_training.report import print_verdicts
from geo_training.summary import PolicySummary


def print_policy_summary(summary: PolicySummary, console: Console) -> None:
    console.rule("Training")
    exponent = summary.regret_exponent
    console.print(
        f"{summary.episodes:,} episodes and {summary.engine_calls:,} engine calls on "
        f"{summary.env}, in {summary.seconds} s. Cumulative regret ({summary.regret_kind}): "
        f"{100 * summary.cumulative_regret:,.0f} points"
        + ("." if exponent is None else f", growing with the exponent {exponent:.2f}.")
    )
    console.rule(f"Held-out gain on {summary.report_env}")
    console.print(f"Engine: {summary.engine}\nRewriter: {summary.rewriter}")
    names = {
        "nothing": "doing nothing",
        "best_fixed": f"the best fixed strategy ({summary.best_fixed})",
        "agent": summary.agent,
    }
    table = Table("", f"Points of {summary.metric} share (95% interval)", box=None)
    for key, gain in summary.gains.items():
        table.add_row(names[key], gain.points())
    console.print(table)
    if summary.report_env == "sim":
        console.print(
            f"These are a critic's predictions on {len(summary.task_ids)} tasks, and rank no "
            "agent. For real gains, set report_env=replay max_rewrites=1, or report_env=live.",
            style="yellow",
        )
    else:
        differences = {names[key]: value for key, value in summary.agent_minus.items()}
        print_verdicts(summary.agent, differences, console)
