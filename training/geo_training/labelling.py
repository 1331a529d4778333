"""Offline supervision: the gain of every strategy on every task (Eq. 4)."""

import gc
from collections.abc import Iterable, Sequence
from itertools import islice

from geo_agents.critic import Labelled
from geo_env import Evaluator, Strategy, Task


def label(
    evaluator: Evaluator, tasks: Sequence[Task], strategies: Sequence[Strategy]
) -> list[Labelled]:
    states = evaluator.start(tasks, with_features=False)
    outcomes = evaluator.evaluate(
        [(state, strategy) for state in states for strategy in strategies]
    )
    gains = (outcome.gain for outcome in outcomes)
    return [Labelled(s, tuple(strategies), tuple(islice(gains, len(strategies)))) for s in states]


def label_batches(
    evaluator: Evaluator, batches: Iterable[Sequence[Task]], strategies: Sequence[Strategy]
) -> list[Labelled]:
    # A full collection would scan all of torch's objects, while the server stands idle.
    gc.freeze()
    try:
        return [row for batch in batches for row in label(evaluator, batch, strategies)]
    finally:
        gc.unfreeze()
