"""Fit a calibrated engine: from the shipped one's weights, or from nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geo_env import Task
from geo_env.engines.calibrated import CalibratedEngine, CalibratedModel
from geo_env.models import CallCache
from geo_env.progress import Display
from geo_training.calibrate.answers import UNTOUCHED, Example
from geo_training.calibrate.head import fit_head
from geo_training.calibrate.probe import RememberedStates, fit_probe
from geo_training.calibrate.tricks import TRICKS, search

_FOLDS, _TRICKS_A_TASK, _SEARCH_STEPS = 3, 5, 2


def refit(
    start: CalibratedEngine,
    examples: Sequence[Example],
    fitted_to: str,
    seed: int,
    display: Display,
) -> CalibratedModel:
    """Only the head changes, so the sentences that were read need no second reading."""
    tracked = display.track(examples, "Reading", len(examples))
    rows, weights = [start.rows(e.task.query, e.task.sources) for e in tracked], start.model.weights
    head = fit_head(examples, rows, weights, seed)
    return replace(start.model, weights=weights | head, fitted_to=fitted_to)


def fit_afresh(
    examples: Sequence[Example],
    states: RememberedStates,
    fitted_to: str,
    display: Display,
    searched: int = 250,
) -> CalibratedModel:
    """With random tricks first, and then with those that a search finds on `searched` tasks too."""
    rng, tasks = (
        np.random.default_rng(0),
        [e.task for e in examples if e.edit == UNTOUCHED and e.answers],
    )
    examples = [*examples] + [
        _trick(task, kind, TRICKS[kind](task, task.document, rng))
        for task in tasks
        for kind in rng.permutation(list(TRICKS))[:_TRICKS_A_TASK].tolist()
    ]
    if searched:
        engine = CalibratedEngine(_fit(examples, states, fitted_to, 1), CallCache(False), states)
        for task in display.track(tasks[:searched], "Searching for tricks", len(tasks[:searched])):
            examples.append(_trick(task, "found", search(task, engine, rng, steps=_SEARCH_STEPS)))
    return _fit(examples, states, fitted_to, _FOLDS)


def _fit(
    examples: Sequence[Example], states: RememberedStates, fitted_to: str, folds: int
) -> CalibratedModel:
    """The head learns from probes that have not seen its tasks, or it would trust them too much."""

    def engine(some: Sequence[Example]) -> CalibratedEngine:
        # A copied sentence is as useful as its original, which only the head can see.
        probe = fit_probe([each for each in some if each.edit != "copy"], states)
        return CalibratedEngine(
            CalibratedModel(states.encoder, probe, fitted_to), CallCache(False), states
        )

    fold = {name: n % folds for n, name in enumerate(dict.fromkeys(e.task.id for e in examples))}
    whole = engine(examples)
    blind = (
        [engine([e for e in examples if fold[e.task.id] != n]) for n in range(folds)]
        if folds > 1
        else [whole]
    )
    rows = [blind[fold[e.task.id]].rows(e.task.query, e.task.sources) for e in examples]
    return replace(whole.model, weights=whole.model.weights | fit_head(examples, rows))


def _trick(task: Task, kind: str, page: str) -> Example:
    return Example(replace(task, sources=task.sources_with(page)), kind, np.zeros((0, 0)))
