"""Train a gym agent for a benchmark, once."""

from dataclasses import dataclass
from pathlib import Path

import geo_agents
from geo_agents import Agent
from geo_agents.agent import BASELINES
from geo_agents.baselines.base import Baseline
from geo_training.benchmark.results import kept
from geo_training.config import PolicyConfig
from geo_training.policies.run import best_fixed, make_agent, train_with_curves
from geo_training.policies.worlds import Worlds
from geo_training.progress import Display


@dataclass(frozen=True)
class _Cost:
    engine_calls: int | None


def trained_policy(
    config: PolicyConfig, worlds: Worlds, folder: Path, display: Display
) -> tuple[Agent, int | None]:
    """The agent, and the engine calls that it learned from.

    A built-in one is read back from `folder`, so that it meets every arena in the same state.
    Any other is trained anew each time.
    """
    if config.agent not in BASELINES:
        return _train(config, worlds, folder, display)

    def train_and_save() -> _Cost:
        agent, calls = _train(config, worlds, folder, display)
        assert isinstance(agent, Baseline)
        agent.save(folder)
        return _Cost(calls)

    cost = kept(folder / "training.json", _Cost, train_and_save)
    return geo_agents.load(folder), cost.engine_calls


def _train(
    config: PolicyConfig, worlds: Worlds, folder: Path, display: Display
) -> tuple[Agent, int | None]:
    if config.agent == "best_fixed":
        agent: Agent = (best := best_fixed(config, worlds))
        calls = best.engine_calls
    else:
        agent, calls = make_agent(config, worlds), 0
        if hasattr(agent, "update") or hasattr(agent, "learn"):
            comparator = best_fixed(config, worlds)
            calls = train_with_curves(
                agent, comparator, config, worlds, folder, display
            ).engine_calls
    if config.agent == "planner" or (calls and config.env == "sim"):
        # A simulated step is free, but the critic's labels were not.
        recorded = worlds.recording.select("train").engine_calls
        return agent, None if config.simulator.critic else recorded
    return agent, calls
