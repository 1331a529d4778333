"""A page before and after, against its rivals, in each place that it can have among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from geo_env import Evaluator, State, Task
from geo_env.envs.rendering import nearest_answer
from geo_env.progress import Display
from geo_training.pages.result import Measurement, QueryResult, Sentence, Shares
from geo_training.results.statistics import estimate, paired_difference


def measure(
    evaluator: Evaluator,
    texts: tuple[str, str],
    rivals: Mapping[str, Sequence[str]],
    calls: int | None,
    display: Display,
) -> Measurement:
    """The two texts share their random numbers, and a pair of calls is the unit of an interval.

    `rivals` are by query. With None for `calls` the engine only predicts, and has no interval.
    """
    shares, results = [], []
    for query, others in display.track(rivals.items(), "Measuring", len(rivals)):
        places = len(others) + 1
        order = list(range(places)) * math.ceil((calls or 1) / places)
        tasks = [
            Task(f"{query}/{p}", query, (*others[:p], texts[0], *others[p:]), p) for p in order
        ]
        untouched = [State(task=task, text=texts[0]) for task in tasks]
        before = evaluator.measure(untouched, "report")
        after = before
        if texts[1] != texts[0]:
            after = evaluator.measure([replace(s, text=texts[1]) for s in untouched], "report")
        found = np.array([[state.share for state in states] for states in (before, after)])
        shares.append(found if calls else found.mean(axis=1, keepdims=True))
        answers = (_typical_answer(states, evaluator.metric) for states in (before, after))
        results.append(QueryResult(query, _shares(*shares[-1].tolist()), *answers))
    fewest = min(each.shape[1] for each in shares)
    return Measurement(
        engine=evaluator.engine.name,
        metric=evaluator.metric,
        rivals=max(map(len, rivals.values())),
        calls=fewest,
        samples=evaluator.samples,
        trimmed=bool(evaluator.tally.trimmed_calls),
        uncited_rate=evaluator.tally.uncited_answers / evaluator.tally.answers,
        overall=_shares(*np.mean([_cut(each, fewest) for each in shares], axis=0).tolist()),
        queries=results,
        predicted=calls is None,
    )


def _cut(shares: NDArray[np.float64], calls: int) -> NDArray[np.float64]:
    """So many of a query's calls, with the means of all. Its number of rivals may differ."""
    kept = shares[:, :calls]
    return np.asarray(kept + (shares.mean(axis=1) - kept.mean(axis=1))[:, None])


def _shares(before: list[float], after: list[float]) -> Shares:
    return Shares(estimate(before), estimate(after), paired_difference(after, before))


def _typical_answer(states: Sequence[State], metric: str) -> list[Sentence]:
    mean = np.mean([state.share for state in states])
    state = min(states, key=lambda state: abs(state.share - mean))
    answer, ours = nearest_answer(state, metric), state.task.target
    # Rivals keep the numbers of the command line, wherever the page stood.
    return [
        Sentence(s.text, ours in s.sources, [n + (n < ours) for n in s.sources if n != ours])
        for s in (answer.sentences if answer else ())
    ]
