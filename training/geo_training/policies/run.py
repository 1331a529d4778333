"""Make an agent, train it while logging its regret, and evaluate it on held-out tasks."""

import logging
import os
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import geo_agents
from geo_agents import Agent, BestFixed, DoNothing, FastCritic, Fixed, LMCritic, TabuPlanner
from geo_agents.agent import BASELINES, save_planner
from geo_agents.planner import STOP_RULES
from geo_env import BudgetExceededError, ConfigError, GEOEnv, SpendingLimitError
from geo_env.plugins import call_factory, is_factory_name
from geo_training import run_folder
from geo_training.config import PolicyConfig
from geo_training.intervals import estimate, paired_difference
from geo_training.policies.worlds import Worlds
from geo_training.progress import Display
from geo_training.regret import RegretCurves, VectorRegretLogger
from geo_training.summary import PolicySummary

log = logging.getLogger(__name__)


def train_policy(
    config: PolicyConfig, out: str | os.PathLike[str], display: Display | None = None
) -> PolicySummary:
    """A run that was cut short starts again, and takes its model calls from the cache."""
    folder, display = Path(out).expanduser(), display or Display()
    if finished := run_folder.finished_run(folder, config, PolicySummary):
        return finished
    with closing(Worlds(config)) as worlds:
        agent = None if config.agent == "best_fixed" else make_agent(config, worlds)
        with run_folder.claim(folder, config):
            best = best_fixed(config, worlds)
            agent, started = agent or best, time.monotonic()
            curves = train_with_curves(agent, best, config, worlds, folder, display)
            seconds = round(time.monotonic() - started, 1)
            _save(agent, config, worlds, folder)
            nothing = DoNothing(worlds.report)
            rivals: dict[str, Agent] = {"nothing": nothing, "best_fixed": best, "agent": agent}
            gains = {
                name: geo_agents.evaluate(rivals[name], worlds.report, config.seed).tolist()
                for name in display.track(rivals, "Evaluating", len(rivals))
            }
            summary = _summarise(config, worlds, best, curves, gains, seconds)
            run_folder.write_summary(folder, summary)
    return summary


def make_agent(config: PolicyConfig, worlds: Worlds) -> Agent:
    name, env, settings = config.agent, worlds.training, config.agent_settings
    if name in BASELINES:
        return BASELINES[name](env, seed=config.seed, **settings)
    strategies = [strategy.name for strategy in worlds.report.pool]
    if not (name == "planner" or name in strategies or is_factory_name(name)):
        raise ConfigError(
            f"Unknown agent {name!r}. Choose racing, agenticgeo, planner, {', '.join(BASELINES)}, "
            f"a module:factory of your own, or one of the strategies {', '.join(strategies)}."
        )
    if settings:
        raise ConfigError(f"The agent {name} takes no agent_settings. Remove them.")
    if name == "planner":
        return TabuPlanner(worlds.critic, STOP_RULES[config.stop])
    if name in strategies:
        return Fixed(env, strategy=name)
    agent: Agent = call_factory(name, "act", env, named=False)
    return agent


def best_fixed(config: PolicyConfig, worlds: Worlds) -> BestFixed:
    """As the comparator it is outside the budget. As the agent it pays for its choice."""
    env, is_agent = worlds.training.single, config.agent == "best_fixed"
    tasks = config.comparator_tasks if isinstance(env, GEOEnv) else None
    settings = {"tasks": tasks} | (config.agent_settings if is_agent else {})
    if isinstance(env, GEOEnv) and not is_agent:
        with env.evaluator.outside_budget():
            return BestFixed(env, seed=config.seed, **settings)
    return BestFixed(env, seed=config.seed, **settings)


def train_with_curves(
    agent: Agent,
    best: BestFixed,
    config: PolicyConfig,
    worlds: Worlds,
    folder: Path,
    display: Display,
) -> RegretCurves:
    with (
        display.counting("Training", config.episode_count) as count,
        closing(
            VectorRegretLogger(
                worlds.training,
                folder / "tensorboard",
                lambda curves: count(curves.episodes),
                comparator=worlds.report.pool[best.action - 1].name,
                probe_every=config.regret_every,
                replace=True,
            )
        ) as envs,
    ):
        envs.curves.engine_calls = best.engine_calls if agent is best else 0
        try:
            geo_agents.train(agent, envs, config.episode_count, config.seed)
        except SpendingLimitError:
            raise
        except BudgetExceededError:
            log.info("The budget ended the training after %d episodes.", envs.curves.episodes)
    return envs.curves


def _save(agent: Any, config: PolicyConfig, worlds: Worlds, folder: Path) -> None:
    if isinstance(agent, TabuPlanner) and isinstance(agent.critic, FastCritic | LMCritic):
        save_planner(folder, agent.critic, config.stop, worlds.report.layout.pool)
    elif hasattr(agent, "save"):
        agent.save(folder)
    else:
        log.warning("The agent is not stored, since it or its critic has no `save(folder)`.")


def _summarise(
    config: PolicyConfig,
    worlds: Worlds,
    best: BestFixed,
    curves: RegretCurves,
    gains: dict[str, list[float]],
    seconds: float,
) -> PolicySummary:
    engine, rewriter = worlds.source()
    return PolicySummary(
        agent=config.agent,
        env=config.env,
        report_env=worlds.report_name,
        engine=engine,
        rewriter=rewriter,
        metric=config.metric,
        episodes=curves.episodes,
        engine_calls=curves.engine_calls,
        seconds=seconds,
        regret_kind=curves.regret_prefix.replace("_", " ").strip() or "exact",
        cumulative_regret=curves.cumulative / 100,
        regret_exponent=curves.exponent,
        best_fixed=worlds.report.pool[best.action - 1].name,
        task_ids=[task.id for task in worlds.report.tasks],
        gains={name: estimate(values) for name, values in gains.items()},
        agent_minus={
            name: paired_difference(gains["agent"], gains[name])
            for name in gains
            if name != "agent"
        },
        gains_by_task=gains,
    )
