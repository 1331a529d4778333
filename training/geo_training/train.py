"""`geo train`: align a critic, evolve an archive, and evaluate the planner."""

import os
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from geo_agents import Archive, CoEvolution, LMCritic, Racing, TabuPlanner
from geo_agents.agent import save_planner
from geo_agents.critic import Labelled, mean_gains, ranking_quality
from geo_agents.planner import STOP_RULES
from geo_env import FastCritic, SpendingLimitError, State, Strategy, Task
from geo_env.strategies import pool_fingerprint
from geo_env.strategies.pool import ARCHIVE_FILE
from geo_training import held_out, run_folder
from geo_training.config import RunConfig
from geo_training.intervals import Estimate, estimate
from geo_training.labelling import label_batches
from geo_training.parts import Parts
from geo_training.progress import Display
from geo_training.resuming import ReplayedCritic, ReplayedEvolver
from geo_training.splits import Splits, load_splits
from geo_training.summary import HeldOut, Paused, Summary, summarise_held_out
from geo_training.tracking import Tracker

_SECONDS_BETWEEN_CHECKPOINTS = 30  # while aligning; co-evolution saves at every iteration


def train(
    config: RunConfig, out: str | os.PathLike[str], display: Display | None = None
) -> Summary | Paused:
    """Run all three stages, or resume them, and save the agent and the summary in `out`.

    The result is `Paused` if the run reached max_paid_calls or max_paid_tokens.
    """
    folder = Path(out).expanduser()
    if finished := run_folder.finished_run(folder, config, Summary):
        return finished
    splits = load_splits(config)
    with closing(Parts(config, splits)) as parts, run_folder.claim(folder, config):
        with (
            parts.checkpoint.kept_in(folder / run_folder.RESUME_FOLDER, parts.fingerprints()),
            closing(Tracker(folder / "tensorboard")) as tracker,
        ):
            parts.ledger.restore()
            run = _Run(config, splits, parts, folder, tracker, display or Display())
            result: Summary | Paused
            try:
                result = run.all_stages()
            except SpendingLimitError as error:
                result = run.pause(str(error))
        run_folder.write_summary(folder, result)
        if isinstance(result, Summary):
            parts.checkpoint.discard()
    return result


class _Run:
    critic: ReplayedCritic | FastCritic  # once it is aligned

    def __init__(
        self,
        config: RunConfig,
        splits: Splits,
        parts: Parts,
        folder: Path,
        tracker: Tracker,
        display: Display,
    ) -> None:
        self.config, self.splits, self.parts = config, splits, parts
        self.folder, self.tracker, self.display = folder, tracker, display
        self.env, self.checkpoint = parts.env, parts.checkpoint
        # Racing ranks its elites by their pooled gains alone.
        ranking = {"pnd_weight": 0.0} if config.agent == "racing" else {}
        self.archive, self.iterations = Archive(config.archive.model_copy(update=ranking)), 0
        display.watch(lambda: parts.ledger.journal.additions)

    def all_stages(self) -> Summary:
        config, evaluator = self.config, self.env.evaluator
        evaluator.restart(config.seed)
        labelled = config.labelled_among(len(self.splits.train))
        labels = self._label(self.splits.train[:labelled] + self.splits.validation)
        offline, validation = labels[:labelled], labels[labelled:]
        means = mean_gains(offline)
        best_seed = max(means, key=means.__getitem__)

        def validate() -> dict[str, dict[str, Estimate]]:
            quality = ranking_quality(self.critic, validation, means)
            ndcg = {r: {k: estimate(v) for k, v in cuts.items()} for r, cuts in quality.items()}
            self.tracker.ranking(self.iterations, ndcg)
            return ndcg

        self.critic = critic = self._align(offline)
        aligned = validate()

        for seed, gain in means.items():
            self.archive.add(seed, gain)
        if isinstance(critic, FastCritic) and config.agent == "racing":
            self._race(critic, offline, best_seed)
        else:
            self._coevolve(critic, offline, best_seed)
        evolved = validate() if self.iterations else aligned
        self._save_agent()

        result = self._evaluate(best_seed)
        self.tracker.held_out(self.iterations, result.gains)
        return Summary(
            engine=evaluator.engine.name,
            rewriter=evaluator.rewriter.name,
            metric=config.metric,
            train_tasks=len(self.splits.train),
            iterations=self.iterations,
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
            work=self.parts.work(),
            seconds=self.display.seconds,
            aligned_on=self.parts.recorded.source if self.parts.recorded else None,
            agent=config.agent,
        )

    def pause(self, reason: str) -> Paused:
        has_agent = len(self.archive) > 0
        if has_agent:
            self._save_agent()
        return Paused(reason, self.display.stage, self.iterations, has_agent, self.parts.work())

    def _label(self, tasks: Sequence[Task]) -> list[Labelled]:
        if recorded := self.parts.recorded:
            # They count as cached calls do, so that no curve depends on earlier work.
            self.env.evaluator.tally.engine_calls += recorded.engine_calls
            return recorded.labels
        batches = self.display.batches(tasks, self.config.batch_of_tasks, "Labelling the seeds")
        return label_batches(self.env.evaluator, batches, self.env.pool)

    def _align(self, offline: Sequence[Labelled]) -> ReplayedCritic | FastCritic:
        config, parts = self.config, self.parts
        if parts.lm_critic:
            return self._align_lm(parts.lm_critic, offline)
        layout = self.env.layout
        return FastCritic.fit_labels(offline, layout, config.metric, config.seed, parts.cache)

    def _align_lm(self, lm_critic: LMCritic, offline: Sequence[Labelled]) -> ReplayedCritic:
        critic = ReplayedCritic(lm_critic, self.checkpoint)
        steps, saved = enumerate(critic.align(offline)), time.monotonic()
        stages = ("Warming up the critic", "Aligning the critic")
        counts = lm_critic.alignment_steps(len(offline))
        for stage, count in zip(stages, counts, strict=True):
            for step, loss in self.display.track(islice(steps, count), stage, count):
                self.tracker.alignment(step, loss)
                if time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                    self.checkpoint.save()
                    saved = time.monotonic()
        self.checkpoint.save()
        return critic

    def _coevolve(
        self, critic: ReplayedCritic | FastCritic, offline: Sequence[Labelled], best_seed: Strategy
    ) -> None:
        settings, rng = self.config.evolution, np.random.default_rng(self.config.seed)
        evolver = self.parts.evolver and ReplayedEvolver(self.parts.evolver, self.checkpoint)
        loop = CoEvolution(self.env, self.archive, critic, evolver, settings, rng, offline)
        self._log_archive()
        for report in self.display.track(loop.run(), "Co-evolving", settings.iterations):
            self.checkpoint.save()
            self._count_episode(report.measured, best_seed)
            self.tracker.iteration(self.iterations, report)

    def _race(self, prior: FastCritic, offline: Sequence[Labelled], best_seed: Strategy) -> None:
        """It needs no checkpoint: the journal's replies lead it the same way again."""
        settings, rng = self.config.racing, np.random.default_rng(self.config.seed)
        loop = Racing(self.env, self.archive, prior, settings, rng, offline)
        self.critic = loop.critic
        self._log_archive()
        for report in self.display.track(loop.run(), "Racing", settings.rounds):
            self._count_episode(report.measured, best_seed)
            self.tracker.round(self.iterations, report)

    def _count_episode(self, measured: Labelled, best_seed: Strategy) -> None:
        evaluator = self.env.evaluator
        self.iterations += 1
        self._log_archive()
        # Without a new candidate, nothing was applied.
        gain, regret = next(iter(measured.gains), 0.0), None
        if self.iterations % self.config.regret_every == 0:
            with evaluator.outside_budget():
                regret = self.env.probe([best_seed])[0] - gain
        self.tracker.episode(gain, evaluator.tally.engine_calls, regret)

    def _log_archive(self) -> None:
        self.tracker.archive(self.iterations, self.archive, self.env.evaluator.tally.engine_calls)

    def _save_agent(self) -> None:
        self.archive.save(self.folder / ARCHIVE_FILE)
        if self.parts.evolver:
            self.parts.evolver.save(self.folder / "evolver")
        pool = pool_fingerprint(self.archive.pool())
        critic = self.critic.learner if isinstance(self.critic, ReplayedCritic) else self.critic
        save_planner(self.folder, critic, self.config.stop, pool)

    def _evaluate(self, best_seed: Strategy) -> HeldOut:
        config, evaluator = self.config, self.parts.report_env.evaluator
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
        return summarise_held_out(
            episodes, evaluator.engine.name, evaluator.samples, config.metric, evaluator.checker
        )
