"""The PettingZoo environment, in which every source's owner edits its own page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from geo_env.core import Evaluator
from geo_env.engines import EngineSpec, open_engine
from geo_env.envs.base import Dataset, is_position, open_tasks
from geo_env.envs.edit import EditingSettings
from geo_env.envs.edit_rules import EditEngineRules
from geo_env.envs.evaluated import EvaluatedEpisode
from geo_env.envs.interface import Info, Observation
from geo_env.errors import ConfigError
from geo_env.models import CallCache
from geo_env.models.cache import CacheLocation
from geo_env.models.encoders import DEFAULT_RANKER
from geo_env.rewriting import Editor
from geo_env.rewriting.editor import pool_for
from geo_env.strategies.pool import PoolSource
from geo_env.surrogate.readings import PACKAGED_TASKS, PackagedEngine
from geo_env.tasks import Task

Observations = dict[str, Observation]
Infos = dict[str, Info]


class ParallelEditEnv(ParallelEnv[str, Observation, int]):  # type: ignore[misc]
    """The PettingZoo form of `GEO-Edit-v0`, with an agent for each source.

    `geo_env.parallel_env` makes one.

    ## Agents

    They are `source_1`, `source_2` and so on, for the sources of the episode's task. The task's
    facts are shuffled and dealt among them. All stay until the episode ends, since a rival's edit
    changes their shares. One that has stopped can only take action 0.

    ## Actions and observation

    These are as in `EditEnv`, so the same policies play both. The overlap with the rivals is that
    with their original pages.

    ## Reward and episode end

    After all have acted, the engine answers once, and each agent is paid the change in its own
    share. The episode ends when all have stopped, or after `max_rewrites` steps.

    ## Info

    Each agent gets the keys of `GEOEnv`, so there is no `regret`. `action_mask` is of type int8, as
    PettingZoo wants.

    ## Arguments

    - `dataset` (`"builtin-facts"`) and `split` (`"all"`) give the tasks, as for `GEOEnv`.
    - `engine` (`"calibrated"`) may be any engine that `GEOEnv` takes. With the default dataset,
      engine and ranker, no model is loaded.
    - `max_rewrites` (3), `spare_words` (25), `fact_slots` (8), `sentence_slots` (8), `ranker`,
      `strategies` and `pool_size` are as for `EditEnv`.
    - `withhold`, `reward`, `metric`, `samples`, `uncited`, `budget`, `cache` and `render_mode` are
      as for `GEOEnv`.

    `reset(options={"task": 3})` takes a task by its position. Otherwise one is drawn at random. The
    attribute `task` holds the current one.
    """

    metadata = {"name": "geo_parallel_v0", "render_modes": ["ansi"], "is_parallelizable": True}  # noqa: RUF012

    def __init__(
        self,
        dataset: Dataset = PACKAGED_TASKS,
        *,
        split: str = "all",
        engine: EngineSpec = "calibrated",
        strategies: PoolSource = "edits",
        cache: CacheLocation | CallCache = None,
        **settings: Any,
    ) -> None:
        self.settings = options = EditingSettings.parse(settings, "arguments for parallel_env")
        self.tasks = open_tasks(dataset, split, options.withhold)
        self.render_mode, editing = options.render_mode, options.for_editor()
        if (dataset, engine, options.ranker) == (PACKAGED_TASKS, "calibrated", DEFAULT_RANKER):
            self._cache = CallCache(False)
            opened: Any = PackagedEngine()
            editor = Editor(editing, self._cache, ranker=opened)
        else:
            self._cache = CallCache.at(cache)
            opened, editor = open_engine(engine, self._cache), Editor(editing, self._cache)
        self.evaluator = Evaluator(opened, editor, **options.for_evaluator())
        pool = pool_for(editing, strategies, options.pool_size)
        self._rules = EditEngineRules(self.evaluator, self.tasks, options, pool, options.layout())
        most = max(len(task.sources) for task in self.tasks)
        self.possible_agents = [f"source_{n + 1}" for n in range(most)]
        spaces = {agent: options.spaces() for agent in self.possible_agents}
        self.observation_spaces = {agent: pair[0] for agent, pair in spaces.items()}
        self.action_spaces = {agent: pair[1] for agent, pair in spaces.items()}
        self.agents: list[str] = []
        self._episodes: dict[str, EvaluatedEpisode] = {}
        self._rng = np.random.default_rng()

    def observation_space(self, agent: str) -> gym.Space[Any]:
        """Return an agent's observation space."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        """Return an agent's action space."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observations, Infos]:
        """Begin an episode, and return every agent's observation and info."""
        position = (options or {}).get("task")
        if position is not None and not is_position(position, len(self.tasks)):
            raise ConfigError(f'options["task"] must be from 0 to {len(self.tasks) - 1}.')
        if seed is not None:
            self._rng = np.random.default_rng(seed)
            self.evaluator.restart(seed)
        task = self.tasks[
            int(self._rng.integers(len(self.tasks)) if position is None else position)
        ]
        untouched = list(map(self.evaluator.untouched, _dealt(task, self._rng)))
        states = self.evaluator.measure_together(untouched, "baseline")
        steps = self.settings.max_rewrites
        self.task, self.agents = task, self.possible_agents[: len(states)]
        self._episodes = {
            agent: EvaluatedEpisode(self._rules, replace(s, baseline=s.share), steps, s.share)
            for agent, s in zip(self.agents, states, strict=True)
        }
        return self._observations(), self._infos()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Take all agents' actions at once, and return PettingZoo's five mappings."""
        self._check(actions)
        after = {a: replace(e, reward=0.0, masked=False) for a, e in self._episodes.items()}
        editing = [agent for agent in after if not after[agent].ended]
        acted = self._rules.act([after[a] for a in editing], [actions[a] for a in editing])
        after |= zip(editing, acted, strict=True)
        ended, states = all(e.ended for e in after.values()), [e.state for e in after.values()]
        if (ended or self.settings.reward == "step") and not all(s.evaluation for s in states):
            measured = self.evaluator.measure_together(states)
            after = {a: e.paid(s) for (a, e), s in zip(after.items(), measured, strict=True)}
        self._episodes, self.agents = after, [] if ended else self.agents
        rewards = {agent: episode.reward for agent, episode in after.items()}
        flags = dict.fromkeys(after, ended), dict.fromkeys(after, False)
        return self._observations(), rewards, *flags, self._infos()

    def render(self) -> str:
        """Return a description of every agent's page as text."""
        return "\n".join(f"{agent}\n{each.render()}" for agent, each in self._episodes.items())

    def close(self) -> None:
        """Close the cache of calls."""
        self._cache.close()

    def _check(self, actions: Mapping[str, Any]) -> None:
        if not self.agents:
            raise ConfigError("No episode is under way. Call reset() to begin one.")
        editing = {agent for agent, episode in self._episodes.items() if not episode.ended}
        if not isinstance(actions, Mapping) or not editing <= set(actions) <= set(self.agents):
            raise ConfigError(f"step() takes a dict with an action for each of {self.agents}.")
        for agent, action in actions.items():
            if not is_position(action, self.settings.slots + 1):
                raise ConfigError(
                    f"{agent}'s action {action!r} is not a whole number from 0 to "
                    f"{self.settings.slots}."
                )

    def _observations(self) -> Observations:
        return {agent: episode.observation() for agent, episode in self._episodes.items()}

    def _infos(self) -> Infos:
        infos = {agent: episode.info() for agent, episode in self._episodes.items()}
        for agent, info in infos.items():
            info["action_mask"] = mask = info["action_mask"].astype(np.int8)
            mask[1:] *= not self._episodes[agent].ended
        return infos


def _dealt(task: Task, rng: np.random.Generator) -> Sequence[Task]:
    """The task as each owner sees it. Chance also decides who gets the facts that are left over."""
    count = len(task.sources)
    owners = rng.permutation(count)[rng.permutation(len(task.facts)) % count]
    return [
        replace(task, target=owner, facts=tuple(compress(task.facts, owners == owner)))
        for owner in range(count)
    ]
