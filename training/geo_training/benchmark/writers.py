"""How each kind of entrant is trained on the live environment, and then rewrites tasks."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from geo_agents import Archive, LMEvolver, TabuPlanner
from geo_agents.evolution.proposals import Parents, propose_at_random
from geo_agents.loops import play
from geo_agents.planner import STOP_RULES
from geo_agents.rewriters import FineTuner, best_rewrites, learn_rules, rule_strategy
from geo_env import ConfigError, Evaluator, GEOEnv, State, Strategy, Task, seed_strategies
from geo_env.core.rewrites import text_of
from geo_env.hashing import fingerprint
from geo_env.models import ModelClient, open_model
from geo_env.rewriting import Rewriter, RewriterSettings, open_rewriter
from geo_env.simulation import open_critic
from geo_env.strategies.pool import ARCHIVE_FILE
from geo_training import held_out
from geo_training.benchmark.entrants import SFT_AGENTS, Entrant
from geo_training.benchmark.policies import trained_policy
from geo_training.benchmark.results import NOOP, Cell, Conduct, kept
from geo_training.benchmark.stage import Stage
from geo_training.differences import decisive
from geo_training.policies.worlds import Worlds
from geo_training.summary import Summary
from geo_training.train import train


@dataclass(frozen=True)
class Drafts:
    texts: list[str]
    conduct: Conduct


@dataclass(frozen=True)
class _Rules:
    rules: list[str]
    engine_calls: int


@dataclass(frozen=True)
class _Tuning:
    examples: int
    engine_calls: int
    losses: list[float]


class Writer:
    """An entrant with one seed. What it learns is kept in `folder`."""

    def __init__(self, stage: Stage, entrant: Entrant, seed: int, folder: Path) -> None:
        self._stage, self._entrant, self._seed, self._folder = stage, entrant, seed, folder
        self._config = entrant.config

    def write(self, tasks: Sequence[Task]) -> Drafts:
        agent = self._entrant.agent
        if agent == NOOP:
            return self._follow(untouched(tasks), held_out.do_nothing)
        if agent in ("racing", "agenticgeo"):
            return self._evolved(tasks)
        if agent == "autogeo":
            return self._autogeo(tasks)
        if agent in SFT_AGENTS:
            return self._fine_tuned(tasks, _named(SFT_AGENTS[agent], seed_strategies()))
        if agent in (strategy.name for strategy in self._entrant.pool):
            return self._follow(
                untouched(tasks), held_out.apply_once(_named(agent, self._entrant.pool))
            )
        return self._gym_agent(tasks)

    def _follow(
        self,
        starts: Sequence[State],
        policy: held_out.Policy,
        training_calls: int = 0,
        rewriter: Rewriter | None = None,
    ) -> Drafts:
        evaluator, states = self._stage.evaluator(self._seed, rewriter), []
        for batch in self._stage.batches(starts, "Rewriting"):
            states += held_out.rewrite(evaluator, batch, policy, self._config.steps)
        return _drafts(states, evaluator, training_calls)

    def _with_baselines(self, tasks: Sequence[Task]) -> list[State]:
        evaluator, batches = (
            self._stage.evaluator(self._seed),
            self._stage.batches(tasks, "Baselines"),
        )
        return [state for batch in batches for state in evaluator.start(batch, with_features=False)]

    def _gym_agent(self, tasks: Sequence[Task]) -> Drafts:
        """It sees shares from the training engine, whichever engine will judge it."""
        config, stage, states = self._entrant.policy_config(self._seed), self._stage, []
        with closing(Worlds(config)) as worlds:
            agent, calls = trained_policy(config, worlds, self._folder, stage.display)
            pool = worlds.report.pool
        shared = {"samples", "metric", "uncited", "fidelity", "max_rewrites"}
        env = GEOEnv(
            tasks,
            engine=stage.engine,
            rewriter=stage.rewriter,
            strategies=pool,
            cache=stage.cache,
            **config.model_dump(include=shared),
        )
        for positions in stage.batches(range(len(tasks)), "Playing"):
            episodes = play(agent, env, positions, self._seed)
            states += [episodes[i].state for i in range(len(positions))]
        return _drafts(states, env.evaluator, calls)

    def _evolved(self, tasks: Sequence[Task]) -> Drafts:
        config, run = self._config, self._entrant.run_config(self._seed)
        name = f"{run.agent}-{fingerprint(decisive(run))[:8]}"
        summary = train(run, folder := self._stage.folder / "runs" / name, self._stage.display)
        assert isinstance(summary, Summary)  # only a limit on paid calls pauses a run
        critic = open_critic(folder, config.critic.device, self._stage.cache)
        archive, planner = (
            Archive.load(folder / ARCHIVE_FILE),
            TabuPlanner(critic, STOP_RULES[config.stop or run.stop]),
        )
        pool = archive.pool() if config.planning == "archive" else self._entrant.pool
        # A fast critic reads the baseline, from the training engine, as the policies do.
        starts = untouched(tasks) if run.has_lm_critic else self._with_baselines(tasks)
        drafts = self._follow(
            starts,
            self._unplanned(archive, folder)
            if config.planning == "evolver"
            else lambda states: planner.choose(states, pool),
            summary.work["training"]["engine_calls"],
        )
        cells = [
            Cell(*elite.strategy.descriptors[:2], elite.gain, elite.measured)
            for elite in archive.ranked()
        ]
        conduct = replace(
            drafts.conduct,
            predicted=critic.predict(starts, seed_strategies()).tolist(),
            seed_means=[summary.seed_gains[seed.name].mean for seed in seed_strategies()],
            archive=cells,
        )
        return replace(drafts, conduct=conduct)

    def _unplanned(self, archive: Archive, run: Path) -> held_out.Policy:
        """At every step, the evolver's child of random elites. No critic is asked."""
        settings = self._config.evolver if self._entrant.agent == "agenticgeo" else None
        evolver = settings and LMEvolver.load(run / "evolver", settings.device)
        rng = np.random.default_rng(self._seed)

        def child(state: State) -> Strategy | None:
            drawn = archive.sample(2, rng)
            parents = Parents(drawn[0], drawn[-1])
            made = (
                evolver.propose(state, parents, 1)
                if evolver
                else propose_at_random(parents, 1, rng)
            )
            return made[0].child if made else None

        return lambda states: [child(state) for state in states]

    def _autogeo(self, tasks: Sequence[Task]) -> Drafts:
        config, stage = self._config, self._stage

        def learn() -> _Rules:
            evaluator = stage.evaluator(self._seed)
            client = ModelClient(open_model(config.autogeo_model or config.rewriter), stage.cache)
            trained_on = stage.train_tasks[: config.budget]
            rules = learn_rules(evaluator, trained_on, client, config.autogeo, self._seed)
            return _Rules(rules, evaluator.tally.engine_calls)

        learned = kept(self._folder / "rules.json", _Rules, learn)
        policy = held_out.apply_once(rule_strategy(learned.rules))
        return self._follow(untouched(tasks), policy, learned.engine_calls)

    def _fine_tuned(self, tasks: Sequence[Task], style: Strategy) -> Drafts:
        model = self._folder / "model"
        tuning = kept(self._folder / "tuning.json", _Tuning, lambda: self._tune(style, model))
        local = {"temperature", "max_growth", "extra_tokens", "batch_size", "context_length"}
        settings = self._config.rewriter.model_dump(include=local)
        rewriter = open_rewriter(
            RewriterSettings(model=str(model), device=self._config.sft.device, **settings),
            self._stage.cache,
        )
        return self._follow(
            untouched(tasks), held_out.apply_once(style), tuning.engine_calls, rewriter
        )

    def _tune(self, style: Strategy, model: Path) -> _Tuning:
        config, stage, settings = self._config, self._stage, self._config.sft
        affordable = config.budget and config.budget // (1 + settings.candidates)
        evaluator, examples = stage.evaluator(self._seed), []
        for batch in stage.batches(stage.train_tasks[: settings.tasks][:affordable], "Sampling"):
            examples += best_rewrites(evaluator, batch, style, settings.candidates)
        if not examples:
            raise ConfigError(
                f"No rewrite by {style.name} beat its original, so {self._entrant.name} has "
                "nothing to learn from. Raise sft.tasks, sft.candidates or budget."
            )
        tuner = FineTuner(settings, config.rewriter, self._seed)
        steps = stage.display.track(tuner.fit(examples), "Fine-tuning", tuner.steps(len(examples)))
        losses = list(steps)
        tuner.backbone.export(model)
        return _Tuning(len(examples), evaluator.tally.engine_calls, losses)


def _named(name: str, pool: Sequence[Strategy]) -> Strategy:
    return next(strategy for strategy in pool if strategy.name == name)


def untouched(tasks: Sequence[Task]) -> list[State]:
    return [State(task=task, text=task.document) for task in tasks]


def _drafts(states: Sequence[State], evaluator: Evaluator, training_calls: int | None) -> Drafts:
    tally = evaluator.tally
    ratios = [len(text_of(state)) / max(1, len(state.task.document)) for state in states]
    conduct = Conduct(training_calls, tally.rewrites, sum(tally.failed_rewrites.values()), ratios)
    return Drafts([text_of(state) for state in states], conduct)
