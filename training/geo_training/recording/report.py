"""Print what a recording holds."""

from rich.console import Console
from rich.table import Table

from geo_env import Recording
from geo_env.core.filtering import named
from geo_env.scoring import Metric
from geo_training.results.statistics import estimate


def print_recording(recording: Recording, metric: Metric, console: Console) -> None:
    """Print what a recording holds, and each strategy's gain on its training tasks."""
    made_with = recording.provenance
    trials = [(c, trial) for task in recording.tasks for c, trial in task.rewritten.items()]
    train = [task for task in recording.tasks if task.split == "train"]
    console.print(f"Engine: {made_with['engine']['name']}, {made_with['samples']} answers a call")
    console.print(f"Rewriter: {made_with['rewriter']['name']}")
    console.print(
        f"{len(train)} training and {len(recording.tasks) - len(train)} test tasks. "
        f"{len(trials)} rewrites, of which {sum(len(chain) > 1 for chain, _ in trials)} follow "
        f"another and {sum(bool(trial.failure) for _, trial in trials)} failed."
    )
    if recording.filtered:
        console.print(f"Refused by the engine's content filter: {named(recording.filtered)}.")
    # Test tasks stay out of sight, since a reader would choose strategies by this table.
    table = Table(
        "Strategy", "Training tasks", f"Points of {metric} share (95% interval)", box=None
    )
    for position, strategy in enumerate(recording.pool):
        tried = [task for task in train if (position,) in task.rewritten]
        if gains := [task.share((position,), metric) - task.share((), metric) for task in tried]:
            table.add_row(strategy.name, str(len(gains)), estimate(gains).points())
    console.print(table)
