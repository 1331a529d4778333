"""The planner, critic and strategies of a run, or those that ship with the package."""

from dataclasses import dataclass, replace
from pathlib import Path

import geo_agents
from geo_agents import TabuPlanner
from geo_agents.search.planner import STOP_RULES, StopRuleName
from geo_env import ConfigError, FastCritic, State, Strategy, Task, seed_strategies
from geo_env.core import TaskFeatures
from geo_env.models import CallCache
from geo_env.models.encoders import SentenceEncoder
from geo_env.strategies import load_pool
from geo_env.strategies.pool import ARCHIVE_FILE
from geo_training.results.summary import load_results


@dataclass(frozen=True)
class Adviser:
    planner: TabuPlanner
    pool: tuple[Strategy, ...]
    trained_for: str
    cache: CallCache

    def start(self, task_id: str, query: str, text: str, rivals: list[str]) -> State:
        """An untouched text, with what the critic needs to know of it."""
        critic = self.planner.critic
        if isinstance(critic, FastCritic) and not rivals:
            return critic.start(query, text, task_id)
        # A critic that reads text never reads the rivals, so an empty one can stand in.
        state = State(task=Task(task_id, query, (text, *(rivals or [""])), 0), text=text)
        if isinstance(critic, FastCritic):
            features = TaskFeatures(SentenceEncoder(critic.layout.encoder, self.cache))
            state = replace(state, features=features(state.task))
            state = replace(state, baseline=(share := critic.baseline(state)), share=share)
        return state


def open_adviser(run: Path | None, stop: StopRuleName | None, cache: CallCache) -> Adviser:
    folder = run or geo_agents.BUILT_IN_RUN
    planner = geo_agents.load(folder) if (folder / ARCHIVE_FILE).exists() else None
    if not isinstance(planner, TabuPlanner):
        raise ConfigError(
            f"{run} holds no archive. Give a run of racing or AgenticGEO, or leave out --run."
        )
    if any(strategy.genotype.edit for strategy in load_pool(folder)):
        raise ConfigError(
            f"{run} holds edit rules, and --run chooses how to reword. Leave it out: --facts "
            "adds facts without a run."
        )
    if stop:
        planner = TabuPlanner(planner.critic, STOP_RULES[stop])
    if isinstance(planner.critic, FastCritic):
        planner.critic.cache = cache
    # The built-in run comes without its summary, which quotes its tasks.
    engine = load_results(run).notes["trained_for"] if run else "the calibrated engine"
    # An archive may have dropped all seeds, and keep only strategies that ask for new facts.
    pool = {strategy.id: strategy for strategy in (*load_pool(folder), *seed_strategies())}
    return Adviser(planner, tuple(pool.values()), engine, cache)
