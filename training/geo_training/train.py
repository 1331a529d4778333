"""`geo train`: align a critic, co-evolve an archive, and evaluate the planner."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from geo_agents import Archive, CoEvolution, LMCritic, LMEvolver, TabuPlanner
from geo_agents.agent import save_planner
from geo_agents.critic import Labelled, mean_gains, ranking_quality
from geo_agents.planner import STOP_RULES
from geo_env import ConfigError, Evaluator, GEOEnv, State, Strategy, Task, seed_strategies
from geo_env.engines import EngineSettings
from geo_env.storage import write_versioned
from geo_env.strategies import pool_fingerprint
from geo_env.strategies.pool import ARCHIVE_FILE
from geo_training import held_out, run_folder
from geo_training.config import RunConfig
from geo_training.intervals import Estimate, estimate
from geo_training.labelling import label
from geo_training.progress import Display
from geo_training.splits import Splits, load_splits
from geo_training.summary import HeldOut, Summary, summarise_held_out
from geo_training.tracking import Tracker


def train(
    config: RunConfig, out: str | os.PathLike[str], display: Display | None = None
) -> Summary:
    """Run all three stages, and save the agent and the summary in `out`."""
    folder = Path(out).expanduser()
    # Whatever can be refused is tried before the first paid call, and before a file is written.
    run = _Run(config, load_splits(config), display or Display())
    with (
        run.env,
        run.report_env,
        run_folder.claim(folder, config),
        closing(Tracker(folder / "tensorboard")) as tracker,
    ):
        summary = run.all_stages(folder, tracker)
        path = folder / run_folder.SUMMARY_FILE
        write_versioned(path, *run_folder.SUMMARY_FORMAT, asdict(summary))
    return summary


class _Run:
    def __init__(self, config: RunConfig, splits: Splits, display: Display) -> None:
        self.config, self.splits, self.display = config, splits, display
        offline_calls = (len(splits.train) + len(splits.validation)) * (1 + len(seed_strategies()))
        if config.budget and config.budget < offline_calls:
            raise ConfigError(
                f"Labelling the seeds takes up to {offline_calls} engine calls, more than the "
                f"budget of {config.budget}. Raise budget, or lower train_tasks."
            )
        self.env = self._make_env(splits.train, config.engine, config.budget)
        self.report_env = self._make_env(splits.test, config.report_engine or config.engine, None)
        self.critic = LMCritic(seed=config.seed, **config.critic.model_dump())
        self.evolver = (
            LMEvolver(seed=config.seed, **config.evolver.model_dump()) if config.evolver else None
        )
        self.archive = Archive(config.archive)

    def all_stages(self, folder: Path, tracker: Tracker) -> Summary:
        config, evaluator = self.config, self.env.evaluator
        evaluator.restart(config.seed)
        labels = self._label(self.splits.train + self.splits.validation)
        offline, validation = labels[: len(self.splits.train)], labels[len(self.splits.train) :]
        means = mean_gains(offline)
        best_seed = max(means, key=means.__getitem__)

        def validate(iteration: int) -> dict[str, dict[str, Estimate]]:
            quality = ranking_quality(self.critic, validation, means)
            ndcg = {r: {k: estimate(v) for k, v in cuts.items()} for r, cuts in quality.items()}
            tracker.ranking(iteration, ndcg)
            return ndcg

        self._align(offline, tracker)
        aligned = validate(0)

        for seed, gain in means.items():
            self.archive.add(seed, gain)
        iterations = self._coevolve(offline, best_seed, tracker)
        evolved = validate(iterations) if iterations else aligned
        self._save(folder)

        result = self._evaluate(best_seed)
        tracker.held_out(iterations, result.gains)
        return Summary(
            engine=evaluator.engine.name,
            rewriter=evaluator.rewriter.name,
            metric=config.metric,
            train_tasks=len(offline),
            iterations=iterations,
            best_seed=best_seed.name,
            seed_gains={
                seed.name: estimate([labelled.gains[i] for labelled in offline])
                for i, seed in enumerate(self.env.pool)
            },
            ndcg_after_alignment=aligned,
            ndcg_after_evolution=evolved,
            archive={
                "size": len(self.archive),
                "coverage": self.archive.coverage,
                "qd_score": self.archive.qd_score,
            },
            held_out=result,
            work={"training": _work(evaluator), "held_out": _work(self.report_env.evaluator)},
            seconds=self.display.seconds,
        )

    def _label(self, tasks: Sequence[Task]) -> list[Labelled]:
        batches = self.display.batches(tasks, self.config.batch_of_tasks, "Labelling the seeds")
        return [row for batch in batches for row in label(self.env.evaluator, batch, self.env.pool)]

    def _align(self, offline: Sequence[Labelled], tracker: Tracker) -> None:
        steps = enumerate(self.critic.align(offline))
        stages = ("Warming up the critic", "Aligning the critic")
        for stage, count in zip(stages, self.critic.alignment_steps(len(offline)), strict=True):
            for step, loss in self.display.track(islice(steps, count), stage, count):
                tracker.alignment(step, loss)

    def _coevolve(self, offline: Sequence[Labelled], best_seed: Strategy, tracker: Tracker) -> int:
        config, evaluator = self.config, self.env.evaluator
        rng = np.random.default_rng(config.seed)
        loop = CoEvolution(
            self.env, self.archive, self.critic, self.evolver, config.evolution, rng, offline
        )
        done = 0
        tracker.archive(done, self.archive, evaluator.tally.engine_calls)
        for report in self.display.track(loop.run(), "Co-evolving", config.evolution.iterations):
            done += 1
            tracker.iteration(done, report)
            tracker.archive(done, self.archive, evaluator.tally.engine_calls)
            if done % config.regret_every == 0 and report.measured.gains:
                with evaluator.outside_budget():
                    (comparator,) = self.env.probe([best_seed])
                tracker.regret(done, comparator - report.measured.gains[0])
        return done

    def _save(self, folder: Path) -> None:
        self.archive.save(folder / ARCHIVE_FILE)
        if self.evolver:
            self.evolver.save(folder / "evolver")
        save_planner(folder, self.critic, self.config.stop, pool_fingerprint(self.archive.pool()))

    def _evaluate(self, best_seed: Strategy) -> HeldOut:
        config, evaluator = self.config, self.report_env.evaluator
        planner, pool = TabuPlanner(self.critic, STOP_RULES[config.stop]), self.archive.pool()
        policies: dict[str, held_out.Policy] = {
            "nothing": held_out.do_nothing,
            "best_seed": held_out.apply_once(best_seed),
            "planner": lambda states: planner.choose(states, pool),
        }
        episodes: dict[str, list[tuple[State, State]]] = {name: [] for name in policies}
        for tasks in self.display.batches(self.splits.test, config.batch_of_tasks, "Evaluating"):
            for name, policy in policies.items():
                episodes[name] += held_out.play(
                    evaluator, tasks, policy, config.max_rewrites, config.seed
                )
        return summarise_held_out(episodes, evaluator.engine.name, evaluator.samples, config.metric)

    def _make_env(self, tasks: list[Task], engine: EngineSettings, budget: int | None) -> GEOEnv:
        shared = self.config.model_dump(include={"samples", "metric", "uncited", "cache"})
        return GEOEnv(tasks, engine=engine, rewriter=self.config.rewriter, budget=budget, **shared)


def _work(evaluator: Evaluator) -> dict[str, Any]:
    parts = {"engine_model": evaluator.engine, "rewriter_model": evaluator.rewriter}
    usage = {name: asdict(part.usage) for name, part in parts.items() if hasattr(part, "usage")}
    return asdict(evaluator.tally) | usage
