"""The planner, critic and strategies of a run, or those that ship with the package."""

from dataclasses import dataclass, replace
from pathlib import Path

import geo_agents
from geo_agents import TabuPlanner
from geo_env import ConfigError, FastCritic, State, Strategy, Task, load_recording
from geo_env.core import TaskFeatures
from geo_env.models import CallCache
from geo_env.models.encoders import SentenceEncoder
from geo_env.strategies import load_pool
from geo_env.strategies.pool import ARCHIVE_FILE
from geo_training import run_folder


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


def open_adviser(run: Path | None, has_facts: bool, cache: CallCache) -> Adviser:
    if run is None:
        recording = load_recording()
        planner, pool = TabuPlanner(FastCritic.load()), recording.pool
        engine = recording.provenance["engine"]["name"]
    elif (run / ARCHIVE_FILE).exists() and isinstance(agent := geo_agents.load(run), TabuPlanner):
        planner, pool, engine = agent, load_pool(run), run_folder.trained_engine(run)
    else:
        raise ConfigError(
            f"{run} holds no archive. Give a run of racing or AgenticGEO, or leave out --run."
        )
    if isinstance(planner.critic, FastCritic):
        planner.critic.cache = cache
    honest = tuple(strategy for strategy in pool if has_facts or not strategy.invents_facts)
    if not honest:
        raise ConfigError(f"Every strategy of {run} asks for new facts. Supply them with --facts.")
    return Adviser(planner, honest, engine, cache)
