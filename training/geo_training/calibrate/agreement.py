"""How well an engine's shares agree with those of the answers that it stands for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from geo_env import Task
from geo_env.terms import content_terms
from geo_training.calibrate.answers import UNTOUCHED, Example
from geo_training.results.statistics import Estimate, estimate
from geo_training.results.tables import Table, fraction

_TOLERANCE = 0.03


@dataclass(frozen=True)
class Agreement:
    """None is what the examples cannot tell."""

    # Of the sources' order within each untouched task.
    spearman: Estimate | None
    # Of the edits' gains. Its interval comes from resampling tasks.
    pearson: Estimate | None
    gains: dict[str, Estimate]


def agreement(examples: Sequence[Example], predicted: Sequence[ArrayLike]) -> Agreement:
    pairs = [
        np.array([p, e.shares.mean(axis=0)], float)
        for e, p in zip(examples, predicted, strict=True)
    ]
    untouched = {
        e.task.id: pair for e, pair in zip(examples, pairs, strict=True) if e.edit == UNTOUCHED
    }
    ranks = [_rank_correlation(*pair) for pair in untouched.values() if np.ptp(pair[1]) > 0]
    by_kind, by_task = dict[str, list[float]](), dict[str, list[ArrayLike]]()
    for each, pair in zip(examples, pairs, strict=True):
        if each.edit != UNTOUCHED and each.task.id in untouched:
            gains = (pair - untouched[each.task.id])[:, each.task.target]
            by_kind.setdefault(each.edit, []).append(gains[0])
            by_task.setdefault(each.task.id, []).append(gains)
    return Agreement(
        estimate(ranks) if ranks else None,
        _correlation([np.array(gains) for gains in by_task.values()]),
        {kind: estimate(gains) for kind, gains in by_kind.items()},
    )


def observed(examples: Sequence[Example]) -> Agreement:
    """The answers' own gains, and how well an untouched task's first answer ranks as its second."""
    twice = [e.shares for e in examples if e.edit == UNTOUCHED and len(e.shares) > 1]
    ranks = [_rank_correlation(*shares[:2]) for shares in twice if np.ptp(shares[1]) > 0]
    gains = agreement(examples, [each.shares.mean(axis=0) for each in examples]).gains
    return Agreement(estimate(ranks) if ranks else None, None, gains)


def bm25(task: Task) -> ArrayLike:
    """Each source's part of the scores, with the task's own sources as the collection."""
    counts = [Counter(content_terms(source)) for source in task.sources]
    lengths, terms = np.array([count.total() for count in counts]), set(content_terms(task.query))
    found = np.array([[count[term] for term in terms] for count in counts], float)
    rarity = np.log((len(counts) + 1) / (0.5 + (found > 0).sum(axis=0)))
    damping = 1.2 * (0.25 + 0.75 * lengths / max(1, lengths.mean()))
    scores = (found / (found + damping[:, None])) @ rarity + 1e-9
    return np.asarray(scores / scores.sum())


def tables(found: Mapping[str, Agreement], answers: Agreement, caption: str) -> list[Table]:
    def cell(value: Estimate | None) -> str:
        if value and value.low is not None and value.high is not None:
            # With few tasks, Student's interval can pass the bounds of a correlation.
            value = replace(value, low=max(value.low, -1), high=min(value.high, 1))
        return f"{fraction(value)}, {value.tasks} tasks" if value else ""

    rows = [[name, cell(each.spearman), cell(each.pearson)] for name, each in found.items()]
    rows += [["The answers' own repeat", cell(answers.spearman), ""]] if answers.spearman else []
    header = ["Engine", "Spearman within a query", "Pearson of the edits' gains"]
    gains = {name: each.gains for name, each in found.items() if each.gains}
    kinds = [
        [
            kind,
            str(truth.tasks),
            truth.points(),
            *(_marked(each[kind], truth) for each in gains.values()),
        ]
        for kind, truth in answers.gains.items()
    ]
    note = "Points of share. A star marks a gain over 3 points off, and outside the interval."
    made = [Table("Agreement", caption, header, rows)]
    return made + (
        [Table("Gain by edit", note, ["Edit", "Tasks", "The answers", *gains], kinds)]
        if kinds
        else []
    )


def _marked(found: Estimate, truth: Estimate) -> str:
    inside = (
        truth.low is not None and truth.high is not None and truth.low <= found.mean <= truth.high
    )
    near = inside or abs(found.mean - truth.mean) <= _TOLERANCE
    return f"{100 * found.mean:+.1f}{'' if near else ' *'}"


def _rank_correlation(predicted: ArrayLike, found: ArrayLike) -> float:
    """A prediction that ties all sources says nothing of their order."""
    return float(stats.spearmanr(predicted, found)[0]) if np.ptp(predicted) > 0 else 0.0


def _correlation(tasks: Sequence[np.typing.NDArray[np.float64]]) -> Estimate | None:
    def of(chosen: ArrayLike) -> float:
        gains = np.concatenate([tasks[i] for i in np.asarray(chosen)])
        return float(np.corrcoef(gains.T)[0, 1]) if np.ptp(gains, axis=0).all() else 0.0

    if len(tasks) < 2:
        return None
    draws = np.random.default_rng(0).integers(len(tasks), size=(500, len(tasks)))
    low, high = np.quantile([of(draw) for draw in draws], [0.025, 0.975]).tolist()
    return Estimate(of(range(len(tasks))), low, high, len(tasks))
