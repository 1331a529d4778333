"""Rivals who optimize their pages too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geo_env.core.rewrites import apply_strategies, text_of
from geo_env.core.state import State
from geo_env.hashing import derive_seed
from geo_env.rewriting import Rewriter
from geo_env.strategies import seed_strategies
from geo_env.tasks import Task


def contest(tasks: Sequence[Task], count: int, rewriter: Rewriter, seed: int) -> list[Task]:
    """The tasks after `count` rivals, or all there are, have each applied a random seed strategy.

    With one seed, a higher count adds rivals and leaves the others' rewrites as they were.
    """
    seeds, places, pairs = seed_strategies(), [], []
    for number, task in enumerate(tasks):
        rng = np.random.default_rng(derive_seed(seed, task.id, "competition"))
        rivals = [i for i in rng.permutation(len(task.sources)).tolist() if i != task.target]
        for position in rivals[:count]:
            theirs = replace(task, id=f"{task.id}/rival-{position}", target=position, facts=())
            places.append((number, position))
            pairs.append(
                (State(task=theirs, text=theirs.document), seeds[rng.integers(len(seeds))])
            )
    sources = [list(task.sources) for task in tasks]
    for (number, position), outcome in zip(
        places, apply_strategies(rewriter, pairs, seed), strict=True
    ):
        sources[number][position] = text_of(outcome.state)
    return [replace(task, sources=tuple(texts)) for task, texts in zip(tasks, sources, strict=True)]
