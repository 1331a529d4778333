"""An agent plays held-out tasks, and is then scored on samples that no choice has seen."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, cast

import numpy as np

from geo_agents import loops
from geo_agents.interface import Reads
from geo_agents.method import Player
from geo_env import EditEnv, Evaluator, GEOEnv, ReplayEnv, State, Task, edit_seeds, seed_strategies
from geo_env.core.filtering import all_refused
from geo_env.envs import StrategyEnv
from geo_env.envs.evaluated import EvaluatedEpisode, EvaluatedEpisodes, StrategyRules
from geo_env.envs.interface import Positions
from geo_env.fidelity import FidelityChecker
from geo_env.progress import Display
from geo_env.surrogate import METRICS
from geo_training.results.schema import Cell, Conduct, Run
from geo_training.world import World


class _HeldOutRules(StrategyRules):
    """Nobody learns from these rewards, so only the shares that the agent reads are measured."""

    reads: Reads = "all"

    def begin_many(self, tasks: Positions, rng: np.random.Generator) -> EvaluatedEpisodes:
        if self.reads != "none":
            return super().begin_many(tasks, rng)
        core, steps = cast(Evaluator, self.core), self.settings.max_rewrites
        states = [core.untouched(self._tasks[i]) for i in tasks]
        return EvaluatedEpisodes(
            self, [EvaluatedEpisode(self, s, steps, 0.0, 0.0, 0) for s in states]
        )

    def _is_paid(self, episode: EvaluatedEpisode) -> bool:
        return self.reads == "all" and not episode.ended and self.settings.reward == "step"


def play(
    player: Player, env: StrategyEnv, world: World[Any], display: Display
) -> tuple[list[State], Conduct]:
    """Each task's last state. With one seed, all agents meet the same baselines and rewrites.

    A task that a content filter refuses has none, and is in the conduct's `left_out`.
    """
    live, env, config = isinstance(env, GEOEnv), copy(env), world.config
    core: Any = copy(getattr(env, "evaluator", None))
    if isinstance(env, EditEnv):
        env.rules = copy(env.rules)
        cast(Any, env.rules).pool = tuple(player.pool or env.pool)
    elif live or player.pool:
        env.pool = tuple(player.pool or env.pool)
        env.rules = rules = _HeldOutRules(core, env.tasks, env.settings, env.pool, env.layout)
        rules.reads = player.reads if live else "all"
    if player.rewriter:
        core.rewriter = world.rewriter("held_out", player.rewriter)
    positions, played = range(len(env.tasks)), list[Any]()
    for batch in (
        display.batches(positions, config.batch_of_tasks, "Playing") if live else [positions]
    ):
        episodes = loops.play(player.agent, env, batch, config.seed)
        played += [episodes[i] for i in range(len(batch))]
    states = [episode.state for episode in played]
    if not (ends := [state for state in states if not state.filtered]):
        raise all_refused("held-out tasks")
    conduct = Conduct(failed_rewrites=None, left_out=[i for i in positions if states[i].filtered])
    conduct = conduct.counting(rewrites=[len(end.steps) for end in ends])
    if live:
        conduct = replace(
            conduct.counting(failed_rewrites=[e.failures for e in played if not e.state.filtered]),
            length_ratios=[len(s.text or "") / max(1, len(s.task.document)) for s in ends],
        )
    if player.elites and (critic := getattr(player.agent, "critic", None)):
        seeds = edit_seeds() if ends[0].page else seed_strategies()
        predicted = critic.predict([end.beginning() for end in ends], seeds)
        conduct = replace(conduct, predicted=predicted.tolist())
    cells = [Cell(*e.strategy.descriptors[:2], e.gain, e.measured) for e in player.elites]
    return ends, replace(conduct, archive=cells or None)


def checked(
    conduct: Conduct, ends: Sequence[State], checker: FidelityChecker | None, display: Display
) -> Conduct:
    """With the fidelity of each last text. The editor's are faithful by their making."""
    if not checker or ends[0].page:
        return conduct
    found = [
        None
        if end.text == end.task.document
        else checker.check(end.task.document, end.text or "", end.task.fact_sheet)
        for end in display.track(ends, "Checking facts", len(ends))
    ]
    scores = [each.bertscore or 0.0 if each else 1.0 for each in found]
    return replace(
        conduct.counting(changed=[int(bool(each)) for each in found]),
        faithful=[each is None or each.faithful for each in found],
        bertscores=scores if checker.settings.bertscore else None,
    )


class Judge:
    """An engine on held-out tasks. It gives all agents the same baselines and random numbers."""

    def __init__(
        self, evaluator: Evaluator, tasks: Sequence[Task], batch: int, display: Display
    ) -> None:
        self.evaluator, self.tasks, self.batch, self.display = evaluator, tasks, batch, display
        self._starts: dict[int, list[State]] = {}

    def starts(self, seed: int) -> list[State]:
        """The untouched documents, among the rivals as any competition has left them."""
        if seed not in self._starts:
            self.evaluator.restart(seed)
            batches = self.display.batches(self.tasks, self.batch, "Baselines")
            start = self.evaluator.start
            with self.evaluator.past_filters():
                self._starts[seed] = [s for b in batches for s in start(b, with_features=False)]
        return self._starts[seed]

    def run(
        self, texts: Sequence[str | None], conduct: Conduct, seed: int, first: bool = False
    ) -> Run:
        """An unchanged text is measured afresh too. `first` puts the target before its rivals."""
        starts = [self.starts(seed)[i] for i in conduct.positions(len(texts))]
        states = [
            s if s.filtered else State(task=_moved_first(s.task) if first else s.task, text=text)
            for s, text in zip(starts, texts, strict=True)
        ]
        self.evaluator.restart(seed)
        batches = self.display.batches(states, self.batch, "Measuring")
        with self.evaluator.past_filters():
            self.ends = [s for batch in batches for s in self.evaluator.measure(batch, "report")]
        return _compared(starts, self.ends, conduct, METRICS)


def looked_up(env: StrategyEnv, ends: Sequence[State], conduct: Conduct) -> Run:
    """The expected shares of an environment that is its own judge."""
    if isinstance(env, EditEnv):  # on fresh samples, if its engine draws any
        with env.evaluator.past_filters():
            before = env.evaluator.measure([end.beginning() for end in ends], "report")
            after = env.evaluator.measure(ends, "report")
        answered = any(state.evaluation and state.evaluation.answers for state in before)
        return _compared(before, after, conduct, METRICS if answered else [env.settings.metric])
    if not isinstance(env, ReplayEnv):
        metric = env.settings.metric
        return Run({metric: [s.baseline for s in ends]}, {metric: [s.share for s in ends]}, conduct)
    recording = env.recording
    chains = [tuple(recording.positions(end.applied)) for end in ends]
    played = list(zip(recording.tasks, chains, strict=True))
    trials = [
        [t.untouched[0], *(t.rewritten[c[: n + 1]] for n in range(len(c)))] for t, c in played
    ]
    return Run(
        {metric: [task.share((), metric) for task, _ in played] for metric in METRICS},
        {metric: [task.share(chain, metric) for task, chain in played] for metric in METRICS},
        replace(
            conduct,
            failed_rewrites=sum(trial.failure is not None for each in trials for trial in each),
            length_ratios=[each[-1].characters / each[0].characters for each in trials],
        ),
    )


def untouched(tasks: Sequence[Task]) -> list[State]:
    return [State(task=task, text=task.document) for task in tasks]


def _moved_first(task: Task) -> Task:
    rivals = (source for position, source in enumerate(task.sources) if position != task.target)
    return replace(task, sources=(task.document, *rivals), target=0)


def _compared(
    before: Sequence[State], after: Sequence[State], conduct: Conduct, metrics: Sequence[str]
) -> Run:
    def shares(states: Sequence[State]) -> dict[str, list[float]]:
        return {
            m: [s.evaluation.share(m) if s.evaluation else np.nan for s in states] for m in metrics
        }

    tasks = zip(conduct.positions(len(after)), before, after, strict=True)
    filtered = {position for position, start, end in tasks if start.filtered or end.filtered}
    return Run(shares(before), shares(after), conduct).without(filtered)
