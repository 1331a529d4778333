"""`geo train`: the one path on which every agent learns, and is then evaluated."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from geo_agents import DoNothing
from geo_agents.baselines.fixed import OwnStrategy
from geo_agents.checkpoint import Checkpoint
from geo_agents.method import Player
from geo_agents.training import Training
from geo_env import GEOEnv, SpendingLimitError
from geo_env.envs.rendering import typical_answer
from geo_env.progress import Display
from geo_env.wrappers.comparator import prefixes
from geo_env.wrappers.curves import RegretCurves
from geo_env.wrappers.events import EventWriter
from geo_training import evaluate
from geo_training.capacity import loads_of, require_capacity
from geo_training.config import RunConfig
from geo_training.results import summary
from geo_training.results.schema import (
    BEST_FIXED,
    NOOP,
    ArenaResults,
    Learned,
    Results,
    Run,
    row_of,
)
from geo_training.results.statistics import estimate
from geo_training.resuming.folder import claim, continued, holds
from geo_training.world import RunWorld, World

_CURVES = ("gain/episode", "gain/held_out", "regret/cumulative")
_POINTS_A_CURVE = 40


def train(
    config: RunConfig,
    out: str | os.PathLike[str],
    display: Display | None = None,
    lender: World[Any] | None = None,
) -> summary.AnySummary:
    """Train an agent as `geo train` does, and save it in `out` with its held-out results.

    If `out` holds an unfinished run, that goes on. The result is the run's summary, or `Paused` if
    it reached `max_paid_calls` or `max_paid_tokens`. A `lender` shares its cache.
    """
    folder = Path(out).expanduser()
    config = continued(folder, config)
    if holds(folder, config) and (finished := summary.read_finished(folder)):
        return finished
    with closing(RunWorld(config, lender)) as world:
        if config.check_capacity and not lender:  # a benchmark has checked all its runs at once
            require_capacity(loads_of(config), folder)
        trainer = Trainer(world, folder, display or Display())
        with claim(folder, config):
            with trainer.under_way():
                try:
                    found = summary.write(folder, trainer.report(trainer.learn()))
                except SpendingLimitError as error:
                    return summary.write(folder, trainer.pause(str(error)))
                gains = {name: 100 * gain.mean for name, gain in summary.gains_of(found).items()}
                trainer.training.log(f"gain/{prefixes(world.report)[0]}held_out_", [gains])
            trainer.training.checkpoint.discard()
    return found


class Trainer:
    """Making one tries whatever can be refused. It pays for nothing, and writes nothing."""

    def __init__(
        self, world: RunWorld, folder: Path, display: Display, in_benchmark: bool = False
    ) -> None:
        self._world, self._display, config = world, display, world.config
        self.training = Training(
            terms=config,
            seed=config.seed,
            episodes=config.episode_count,
            envs=world.training,
            recipe=world.recipe(),
            pool=world.pool,
            validation=world.validation,
            recording=world.recording if config.labels_are_recorded else None,
            simulators_critic=lambda: world.critic,
            open_model=world.model,
            rewriter=config.rewriter,
            open_cache=lambda: world.cache,
            log_held_out=self._log_held_out,
            evaluations=config.evaluation_count,
            folder=folder,
            checkpoint=Checkpoint(world.ledger.journal, {}),
            display=display,
            tasks_per_batch=config.batch_of_tasks,
            in_benchmark=in_benchmark,
        )
        world.training.single.layout.require_features(
            world.report.layout, "The training environment"
        )
        world.method.prepare(self.training)

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """With the journal and the curves open. A resumed run draws those from the start again."""
        world, training = self._world, self.training
        inputs, curves = world.fingerprints() | training.inputs, training.folder / "tensorboard"
        with training.checkpoint.kept_in(training.folder / "resume", inputs):
            world.ledger.restore()
            journaled = world.config.asks_an_engine(world.config.env) and not training.in_benchmark
            self._display.watch((lambda: world.ledger.journal.additions) if journaled else None)
            training.curves = RegretCurves(
                EventWriter(curves, replace=True), *prefixes(training.env)
            )
            with closing(training.curves):
                yield
        self._display.watch(None)
        if training.in_benchmark and not training.curves.points:
            shutil.rmtree(curves)

    def learn(self) -> Player:
        player = self._world.method.train(self.training)
        self.training.curves.flush()
        return player

    def learned(self) -> Learned:
        world, curves, config = self._world, self.training.curves, self._world.config
        calls: int | None = curves.engine_calls
        if world.method.knows == ("sim",) or (calls and config.env == "sim"):
            # A simulated step is free, but the critic's labels were not.
            calls = None if config.simulator.critic else world.learned_from.engine_calls
        seeds = self.training.notes.get("seed_gains")
        return Learned(
            calls,
            {
                name: _thinned(curves.points[name], name)
                for name in _CURVES
                if name in curves.points
            },
            seeds and {name: float(np.mean(gains)) for name, gains in seeds.items()},
        )

    def report(self, player: Player) -> Results:
        """The agent beside doing nothing and the best fixed strategy."""
        world, config, env = self._world, self._world.config, self._world.report
        best, row = self.training.comparator(), row_of(config.agent)
        fixed = Player(OwnStrategy(best), None if best in env.pool else (best,), reads="none")
        players = {NOOP: Player(DoNothing(env), reads="none"), BEST_FIXED: fixed, row: player}
        runs = {name: [self._evaluate(each, check=True)] for name, each in players.items()}
        runs[row] = [replace(runs[row][0], conduct=self.learned().told(runs[row][0].conduct))]
        engine, rewriter = world.source(env)
        arena = ArenaResults(
            "main", world.dataset_name, engine, [t.id for t in env.tasks], runs=runs
        ).on_common_tasks()
        arena.unranked.extend([row] if config.judged_in in world.method.knows else [])
        notes = self._notes() | {BEST_FIXED: best.name, "example": self._example(arena.task_ids)}
        return Results(
            config.judged_in,
            rewriter,
            config.metric,
            [config.seed],
            [arena],
            reference=BEST_FIXED,
            notes=notes,
        )

    def pause(self, reason: str) -> summary.Paused:
        training, saved = self.training, (self.training.folder / "agent.json").exists()
        stage, work = self._display.stage, self._world.work()
        return summary.Paused(reason, stage, training.curves.episodes, saved, work)

    @cached_property
    def _judge(self) -> evaluate.Judge | None:
        env, batch = self._world.report, self._world.config.batch_of_tasks
        if not isinstance(env, GEOEnv):
            return None
        return evaluate.Judge(env.evaluator, env.tasks, batch, self._display)

    def _evaluate(self, player: Player, check: bool = False) -> Run:
        world, display = self._world, self._display if check else Display()
        self._ends, conduct = evaluate.play(player, world.report, world, display)
        if not (judge := self._judge):
            return evaluate.looked_up(world.report, self._ends, conduct)
        judge.display = display
        conduct = evaluate.checked(
            conduct, self._ends, judge.evaluator.checker if check else None, display
        )
        return judge.run([end.text for end in self._ends], conduct, world.config.seed)

    def _log_held_out(self, player: Player) -> None:
        run, metric, curves = (
            self._evaluate(player),
            self._world.config.metric,
            self.training.curves,
        )
        gain = 100 * float(np.mean(run.shares[metric]) - np.mean(run.baselines[metric]))
        curves.log("gain", prefixes(self._world.report)[0], "held_out", gain, curves.episodes)

    def _notes(self) -> dict[str, Any]:
        world, curves, config = self._world, self.training.curves, self._world.config
        return dict(_estimated(self.training.notes)) | {
            "agent": config.agent,
            "env": config.env,
            "train_tasks": len(self.training.env.tasks),
            "episodes": curves.episodes,
            "engine_calls": curves.engine_calls,
            "regret_kind": curves.regret_prefix.replace("_", " ").strip() or "exact",
            "cumulative_regret": curves.cumulative / 100,
            "regret_exponent": curves.exponent,
            "trained_for": world.source(self.training.env)[0],
            "samples": self._judge.evaluator.samples if self._judge else 0,
            "work": world.work(),
            "seconds": self._display.seconds,
        }

    def _example(self, task_ids: Sequence[str]) -> dict[str, Any]:
        """The first task that the agent changed, and not the most flattering one."""
        config, judge, scored = self._world.config, self._judge, set(task_ids)
        ends = [end for end in self._ends if end.task.id in scored]
        end = next((e for e in ends if e.wording != e.beginning().wording and e.steps), ends[0])
        pair = [end.beginning(), end]
        if judge:
            measured = judge.starts(config.seed), judge.ends
            pair = [next(s for s in states if s.task.id == end.task.id) for states in measured]
        before, after = (
            summary.Snapshot(s.text, typical_answer(s, config.metric), s.share) for s in pair
        )
        task, applied = end.task, list(end.steps)
        return asdict(summary.Example(task.query, task.target + 1, applied, before, after))


def _estimated(notes: Any) -> Any:
    if isinstance(notes, dict):
        return {name: _estimated(value) for name, value in notes.items()}
    return asdict(estimate(notes)) if isinstance(notes, list) else notes


def _thinned(points: list[tuple[int, int, float]], name: str) -> list[tuple[int, int, float]]:
    """A point of `gain/episode` is noisy, so it stands for its neighbours too."""
    groups = np.array_split(np.array(points), min(len(points), _POINTS_A_CURVE))
    values = [g[:, 2].mean() if name == "gain/episode" else g[-1, 2] for g in groups]
    return [(int(g[-1, 0]), int(g[-1, 1]), float(v)) for g, v in zip(groups, values, strict=True)]
