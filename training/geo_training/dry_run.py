"""`geo train --dry-run`: the calls and tokens that a run will need. It opens no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import NamedTuple

from geo_env import Task, seed_strategies
from geo_env.engines import EngineRequest, EngineSettings, GenerativeEngine, GenerativeSettings
from geo_env.models import ModelSettings, Request
from geo_env.models.token_bounds import estimate_tokens
from geo_env.plugins import is_factory_name
from geo_env.rewriting import RewriteRequest
from geo_env.strategies import load_pool
from geo_training.config import PolicyConfig, RunConfig, WorldConfig
from geo_training.splits import first_tasks, load_splits


class Need(NamedTuple):
    """Calls and reply tokens are upper limits. Prompt tokens are estimated."""

    calls: int
    prompt_tokens: int
    reply_tokens: int


@dataclass(frozen=True)
class StagePlan:
    stage: str
    engine: Need
    rewriter: Need


def plan(config: RunConfig | PolicyConfig) -> list[StagePlan]:
    return _plan_policy(config) if isinstance(config, PolicyConfig) else _plan_archive(config)


def _plan_policy(config: PolicyConfig) -> list[StagePlan]:
    stage, stages = partial(_stage, config), []
    steps = config.max_rewrites or (1 if config.env == "replay" else 3)
    if config.env == "live":
        tasks, engine = first_tasks(config, "train"), config.engine
        pool = len(load_pool(config.strategies or "seeds", config.pool_size))
        surveyed = min(config.comparator_tasks, len(tasks))
        # The last step may end, and begin, an episode in every environment.
        episodes = config.episode_count + config.envs_at_once
        calls = episodes * (1 + (steps if config.reward == "step" else 1)) + config.envs_at_once
        probes = episodes // config.regret_every
        stages += [
            stage("Best fixed", tasks, engine, surveyed * (1 + pool), surveyed * pool),
            stage("Training", tasks, engine, min(calls, config.budget or calls), episodes * steps),
            stage("Regret probes", tasks, engine, 2 * probes, probes),
        ]
    if (config.report_env or config.env) == "live":
        tasks, engine = first_tasks(config, "test"), config.report_engine or config.engine
        # One baseline, three final texts, and the steps of the best fixed and of the agent.
        calls, rewrites = len(tasks) * (5 + steps), len(tasks) * (1 + steps)
        stages.append(stage("Held-out", tasks, engine, calls, rewrites))
    return stages or [StagePlan("No model runs", Need(0, 0, 0), Need(0, 0, 0))]


def _plan_archive(config: RunConfig) -> list[StagePlan]:
    splits, seeds = load_splits(config), len(seed_strategies())
    labelled = splits.train[: config.labelled_among(len(splits.train))] + splits.validation
    name, iterations, chosen = _evolution(config)
    tested, online = len(splits.test), iterations * (1 + chosen)
    steps = 1 if config.stop == "once" else config.max_rewrites
    if config.budget:
        # Counted as if no rewrite failed. One that does leaves its engine call for a later one.
        online = min(online, config.budget - len(labelled) * (1 + seeds))
        iterations = min(iterations, (online + chosen - 1) // (1 + chosen) if chosen else online)
        online = min(online, iterations * (1 + chosen))
    probes = iterations // config.regret_every
    stage = partial(_stage, config)
    offline = 0 if config.recording else len(labelled)
    report_engine = config.report_engine or config.engine
    return [
        stage("Labelling", labelled, config.engine, offline * (1 + seeds), offline * seeds),
        stage(name, splits.train, config.engine, online, online - iterations),
        stage("Regret probes", splits.train, config.engine, probes, probes),
        # One baseline and three final texts; the best seed's rewrite, and the planner's.
        stage("Held-out", splits.test, report_engine, tested * 4, tested * (1 + steps)),
    ]


def _evolution(config: RunConfig) -> tuple[str, int, int]:
    """The stage's name, its iterations, and the strategies that each evaluates."""
    if config.agent == "racing":
        return "Racing", config.racing.rounds, config.racing.entrants
    evolution = config.evolution
    children = evolution.symbolic_children + (evolution.neural_children if config.evolver else 0)
    chosen = min(evolution.exploit + evolution.explore, evolution.parents * children)
    return "Co-evolution", evolution.iterations, chosen


def _stage(
    config: WorldConfig,
    name: str,
    tasks: Sequence[Task],
    engine: EngineSettings,
    answers: int,
    rewrites: int,
) -> StagePlan:
    return StagePlan(
        name, _engine_need(config, engine, tasks, answers), _rewrites(config, tasks, rewrites)
    )


def _engine_need(
    config: WorldConfig, engine: EngineSettings, tasks: Sequence[Task], calls: int
) -> Need:
    if not isinstance(engine, GenerativeSettings):
        return Need(calls, 0, 0)
    samples = config.samples or GenerativeEngine.default_samples
    asked = [engine.ask(EngineRequest(task.query, task.sources, samples, 0)) for task in tasks]
    return _need(engine, asked, calls)


def _rewrites(config: WorldConfig, tasks: Sequence[Task], calls: int) -> Need:
    longest = max(seed_strategies(), key=lambda seed: len(seed.prompt))
    requests = [RewriteRequest(task.query, task.document, longest, 0) for task in tasks]
    return _need(
        config.rewriter, [config.rewriter.ask(r, estimate_tokens) for r in requests], calls
    )


def _need(model: ModelSettings, typical: Sequence[Request], calls: int) -> Need:
    if is_factory_name(model.model):
        return Need(calls, 0, 0)
    context = model.context_length or float("inf")
    prompt = fmean(min(estimate_tokens(request.text), context) for request in typical)
    reply = fmean(r.n * (min(r.max_tokens, context) + model.reasoning_tokens) for r in typical)
    return Need(calls, round(calls * prompt), round(calls * reply))
