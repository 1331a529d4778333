"""Where the names of earlier releases are now, and the two functions that only they have."""

import os
from dataclasses import asdict
from typing import Any

MODULES = {
    "geo_training.intervals": {
        "geo_training.results.statistics": "Estimate estimate paired_difference"
    },
    "geo_training.optimizing": {"geo_training.pages": "PageResult optimize print_result"},
    "geo_training.policies": {__name__: "print_policy_summary train_policy"},
    "geo_training.progress": {"geo_env.progress": "Display"},
    "geo_training.regret": {
        "geo_env.wrappers": "RegretCurves RegretLogger VectorRegretLogger growth_exponent"
    },
    "geo_training.summary": {"geo_training.results.summary": "Paused PolicySummary Summary"},
}
RESUMING = {
    "geo_agents.checkpoint": "Checkpoint",
    "geo_agents.agenticgeo.replayed": "ReplayedCritic ReplayedEvolver",
    "geo_training.resuming.replies": "ReplayedEngine ReplayedRewriter",
}


def train_policy(config: Any, out: str | os.PathLike[str], display: Any = None) -> Any:
    """`train`, except that a limit on spending is raised."""
    from geo_env import SpendingLimitError
    from geo_training.results.summary import Paused
    from geo_training.train import train

    if isinstance(result := train(config, out, display), Paused):
        raise SpendingLimitError(result.reason)
    return result


def print_policy_summary(summary: Any, console: Any) -> None:
    from geo_training.results.summary import as_results
    from geo_training.results.terminal import print_run

    print_run(as_results(asdict(summary)), console)
