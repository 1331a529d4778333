"""Benchmark runs on the replay and the simulator, which need no model."""

from contextlib import closing
from pathlib import Path

import numpy as np

from geo_agents.loops import play
from geo_env import State
from geo_env.recordings import Recording
from geo_env.recordings.recording import METRICS
from geo_training.benchmark.entrants import Entrant
from geo_training.benchmark.policies import trained_policy
from geo_training.benchmark.results import NOISE_FLOOR, ArenaResults, Conduct, Run
from geo_training.policies.worlds import Worlds
from geo_training.progress import Display


class TabledJudge:
    """It has only the main arena."""

    def __init__(self, noop: Entrant, display: Display) -> None:
        config, self._display = noop.config, display
        with closing(Worlds(noop.policy_config(config.seed))) as worlds:
            engine, self.rewriter = worlds.source()
            ids = [task.id for task in worlds.report.tasks]
            self._recording = worlds.recorded("test") if config.env == "replay" else None
        self.arenas = [
            ArenaResults("main", Path(config.recording or config.dataset).name, engine, ids)
        ]

    def key(self, arena: str) -> object:
        return self.arenas[0].task_ids, self._recording and self._recording.engine_calls

    def run(self, entrant: Entrant, seed: int, arena: str, folder: Path) -> Run:
        config = entrant.policy_config(seed)
        with closing(Worlds(config)) as worlds:
            agent, calls = trained_policy(config, worlds, folder, self._display)
            count = len(worlds.report.tasks)
            episodes = play(agent, worlds.report, range(count), seed)
            states = [episodes[i].state for i in range(count)]
            if self._recording:
                return _replayed(self._recording, states, calls)
            baselines = [state.baseline for state in states]
            shares = (baselines + episodes.fair_gains()).tolist()
        conduct = Conduct(calls, sum(len(state.applied) for state in states), failed_rewrites=None)
        return Run({config.metric: baselines}, {config.metric: shares}, conduct)

    def controls(self, seed: int, arena: str, folder: Path) -> dict[str, Run]:
        """The last recorded call on each untouched document, against the calls before it."""
        tasks = self._recording.tasks if self._recording else []
        if not tasks or min(len(task.untouched) for task in tasks) < 2:
            return {}
        means = [[trial.scores.mean(axis=0, dtype=float) for trial in t.untouched] for t in tasks]
        before = np.array([np.mean(calls[:-1], axis=0) for calls in means])
        baselines, shares = (
            dict[str, list[float]](zip(METRICS, rows.T.tolist(), strict=True))
            for rows in (before, np.array([calls[-1] for calls in means]))
        )
        return {NOISE_FLOOR: Run(baselines, shares, Conduct(length_ratios=[1.0] * len(tasks)))}


def _replayed(recording: Recording, states: list[State], training_calls: int | None) -> Run:
    played = [
        (task, tuple(recording.positions(state.applied)))
        for task, state in zip(recording.tasks, states, strict=True)
    ]
    steps = [[task.rewritten[chain[: n + 1]] for n in range(len(chain))] for task, chain in played]
    conduct = Conduct(
        training_calls,
        rewrites=sum(map(len, steps)),
        failed_rewrites=sum(trial.failure is not None for trials in steps for trial in trials),
        length_ratios=[
            trials[-1].characters / task.untouched[0].characters if trials else 1.0
            for task, trials in zip(recording.tasks, steps, strict=True)
        ],
    )
    return Run(
        {metric: [task.share((), metric) for task, _ in played] for metric in METRICS},
        {metric: [task.share(chain, metric) for task, chain in played] for metric in METRICS},
        conduct,
    )
